// The page's flame graph, with its root at the top, and the details and tools around it.
import {FlameGraph} from '../../flame/graph.js';
import {button, byId, fill, make, place, refill, setAttributes, showFigure} from './dom.js';
import {pickedCalls} from './filter.js';
import {showShare} from './shares.js';
import {baseName} from './stacks.js';
import {PROFILE_FIELDS} from './state.js';
import {Tree} from './tree.js';
import {sayShare} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./tree.js').Frame} Frame */
/** @typedef {import('../../flame/graph.js').Box<Frame>} Box */

const ROW_PIXELS = 21;
const SHADES = 6;
const SITES_SHOWN = 3;

/**
 * A function has the same shade wherever it is.
 * @param {string} name
 */
function shadeOf(name) {
    let hash = 0;
    for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 65521;
    return hash % SHADES;
}

export class Flame {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.tools = byId('tools');
        this.details = make('div.details', {id: 'details', 'aria-live': 'polite'});
        this.container = make('div.flame', {
            id: 'flame', tabindex: 0, role: 'application', 'data-key': 'flame',
            'aria-label': 'Flame graph. Arrows move, Enter zooms, Escape zooms out.',
            // Once there is no zoom to undo, Escape is for the search.
            keydown: event =>
                (event.key !== 'Escape' || page.state.zoom) && this.graph.press(event),
        });
        /** @type {FlameGraph<Frame>} */
        this.graph = new FlameGraph({
            root: () => this.tree().root,
            childrenOf: frame => this.tree().childrenOf(frame),
            narrowest: () => 1 / 600,
            mostBoxes: 4000,
            growsUp: false,
            paint: (boxes, zoomed) => this.paint(boxes, zoomed),
            describe: frame => this.drawDetails(frame),
            zoom: zoom => page.update({zoom}),
            covered: () => [ROW_PIXELS, this.details.offsetHeight + ROW_PIXELS],
        }, this.container);
        this.element = make('div', {}, this.container, this.details);
    }

    tree() {
        return this.page.memo('tree', [...PROFILE_FIELDS, 'inverted', 'lines'],
            () => new Tree(this.page));
    }

    /** @param {Frame} frame */
    drawDetails(frame) {
        const {page} = this;
        const {total, own, isGuess, sites} = this.tree().describe(frame);
        const call = page.stacks.calls[frame.call];
        const amount = call ? total : page.profile().total;
        const shown = sites.slice(0, SITES_SHOWN).map(([site, value]) =>
            baseName(site) + (sites.length > 1 ? ` (${sayShare(value / frame.value)})` : ''));
        const title = sites.slice(0, SITES_SHOWN).map(([site]) => site).join('\n');
        const ends =
            page.state.view === 'holders' ? ['Held blocks', 'Holders'] : ['Callees', 'Callers'];
        const below = ends[Number(page.state.inverted)];
        if (sites.length > SITES_SHOWN) shown.push(`${sites.length - SITES_SHOWN} more`);
        fill(this.details, [
            make('p', {}, make('b.name', {}, call ? call.name : 'all'),
                call && call.kind === 'inlined' && make('span.note', {}, ' inlined')),
            make('p.amount', {}, showFigure(page.figure(amount, isGuess)), ' · ',
                showShare(page, amount, isGuess),
                !page.state.inverted && own.blocks > 0 &&
                    make('span.note', {}, ` · self ${page.figure(own, isGuess).text}`)),
            call ? make('p.site', {title}, shown.join(' · ')) :
                make('p.note', {}, `${below} lie below. Click a frame to zoom.`),
        ]);
    }

    /** @param {Box} box @param {Tree} tree @param {boolean[] | null} matches */
    showBox({frame, depth, start, width, isCaller}, tree, matches) {
        const call = frame && this.page.stacks.calls[frame.call];
        const element = place(document.createElement('div'), start, width);
        element.style.top = `${depth * ROW_PIXELS}px`;
        if (!frame) {
            setAttributes(element, {class: 'rest', title: 'Frames too narrow to draw: zoom in'});
            return element;
        }
        // A frame stands for all the lines of its function.
        const isFound = matches && call &&
            frame.leaves.some(leaf => matches[Number(tree.callAt(leaf, depth))]);
        element.className = (call ? `${call.kind} shade${shadeOf(call.name)}` : 'label') +
            (isCaller ? ' above' : '') + (isFound ? ' found' : '');
        if (width > 0.02) element.textContent = frame.key;
        return element;
    }

    /** @param {Frame} top */
    drawTools(top) {
        const {page} = this, {inverted, lines} = page.state;
        refill(this.tools, [
            button('Zoom out', () => page.update({zoom: ''}), {disabled: !top.depth}),
            button('Invert', () => page.update({inverted: !inverted}), {
                'aria-pressed': String(inverted), 'data-key': 'invert',
                title: 'Start from the innermost calls (i)',
            }),
            button('Lines', () => page.update({lines: !lines}), {
                'aria-pressed': String(lines), 'data-key': 'lines',
                title: 'Keep the lines of a function apart (l)',
            }),
        ]);
    }

    /** @param {Box[]} boxes @param {Frame} zoomed */
    paint(boxes, zoomed) {
        const picked = pickedCalls(this.page), matches = picked && picked.found, tree = this.tree();
        const elements = boxes.map(box => this.showBox(box, tree, matches));
        fill(this.container, elements);
        this.container.classList.toggle('searched', !!matches);
        this.container.style.height = `${(boxes[boxes.length - 1].depth + 1) * ROW_PIXELS}px`;
        this.drawTools(zoomed);
        return elements;
    }

    /** Scrolls the zoomed frame into the upper half of the window, where its callees are seen. */
    reveal() {
        const element = this.graph.zoomed && this.graph.elements.get(this.graph.zoomed);
        if (!element || !element.isConnected) return;
        scrollBy(0, Math.max(element.getBoundingClientRect().top - innerHeight / 2, 0));
    }

    draw() {
        this.graph.draw(this.page.state.zoom);
        return this.element;
    }
}
