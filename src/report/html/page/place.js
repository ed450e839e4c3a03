// Keeps the reader's place while the page is drawn anew: the scroll position, and the focus.
import {byId} from './dom.js';

/** What stays still while it is being used. */
const ANCHORS = '#flame, #plot, .card';
/** With fewer pixels of the panel on the screen, it would look empty. */
const LEAST_IN_SIGHT = 60;

/** @type {Element | null} */
let lastUsed = null;

/**
 * A page that became shorter than this would be scrolled by the browser.
 * @param {number} top
 */
function keepRoomAt(top) {
    document.body.style.minHeight = `${top + document.documentElement.clientHeight}px`;
}

export function watchPlace() {
    for (const kind of ['pointerdown', 'keydown']) {
        addEventListener(kind, ({target}) => {
            lastUsed = target instanceof Element ? target.closest(ANCHORS) : null;
        }, true);
    }
    addEventListener('scroll', () => {
        const {scrollHeight, clientHeight} = document.documentElement;
        keepRoomAt(Math.min(scrollY, scrollHeight - clientHeight));
    });
}

/** Moves the focus to what the explorer shows. */
export function focusPanel() {
    const panel = byId('panel'), first = panel.querySelector('#flame, tbody button, tbody summary');
    (first instanceof HTMLElement ? first : panel).focus({preventScroll: true});
}

/** @param {Element} element */
function canHaveFocus(element) {
    return element.getClientRects().length > 0 && !element.matches(':disabled');
}

/** @param {() => void} draw */
export function keepingPlace(draw) {
    const anchor = lastUsed, focused = document.activeElement;
    const card = focused && focused.closest('.card');
    const top = anchor && anchor.isConnected ? anchor.getBoundingClientRect().top : null;
    const panel = byId('panel'), hadPanel = panel.getBoundingClientRect().bottom > LEAST_IN_SIGHT;
    keepRoomAt(scrollY);
    draw();
    if (anchor && anchor.isConnected && top !== null) {
        const shift = anchor.getBoundingClientRect().top - top;
        keepRoomAt(scrollY + shift);
        scrollBy(0, shift);
    }
    if (hadPanel && panel.getBoundingClientRect().bottom <= LEAST_IN_SIGHT) {
        byId('explorer').scrollIntoView();
    }
    const now = document.activeElement;
    if (!(card instanceof HTMLElement) || now && now !== document.body && canHaveFocus(now)) return;
    if (card.contains(panel)) focusPanel();
    else card.focus({preventScroll: true});
}
