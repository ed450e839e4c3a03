// The stacks of the page's rows, and their calls.
import {make} from './dom.js';
import {sayCount} from './words.js';

/**
 * @typedef {object} Call
 * @property {string} name
 * @property {string} file or ''
 * @property {number} line or 0
 * @property {string} module or ''
 * @property {'function' | 'inlined' | 'kernel' | 'label' | 'mark'} kind
 */

export const TRUNCATED = '[truncated]', NO_FRAME = '[no common frame]', OFF_CPU = '[off-cpu]';

/** @param {string} path */
export function baseName(path) {
    return path.slice(path.lastIndexOf('/') + 1);
}

/** @param {Call} call @param {boolean} [inFull] */
export function siteOf({file, line, module}, inFull = false) {
    const path = inFull ? file || module : baseName(file || module);
    return file && line ? `${path}:${line}` : path;
}

/** @param {import('./data.js').Process} process */
export function processTitle(process) {
    return `${process.name} (${process.pid})`;
}

export class Stacks {
    /** @param {import('./data.js').Data} data */
    constructor({rows, calls, names, processes, endings}) {
        this.rows = rows;
        this.names = names;
        this.endings = endings;
        this.processes = new Map(processes.map(process => [process.id, process]));
        /** The latest program of each pid. */
        this.programs = new Map(processes.map(process => [process.pid, process]));
        this.frames = Int32Array.from(rows.frames);
        this.starts = new Int32Array(rows.depth.length + 1);
        rows.depth.forEach((depth, row) => this.starts[row + 1] = this.starts[row] + depth);
        /** @type {Call[]} */
        this.calls = calls.name.map((name, i) => ({
            name: names[name],
            file: names[calls.file[i]],
            line: calls.line[i],
            module: names[calls.module[i]],
            kind: calls.kernel[i] ? 'kernel' : calls.inlined[i] ? 'inlined' : 'function',
        }));
        /** @type {Map<string, number>} */
        this.labels = new Map();
        for (const name of [TRUNCATED, NO_FRAME, OFF_CPU]) this.addLabel(name, 'mark');
        for (const process of processes) this.addLabel(processTitle(process), 'label');
        rows.thread.forEach((thread, row) =>
            thread && this.addLabel(`[${this.threadOf(row)}]`, 'label'));
    }

    /** @param {string} name @param {Call['kind']} kind */
    addLabel(name, kind) {
        if (this.labels.has(name)) return;
        this.labels.set(name, this.calls.push({name, file: '', line: 0, module: '', kind}) - 1);
    }

    /**
     * The numbers of its calls, from the root.
     * @param {number} row
     */
    framesOf(row) {
        return this.frames.subarray(this.starts[row], this.starts[row + 1]);
    }

    /** @param {number} row */
    processOf(row) {
        return this.processes.get(this.rows.process[row]);
    }

    /** @param {number} row */
    pidOf(row) {
        const process = this.processOf(row);
        return process ? process.pid : 0;
    }

    /**
     * '' unless threads are split.
     * @param {number} row
     */
    threadOf(row) {
        const thread = this.rows.thread[row];
        return thread ? `thread ${this.names[this.rows.threadName[row]]} (${thread})` : '';
    }

    /**
     * Why it stops short of its root, or ''.
     * @param {number} row
     */
    endingOf(row) {
        return this.endings[this.rows.ending[row]];
    }

    /**
     * The number of a frame that is no call.
     * @param {string} name
     */
    label(name) {
        return /** @type {number} */ (this.labels.get(name));
    }

    /**
     * The name of its innermost call.
     * @param {number} row
     */
    leafOf(row) {
        const frames = this.framesOf(row);
        return frames.length ? this.calls[frames[frames.length - 1]].name : NO_FRAME;
    }

    /**
     * The outermost calls that all share, but for the last call of each.
     * @param {number[]} rows
     */
    sharedBy(rows) {
        const stacks = rows.map(row => this.framesOf(row)).filter(frames => frames.length);
        let count = stacks.length ? Infinity : 0;
        for (const frames of stacks) {
            count = Math.min(count, frames.length - 1);
            for (let i = 0; i < count; i++) {
                const one = this.calls[frames[i]], other = this.calls[stacks[0][i]];
                if (one.name !== other.name || one.file !== other.file || one.line !== other.line) {
                    count = i;
                }
            }
        }
        return count ? stacks[0].subarray(0, count) : new Int32Array();
    }

    /**
     * Lists calls, the innermost first.
     * @param {Int32Array} frames
     */
    showCalls(frames) {
        const shown = Array.from(frames).reverse().map(number => {
            const call = this.calls[number];
            return make(`li.${call.kind}`, {}, make('span.name', {}, call.name), ' ',
                make('span.site', {title: siteOf(call, true)},
                    siteOf(call) + (call.kind === 'inlined' ? ' (inlined)' : '')));
        });
        return make('ol.calls', {}, ...shown);
    }

    /**
     * @param {number} row @param {number} [skipped] outermost calls @param {number} [most]
     * @param {number} [inner] innermost calls that are folded away, since they are only wrappers
     */
    showStack(row, skipped = 0, most = Infinity, inner = 0) {
        const all = this.framesOf(row).subarray(skipped);
        const frames = inner < all.length ? all.subarray(0, all.length - inner) : all;
        const ending = this.endingOf(row);
        const hidden = frames.length > most + 1 ? frames.length - most : 0;
        const end = ending && make('p.note', {}, `The stack stops here: ${ending}.`);
        /** @param {Int32Array} calls @param {string} noun @param {HTMLElement | ''} [last] */
        const folded = (calls, noun, last) => make('details', {},
            make('summary', {}, sayCount(calls.length, noun)), this.showCalls(calls), last);
        return make('div.stack', {},
            frames.length < all.length && folded(all.subarray(frames.length), 'inner call'),
            this.showCalls(frames.subarray(hidden)),
            hidden ? folded(frames.subarray(0, hidden), 'more caller', end) : end);
    }
}
