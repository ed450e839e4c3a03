// Builds elements. Text only ever becomes text nodes and attributes, never markup.
import {sayNumber} from './words.js';

/** @typedef {Node | string | false | null | undefined} Child */
/**
 * A function is a listener for the event of that name.
 * @typedef {Record<string, string | number | boolean | ((event: any) => void)>} Attributes
 */

/** @param {Element} element @param {Attributes} attributes */
export function setAttributes(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === 'function') element.addEventListener(name, value);
        else if (value === false) element.removeAttribute(name);
        else element.setAttribute(name, value === true ? '' : String(value));
    }
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, children) {
    const fragment = document.createDocumentFragment();
    for (const child of children) if (child) fragment.append(child);
    element.replaceChildren(fragment);
}

/**
 * @param {string} kind a tag and its classes, as in 'p.note'
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function make(kind, attributes = {}, ...children) {
    const [tag, ...classes] = kind.split('.');
    const element = document.createElement(tag);
    element.classList.add(...classes.filter(Boolean));
    setAttributes(element, attributes);
    for (const child of children) if (child) element.append(child);
    return element;
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} label @param {() => void} click @param {Attributes} [attributes] */
export function button(label, click, attributes = {}) {
    return make('button', {type: 'button', click, ...attributes}, label);
}

/** @param {Child[]} children */
export function note(...children) {
    return make('p.note', {}, ...children);
}

/**
 * Names between backticks become code.
 * @param {string} text
 */
export function withCode(text) {
    return text.split(/`([^`]+)`/)
        .map((piece, index) => index % 2 ? make('code', {}, piece) : piece);
}

/** @param {HTMLElement} element @param {number} start @param {number} [width] both as fractions */
export function place(element, start, width) {
    element.style.left = `${100 * start}%`;
    if (width !== undefined) element.style.width = `${100 * width}%`;
    return element;
}

/**
 * A picture 1000 by 100 that stretches to its box.
 * @param {Record<string, string>} paths by class
 */
export function drawing(paths) {
    const namespace = 'http://www.w3.org/2000/svg';
    const svg = document.createElementNS(namespace, 'svg');
    setAttributes(svg,
        {viewBox: '0 0 1000 100', preserveAspectRatio: 'none', 'aria-hidden': 'true'});
    for (const [name, d] of Object.entries(paths)) {
        const path = svg.appendChild(document.createElementNS(namespace, 'path'));
        setAttributes(path, {class: name, d});
    }
    return svg;
}

/** @param {number} share */
export function meter(share) {
    return make('span.meter', {}, place(make('span'), 0, Math.min(Math.max(share, 0), 1)));
}

/** @param {import('./quantity.js').Figure} figure @param {string} [suffix] */
export function showFigure({value, text, range, bounds}, suffix = '') {
    const element = make('span.figure', {'data-value': value}, text + suffix,
        range && make('small', {}, ` (${range}${suffix})`));
    if (bounds) setAttributes(element, {'data-low': bounds.low, 'data-high': bounds.high});
    element.title = bounds || text.startsWith('≈') ? 'An estimate' : sayNumber(value);
    return element;
}

/**
 * An exact figure.
 * @param {number} value
 * @param {(value: number) => string} say
 */
export function showExact(value, say) {
    return showFigure({value, text: say(value), range: '', bounds: null, isVague: false});
}

/**
 * Replaces what an element holds. The focus goes to the new element with the old one's `data-key`.
 * @param {Element} element @param {Child[]} children
 */
export function refill(element, children) {
    const active = document.activeElement;
    const key = active && element.contains(active) && active.getAttribute('data-key');
    fill(element, children);
    const successor = key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (successor instanceof HTMLElement) successor.focus({preventScroll: true});
}

/**
 * Buttons of which one is pressed.
 * @template {string} Value
 * @param {string} label @param {[Value, string, string?][]} options value, text and tip
 * @param {Value} chosen @param {(value: Value) => void} choose
 */
export function segments(label, options, chosen, choose) {
    return make('div.segments', {role: 'group', 'aria-label': label},
        ...options.map(([value, text, tip]) => button(text, () => choose(value), {
            'aria-pressed': String(value === chosen),
            'data-key': `${label}:${value}`,
            title: tip || false,
        })));
}

/**
 * @param {string} label @param {[number, string][]} options @param {number} chosen
 * @param {(value: number) => void} choose
 */
export function picker(label, options, chosen, choose) {
    const select = make('select', {
        'aria-label': label, 'data-key': label, change: event => choose(Number(event.target.value)),
    });
    fill(select, options.map(([value, text]) =>
        make('option', {value, selected: value === chosen}, text)));
    return select;
}
