// The flame graph, with its root at the top.
import {button, byId, fill, make, place, refill, setAttributes, showFigure} from './dom.js';
import {showShare} from './lists.js';
import {addQuantity, nothing} from './quantity.js';
import {baseName} from './stacks.js';
import {PROFILE_FIELDS} from './state.js';
import {Tree, lineageOf} from './tree.js';
import {sayShare} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./tree.js').Frame} Frame */
/**
 * `start` and `width` are fractions of the graph's. A box without a frame stands for narrow ones.
 * @typedef {{frame: Frame | null, depth: number, start: number, width: number}} Box
 */

const ROW_PIXELS = 21;
const NARROWEST = 1 / 600;
const MOST_BOXES = 4000;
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

/**
 * Gives null if they would be too many.
 * @param {Tree} tree
 * @param {Frame} top
 * @param {number} least
 */
function layOut(tree, top, least) {
    /** @type {Box[]} */
    const boxes = [{frame: top, depth: top.depth, start: 0, width: 1}];
    for (const {frame, start} of boxes) {
        let next = start, rest = 0;
        if (!frame) continue;
        for (const child of tree.childrenOf(frame)) {
            const width = child.value / top.value;
            if (width >= least) boxes.push({frame: child, depth: child.depth, start: next, width});
            if (width >= least) next += width;
            else rest += width;
        }
        if (rest >= least) {
            boxes.push({frame: null, depth: frame.depth + 1, start: next, width: rest});
        }
        if (boxes.length > MOST_BOXES && least < 0.5) return null;
    }
    return boxes;
}

export class Flame {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        /**
         * The keys that lead to the frame that fills the width.
         * @type {string[]}
         */
        this.zoomKeys = [];
        /** @type {Map<Element, Frame>} */
        this.frames = new Map();
        /** @type {Map<Frame, HTMLElement>} */
        this.elements = new Map();
        /** @type {Frame | null} */
        this.cursor = null;
        this.tools = byId('tools');
        this.details = make('div.details', {id: 'details', 'aria-live': 'polite'});
        this.graph = make('div.flame', {
            id: 'flame', tabindex: 0, role: 'application', 'data-key': 'flame',
            'aria-label': 'Flame graph. Arrows move, Enter zooms, Escape zooms out.',
            click: event => this.zoom(this.frames.get(event.target)),
            pointerover: event => this.point(this.frames.get(event.target)),
            keydown: event => this.press(event),
        });
        this.element = make('div', {}, this.graph, this.details);
    }

    tree() {
        return this.page.memo('tree', [...PROFILE_FIELDS, 'inverted', 'lines'],
            () => new Tree(this.page));
    }

    /** @param {Frame | null | undefined} frame */
    zoom(frame) {
        if (!frame) return;
        this.zoomKeys = lineageOf(frame).map(({key}) => key);
        this.cursor = frame;
        this.draw();
    }

    /** @param {Frame | null | undefined} frame */
    point(frame) {
        const element = frame && this.elements.get(frame);
        if (!frame || !element) return;
        const before = this.cursor && this.elements.get(this.cursor);
        if (before) before.classList.remove('cursor');
        element.classList.add('cursor');
        this.cursor = frame;
        this.drawDetails(frame);
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const tree = this.tree(), frame = this.cursor || tree.root;
        const row = [...this.elements.keys()].filter(({depth}) => depth === frame.depth);
        /** @type {Record<string, () => void>} */
        const actions = {
            ArrowUp: () => this.point(frame.parent),
            ArrowDown: () => {
                // The way back down through the zoomed frames may not be the widest.
                this.point(tree.childrenOf(frame).find(child => this.elements.has(child)));
            },
            ArrowLeft: () => this.point(row[row.indexOf(frame) - 1]),
            ArrowRight: () => this.point(row[row.indexOf(frame) + 1]),
            Enter: () => this.zoom(frame),
            Escape: () => this.zoom(tree.root),
        };
        if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        actions[event.key]();
        const element = this.cursor && this.elements.get(this.cursor);
        if (element) element.scrollIntoView({block: 'nearest'});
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
        if (sites.length > SITES_SHOWN) shown.push(`${sites.length - SITES_SHOWN} more`);
        fill(this.details, [
            make('p', {}, make('b.name', {}, call ? call.name : 'all'),
                call && call.kind === 'inlined' && make('span.note', {}, ' inlined')),
            make('p.amount', {}, showFigure(page.figure(amount, isGuess)), ' · ',
                showShare(page, amount, isGuess),
                !page.state.inverted && own.blocks > 0 &&
                    make('span.note', {}, ` · self ${page.figure(own, isGuess).text}`)),
            call ? make('p.site', {title}, shown.join(' · ')) : make('p.note', {},
                `${page.state.inverted ? 'Callers' : 'Callees'} lie below. Click a frame to zoom.`),
        ]);
    }

    /** @param {Box} box @param {boolean[] | null} matches @param {boolean} isAbove */
    showBox({frame, depth, start, width}, matches, isAbove) {
        const call = frame && this.page.stacks.calls[frame.call];
        const element = place(document.createElement('div'), start, width);
        element.style.top = `${depth * ROW_PIXELS}px`;
        if (!frame) {
            setAttributes(element, {class: 'rest', title: 'Frames too narrow to draw: zoom in'});
            return element;
        }
        element.className = (call ? `${call.kind} shade${shadeOf(call.name)}` : 'label') +
            (isAbove ? ' above' : '') + (matches && matches[frame.call] ? ' found' : '');
        if (width > 0.02) element.textContent = frame.key;
        this.frames.set(element, frame);
        this.elements.set(frame, element);
        return element;
    }

    /** @param {Frame} top @param {boolean[] | null} matches */
    drawTools(top, matches) {
        const {page} = this, {inverted, lines} = page.state, {isGuess} = page.profile();
        const found = nothing();
        for (const {entry, path} of matches ? this.tree().root.leaves : []) {
            if (Array.prototype.some.call(path, call => matches && matches[call])) {
                addQuantity(found, entry.amount);
            }
        }
        refill(this.tools, [
            matches && make('p.matched', {}, 'Matches: ', showFigure(page.figure(found, isGuess)),
                ' · ', showShare(page, found, isGuess)),
            top.depth > 0 && button('Zoom out', () => {
                this.zoom(this.tree().root);
                this.graph.focus({preventScroll: true});
            }),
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

    draw() {
        const tree = this.tree(), {search} = this.page.state;
        const top = tree.follow(this.zoomKeys);
        const matches = search ? this.page.stacks.matching(search) : null;
        let boxes = null;
        for (let least = NARROWEST; !boxes; least *= 2) boxes = layOut(tree, top, least);
        const above = top.parent ? [tree.root, ...lineageOf(top.parent)] : [];
        this.frames.clear();
        this.elements.clear();
        fill(this.graph, [
            ...above.map(frame =>
                this.showBox({frame, depth: frame.depth, start: 0, width: 1}, matches, true)),
            ...boxes.map(box => this.showBox(box, matches, false)),
        ]);
        this.graph.classList.toggle('searched', !!matches);
        this.graph.style.height = `${(boxes[boxes.length - 1].depth + 1) * ROW_PIXELS}px`;
        this.drawTools(top, matches);
        this.point(this.cursor && this.elements.has(this.cursor) ? this.cursor : top);
        return this.element;
    }
}
