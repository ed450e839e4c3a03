// A flame graph's layout, zoom and cursor, for the HTML page and for SVG files alike. Each
// of those supplies a surface, which has the frames and paints them.

/**
 * `key` tells a frame from its siblings, also in a tree that has been built anew.
 * @template Frame
 * @typedef {{key: string, parent: Frame | null, depth: number, value: number}} Node
 */
/**
 * `start` and `width` are fractions of the graph's. A box without a frame stands for narrow ones.
 * The callers of the zoomed frame fill the width too.
 * @template Frame
 * @typedef {{frame: Frame | null, depth: number, start: number, width: number, isCaller?: boolean}
 * } Box
 */
/**
 * `paint` gives an element for each box, the deepest being the last. `describe` tells of the frame
 * under the cursor. `narrowest` is the least width that is worth painting. `zoom` keeps the path to
 * the frame that is to fill the width, and draws with it. `covered` gives the pixels at the top and
 * the bottom of the window in which frames are hidden.
 * @template Frame
 * @typedef {{
 *     root(): Frame, childrenOf(frame: Frame): Frame[], narrowest(): number, mostBoxes: number,
 *     paint(boxes: Box<Frame>[], zoomed: Frame): Element[], describe(frame: Frame): void,
 *     zoom(path: string, frame: Frame): void, covered(): number[], growsUp: boolean}} Surface
 */

/**
 * A key as a step of a path. Paths go into links, for which names are too long.
 * @param {string} key
 */
function stepOf(key) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < key.length; i++) hash = Math.imul(hash ^ key.charCodeAt(i), 0x01000193);
    return (hash >>> 1).toString(36);
}

/** @template {Node<Frame>} Frame */
export class FlameGraph {
    /** @param {Surface<Frame>} surface @param {Element} container of the boxes' elements */
    constructor(surface, container) {
        this.surface = surface;
        /** @type {Map<Frame, Element>} */
        this.elements = new Map();
        /** @type {Map<EventTarget, Frame>} */
        this.frames = new Map();
        /** @type {Frame | null} */
        this.zoomed = null;
        /** @type {Frame | null} */
        this.cursor = null;
        this.pointer = {x: NaN, y: NaN, isInside: false};
        container.addEventListener('click', event => this.zoom(this.frameAt(event)));
        addEventListener('pointermove', event => this.follow(event, container));
    }

    /** @param {Event} event */
    frameAt(event) {
        return event.composedPath().map(target => this.frames.get(target)).find(Boolean);
    }

    /**
     * Only a pointer that moves chooses a frame, and not frames that move beneath it. Once it has
     * left, the zoomed frame is described again.
     * @param {PointerEvent} event @param {Element} container
     */
    follow(event, container) {
        const {pointer} = this, isInside = event.composedPath().includes(container);
        if (event.clientX === pointer.x && event.clientY === pointer.y) return;
        const frame = isInside ? this.frameAt(event) : pointer.isInside ? this.zoomed : null;
        this.pointer = {x: event.clientX, y: event.clientY, isInside};
        if (frame !== this.cursor) this.point(frame);
    }

    /** @param {Frame | undefined} frame */
    zoom(frame) {
        if (!frame) return;
        const steps = [];
        for (let one = frame; one.parent; one = one.parent) steps.unshift(stepOf(one.key));
        this.point(frame);
        this.surface.zoom(steps.join('.'), frame);
    }

    /** Scrolls as little as it takes to show the cursor. Firefox cannot do that for SVG itself. */
    reveal() {
        const element = this.cursor && this.elements.get(this.cursor);
        if (!element) return;
        const {top, bottom} = element.getBoundingClientRect();
        const [above, below] = this.surface.covered();
        scrollBy(0, Math.min(top - above, Math.max(bottom + below - innerHeight, 0)));
    }

    /** @param {Frame | null | undefined} frame */
    point(frame) {
        const element = frame && this.elements.get(frame);
        if (!frame || !element) return;
        const before = this.cursor && this.elements.get(this.cursor);
        if (before) before.classList.remove('cursor');
        element.classList.add('cursor');
        this.cursor = frame;
        this.surface.describe(frame);
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const {surface} = this, frame = this.cursor || surface.root();
        const row = [...this.elements.keys()].filter(({depth}) => depth === frame.depth);
        const [outward, inward] = surface.growsUp ? ['Down', 'Up'] : ['Up', 'Down'];
        /** @type {Record<string, () => void>} */
        const actions = {
            [`Arrow${outward}`]: () => this.point(frame.parent),
            // The way back through the zoomed frame's callers need not be the first child.
            [`Arrow${inward}`]: () =>
                this.point(surface.childrenOf(frame).find(child => this.elements.has(child))),
            ArrowLeft: () => this.point(row[row.indexOf(frame) - 1]),
            ArrowRight: () => this.point(row[row.indexOf(frame) + 1]),
            Enter: () => this.zoom(frame),
            Escape: () => this.zoom(surface.root()),
        };
        if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        actions[event.key]();
        this.reveal();
    }

    /**
     * Gives null if the boxes would be too many.
     * @param {Frame} top @param {number} least
     */
    layOut(top, least) {
        /** @type {Box<Frame>[]} */
        const boxes = [{frame: top, depth: top.depth, start: 0, width: 1}];
        for (const {frame, start} of boxes) {
            let next = start, rest = 0;
            if (!frame) continue;
            for (const child of this.surface.childrenOf(frame)) {
                const width = child.value / top.value;
                const box = {frame: child, depth: child.depth, start: next, width};
                if (width >= least) boxes.push(box);
                else rest += width;
                next += width;
            }
            if (rest >= least) {
                boxes.push({frame: null, depth: frame.depth + 1, start: next - rest, width: rest});
            }
            if (boxes.length > this.surface.mostBoxes && least < 0.5) return null;
        }
        return boxes;
    }

    /** @param {string} path leads to the frame that fills the width, as far as it is there */
    draw(path) {
        /** @type {Box<Frame>[]} */
        const callers = [];
        let top = this.surface.root(), boxes = null;
        for (const step of path.split('.')) {
            const child = this.surface.childrenOf(top).find(one => stepOf(one.key) === step);
            if (!child) break;
            callers.push({frame: top, depth: top.depth, start: 0, width: 1, isCaller: true});
            top = child;
        }
        for (let least = this.surface.narrowest(); !boxes; least *= 2) {
            boxes = this.layOut(top, least);
        }
        const before = this.cursor && this.elements.get(this.cursor);
        if (before) before.classList.remove('cursor');
        const all = [...callers, ...boxes], elements = this.surface.paint(all, top);
        this.elements.clear();
        this.frames.clear();
        all.forEach(({frame}, index) => {
            if (!frame) return;
            this.elements.set(frame, elements[index]);
            this.frames.set(elements[index], frame);
        });
        const stays = top === this.zoomed && this.cursor && this.elements.has(this.cursor);
        this.zoomed = top;
        this.point(stays ? this.cursor : top);
    }
}
