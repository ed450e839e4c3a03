// A flame graph's layout, zoom, cursor and search, for the HTML page and for SVG files alike. Each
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
 * under the cursor. `narrowest` is the least width that is worth painting.
 * @template Frame
 * @typedef {{
 *     root(): Frame, childrenOf(frame: Frame): Frame[], narrowest(): number, mostBoxes: number,
 *     paint(boxes: Box<Frame>[], zoomed: Frame): Element[], describe(frame: Frame): void,
 *     growsUp: boolean}} Surface
 */

/**
 * Text that is no regular expression, such as "operator(", is looked for as it stands.
 * @param {string} search @param {boolean} ignoresCase
 * @returns {(text: string) => boolean}
 */
export function matcher(search, ignoresCase) {
    const fold = (/** @type {string} */ text) => ignoresCase ? text.toLowerCase() : text;
    const holds = (/** @type {string} */ text) => fold(text).includes(fold(search));
    try {
        const pattern = new RegExp(search, ignoresCase ? 'i' : '');
        return text => holds(text) || pattern.test(text);
    } catch (notOne) {
        return holds;
    }
}

/** @template {Node<Frame>} Frame */
export class FlameGraph {
    /** @param {Surface<Frame>} surface @param {Element} container of the boxes' elements */
    constructor(surface, container) {
        this.surface = surface;
        /**
         * The keys that lead to the frame that fills the width.
         * @type {string[]}
         */
        this.zoomKeys = [];
        /** @type {Map<Frame, Element>} */
        this.elements = new Map();
        /** @type {Frame | null} */
        this.cursor = null;
        container.addEventListener('click', event => this.zoom(this.frameAt(event)));
        container.addEventListener('pointerover', event => this.point(this.frameAt(event)));
    }

    /** @param {Event} event */
    frameAt(event) {
        const path = event.composedPath();
        for (const [frame, element] of this.elements) if (path.includes(element)) return frame;
        return null;
    }

    /** @param {Frame | null} frame */
    zoom(frame) {
        if (!frame) return;
        this.cursor = frame;
        this.zoomKeys = [];
        for (let one = frame; one.parent; one = one.parent) this.zoomKeys.unshift(one.key);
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
        const element = this.cursor && this.elements.get(this.cursor);
        if (element) element.scrollIntoView({block: 'nearest'});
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

    draw() {
        /** @type {Box<Frame>[]} */
        const callers = [];
        let top = this.surface.root(), boxes = null;
        for (const key of this.zoomKeys) {
            const child = this.surface.childrenOf(top).find(one => one.key === key);
            if (!child) break;
            callers.push({frame: top, depth: top.depth, start: 0, width: 1, isCaller: true});
            top = child;
        }
        for (let least = this.surface.narrowest(); !boxes; least *= 2) {
            boxes = this.layOut(top, least);
        }
        const all = [...callers, ...boxes], elements = this.surface.paint(all, top);
        this.elements.clear();
        all.forEach(({frame}, index) => frame && this.elements.set(frame, elements[index]));
        this.point(this.cursor && this.elements.has(this.cursor) ? this.cursor : top);
    }
}
