// A profile's stacks merged into a tree. Only the branches that are looked at are ever built.
import {addQuantity, nothing, weigh} from './quantity.js';
import {NO_FRAME, OFF_CPU, TRUNCATED, processTitle, siteOf} from './stacks.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./profiles.js').Entry} Entry */
/** @typedef {{entry: Entry, value: number, path: ArrayLike<number>}} Leaf */
/**
 * @typedef {object} Frame
 * @property {string} key tells it from its siblings
 * @property {number} call the number of one of its calls; -1 for the root
 * @property {Frame | null} parent
 * @property {number} depth
 * @property {number} value
 * @property {Leaf[]} leaves
 * @property {Frame[] | null} children the widest first
 */

/**
 * An entry's frames from the root, with those that are no calls.
 * @param {Page} page
 * @param {Entry} entry
 * @param {number} skipped
 * @returns {ArrayLike<number>}
 */
export function pathOf(page, {row, offCpu}, skipped) {
    const {stacks} = page;
    const frames = stacks.framesOf(row).subarray(skipped);
    const process = page.showsProcesses() && stacks.processOf(row);
    const thread = stacks.threadOf(row);
    const path = [];
    if (process) path.push(stacks.label(processTitle(process)));
    if (thread) path.push(stacks.label(`[${thread}]`));
    if (stacks.endingOf(row)) path.push(stacks.label(TRUNCATED));
    else if (!frames.length) path.push(stacks.label(NO_FRAME));
    if (!path.length && !offCpu) return frames;
    for (const call of frames) path.push(call);
    if (offCpu) path.push(stacks.label(OFF_CPU));
    return path;
}

export class Tree {
    /** @param {Page} page */
    constructor(page) {
        const {weight, inverted, lines} = page.state;
        const skipped = page.sharedCalls().length;
        const leaves = page.profile().entries.map(entry =>
            ({entry, value: weigh(entry.amount, weight), path: pathOf(page, entry, skipped)}));
        this.inverted = inverted;
        this.calls = page.stacks.calls;
        this.keys = this.calls.map(call =>
            lines && call.line ? `${call.name} ${siteOf(call)}` : call.name);
        /** @type {Frame} */
        this.root = {
            key: 'all', call: -1, parent: null, depth: 0, leaves, children: null,
            value: leaves.reduce((sum, leaf) => sum + leaf.value, 0),
        };
    }

    /**
     * The call that a leaf has at a depth from 1, if it reaches so far.
     * @param {Leaf} leaf
     * @param {number} depth
     * @returns {number | undefined}
     */
    callAt({path}, depth) {
        return path[this.inverted ? path.length - depth : depth - 1];
    }

    /** @param {Frame} frame */
    childrenOf(frame) {
        if (frame.children) return frame.children;
        const depth = frame.depth + 1;
        /** @type {Map<string, Frame>} */
        const children = new Map();
        for (const leaf of frame.leaves) {
            const call = this.callAt(leaf, depth);
            if (call === undefined) continue;
            const key = this.keys[call];
            let child = children.get(key);
            if (!child) {
                child = {key, call, parent: frame, depth, value: 0, leaves: [], children: null};
                children.set(key, child);
            }
            child.value += leaf.value;
            child.leaves.push(leaf);
        }
        return frame.children = [...children.values()]
            .sort((one, other) => other.value - one.value || (one.key < other.key ? -1 : 1));
    }

    /**
     * All that is said of a frame when it is pointed at.
     * @param {Frame} frame
     */
    describe(frame) {
        const total = nothing(), own = nothing();
        /** @type {Map<string, number>} */
        const sites = new Map();
        /** @type {Map<number, number>} */
        const calls = new Map();
        for (const leaf of frame.leaves) {
            const call = this.callAt(leaf, frame.depth);
            addQuantity(total, leaf.entry.amount);
            if (leaf.path.length === frame.depth) addQuantity(own, leaf.entry.amount);
            if (call !== undefined) calls.set(call, (calls.get(call) || 0) + leaf.value);
        }
        for (const [call, value] of calls) {
            const site = siteOf(this.calls[call], true);
            if (site) sites.set(site, (sites.get(site) || 0) + value);
        }
        return {
            total,
            own,
            isGuess: frame.leaves.some(leaf => leaf.entry.guesses > 0),
            sites: [...sites].sort((one, other) => other[1] - one[1]),
        };
    }
}
