// Gives a view's stacks for the selected time, process and scope, as `memtrace report` would.
import {addCell, eachCell, valueAt} from './data.js';
import {addQuantity, nothing, portion, sampledEvents, weigh} from './quantity.js';

/** @typedef {import('./quantity.js').Quantity} Quantity */
/** @typedef {import('./state.js').Page} Page */
/**
 * @typedef {object} Entry
 * @property {number} row
 * @property {Quantity} amount
 * @property {number} doubts above 0 if the selection cuts through blocks that were counted together
 * @property {boolean} offCpu
 * @property {Quantity | null} freedLater
 */
/**
 * @typedef {object} Profile
 * @property {Entry[]} entries
 * @property {Quantity} total
 * @property {boolean} isGuess some entry has doubts
 * @property {Quantity} suppressed
 * @property {number} suppressedStacks
 * @property {boolean} ignoresTime it is of all the page's time, though less is selected
 * @property {boolean} isUnknown the heap was traced in windows, which cannot give it
 */

const SMALLEST_PAGE = 4096;

/** Entries by row, for the selected process and scope. */
class Sums {
    /** @param {Page} page @param {boolean} [offCpu] */
    constructor(page, offCpu = false) {
        this.page = page;
        this.cells = page.data.steps.cells;
        this.offCpu = offCpu;
        /** @type {(Entry | null | undefined)[]} */
        this.byRow = new Array(page.data.rows.depth.length);
        /** @type {Entry[]} */
        this.entries = [];
    }

    /** @param {number} row */
    entry(row) {
        let entry = this.byRow[row];
        if (entry !== undefined) return entry;
        entry = !this.page.selects(row) ? null :
            {row, amount: nothing(), doubts: 0, offCpu: this.offCpu, freedLater: null};
        if (entry) this.entries.push(entry);
        return this.byRow[row] = entry;
    }

    /**
     * @param {string} kind @param {number} first @param {number} last
     * @param {(index: number, row: number) => boolean} [counts]
     */
    add(kind, first, last, counts) {
        const cells = this.cells[kind];
        eachCell(cells, first, last, (index, row) => {
            const entry = (!counts || counts(index, row)) && this.entry(row);
            if (!entry) return;
            addCell(entry.amount, cells, index);
            if (cells.doubts) entry.doubts += cells.doubts[index];
        });
        return this;
    }

    /** @param {string} kind */
    addSelected(kind) {
        return this.add(kind, this.page.state.first, this.page.state.last);
    }

    /**
     * Takes the blocks that were born in or after a step.
     * @param {string} kind
     * @param {number} step
     */
    addBorn(kind, step) {
        const born = this.cells[kind].detail;
        return this.add(kind, step, this.page.state.last, index => born[index] >= step);
    }
}

/**
 * The first epoch whose blocks count as live.
 * @param {Page} page
 */
function firstBirth({data, state}) {
    return state.first === 1 ? data.selection.firstBirth : data.steps.firstEpoch[state.first];
}

/** @param {Page} page @param {string} kind */
function sumStillHeld(page, kind) {
    return new Sums(page).addBorn(kind, firstBirth(page) <= 1 ? 0 : page.state.first);
}

/**
 * Each process's survivors are those that it listed last.
 * @param {Page} page
 * @param {Sums} sums
 */
function addSurvivors(page, sums) {
    const {steps, rows} = page.data;
    const {heap, survivors} = steps.cells;
    const first = firstBirth(page), last = steps.lastEpoch[page.state.last];
    const latest = new Map();
    eachCell(heap, 0, page.state.last, (index, process) => latest.set(process, index));
    eachCell(survivors, 0, page.state.last, (index, row) => {
        const own = latest.get(rows.process[row]);
        const entry = heap.stretch[own] === survivors.stretch[index] && sums.entry(row);
        if (!entry) return;
        const from = survivors.detail[index], to = valueAt(survivors, 'bornLast', index);
        const share = (Math.min(to, last) - Math.max(from, first) + 1) / (to - from + 1);
        const amount = entry.amount;
        if (share > 0) addQuantity(amount, portion(addCell(nothing(), survivors, index), share));
        if (valueAt(heap, 'ended', own)) return;
        amount.ceiling = Math.max(valueAt(heap, 'resident', own),
            amount.actual < SMALLEST_PAGE * amount.blocks ? 0 : valueAt(heap, 'data', own));
    });
    return sums;
}

/**
 * Each process is taken at its own peak.
 * @param {Page} page
 */
function sumPeak(page) {
    const {data: {steps: {cells}, rows}, state} = page;
    /** @type {number[]} */
    const stepOf = [];
    /** @type {number[]} */
    const heightOf = [];
    eachCell(cells.heap, state.first, state.last, (index, process) => {
        const height = valueAt(cells.heap, 'peak', index);
        if (height < 0 || height <= heightOf[process]) return;
        heightOf[process] = height;
        stepOf[process] = cells.heap.stretch[index];
    });
    const sums = new Sums(page)
        .add('live', 0, state.last, (i, row) => cells.live.stretch[i] < stepOf[rows.process[row]])
        .add('toPeak', 0, state.last,
            (i, row) => cells.toPeak.stretch[i] === stepOf[rows.process[row]]);
    // Births do not matter here, so neither do the guesses about them.
    for (const entry of sums.entries) entry.doubts = 0;
    return sums;
}

/**
 * Of the one call that went highest, and ended first.
 * @param {Page} page
 */
function sumCallPeak(page) {
    const {data: {steps: {cells}, rows}, state} = page;
    /** @param {import('./data.js').ScopeStep} step */
    const endOf = step => step.worst.length ? step.worst[0].end : 0;
    const [highest] = page.scopeSteps().filter(step => !state.scope || step.scope === state.scope)
        .sort((one, other) => other.peak - one.peak || endOf(one) - endOf(other));
    return !highest ? new Sums(page) : new Sums(page).add('callPeak', highest.step, highest.step,
        (i, row) => cells.callPeak.detail[i] === highest.scope &&
            rows.process[row] === highest.process);
}

/** @param {Page} page */
function sumKept(page) {
    const later = new Sums(page).addBorn('freedLater', page.state.first);
    const sums = new Sums(page).addSelected('kept');
    for (const entry of sums.entries) {
        const {amount: freed} = later.byRow[entry.row] || {amount: nothing()};
        entry.freedLater = {
            ...nothing(),
            blocks: Math.min(freed.blocks, entry.amount.blocks),
            requested: Math.min(freed.requested, entry.amount.requested),
            actual: Math.min(freed.actual, entry.amount.actual),
        };
    }
    return sums;
}

/** @param {Page} page @param {'cpu' | 'offCpu' | 'faults'} kind */
function sumActivity(page, kind) {
    const period = kind === 'cpu' ? 1 : kind === 'faults' ? page.data.facts.faultPeriod : 0;
    const {entries} = new Sums(page, kind === 'offCpu').addSelected(kind);
    for (const entry of entries) {
        const {blocks, actual} = entry.amount;
        const isSampled = kind === 'cpu' || period > 1;
        entry.amount = sampledEvents(blocks, actual,
            isSampled && blocks ? Math.max(Math.floor(blocks / period), 1) : 0);
    }
    return entries;
}

/** @type {Record<string, (page: Page) => Entry[]>} */
const SUMMERS = {
    live: page =>
        (page.isScoped() ? sumKept(page) : addSurvivors(page, sumStillHeld(page, 'live'))).entries,
    alloc: page => new Sums(page).addSelected('alloc').entries,
    peak: page => (page.isScoped() ? sumCallPeak(page) : sumPeak(page)).entries,
    temporary: page => new Sums(page).addSelected('temporary').entries,
    freed: page => new Sums(page).addSelected('freed').entries,
    churn: page => (page.isScoped() ? new Sums(page).addSelected('callChurn') :
        new Sums(page).addBorn('churn', page.state.first)).entries,
    'churn-alloc': page => (page.isScoped() ? new Sums(page).addSelected('callChurnAlloc') :
        new Sums(page).addBorn('churnAlloc', page.state.first)).entries,
    cpu: page => sumActivity(page, 'cpu'),
    wall: page => sumActivity(page, 'cpu').concat(sumActivity(page, 'offCpu')),
    faults: page => sumActivity(page, 'faults'),
    mmap: page => sumStillHeld(page, 'mapped').entries,
};

/** @param {Page} page @param {import('./data.js').Whole} whole */
function entriesOfWhole(page, {entries: columns}) {
    const sums = new Sums(page);
    columns.row.forEach((row, index) => {
        const entry = sums.entry(row);
        if (!entry) return;
        addCell(entry.amount, columns, index).ceiling = valueAt(columns, 'ceiling', index);
        entry.doubts = valueAt(columns, 'estimate', index);
    });
    return sums.entries;
}

/** @param {Page} page @param {import('./data.js').View} view @returns {Profile} */
export function buildProfile(page, view) {
    const {data, state} = page;
    const needsWhole = !SUMMERS[view.name] || data.selection.older > 0;
    const whole = needsWhole || page.hasAllTime() ? view.whole : undefined;
    const isUnknown = view.needsEveryCall && page.totals().windowed > 0;
    const knowsSuppressed = whole && !state.pid && !state.scope;
    /** @type {Profile} */
    const profile = {
        entries: [],
        total: nothing(),
        isGuess: false,
        suppressed: knowsSuppressed ? whole.suppressed : nothing(),
        suppressedStacks: knowsSuppressed ? whole.suppressedStacks : 0,
        ignoresTime: needsWhole && !page.hasAllTime(),
        isUnknown,
    };
    if (isUnknown) return profile;
    for (const entry of whole ? entriesOfWhole(page, whole) : SUMMERS[view.name](page)) {
        const value = weigh(entry.amount, state.weight);
        profile.isGuess = profile.isGuess || entry.doubts > 0;
        // Blocks of no bytes weigh nothing, and are blocks all the same.
        if (value < 0 || value === 0 && entry.amount.blocks <= 0) continue;
        if (view.isHeap && data.rows.suppressed[entry.row]) {
            addQuantity(profile.suppressed, entry.amount);
            profile.suppressedStacks++;
        } else {
            addQuantity(profile.total, entry.amount);
            profile.entries.push(entry);
        }
    }
    if (view.name === 'live' || view.name === 'leaks') {
        profile.total.ceiling = (profile.ignoresTime ? page.allTimeTotals() : page.totals())
            .held.ceiling;
        profile.suppressed = {...profile.suppressed, ceiling: profile.total.ceiling};
    }
    return profile;
}

/**
 * What each of some sets of rows held at the end of each step.
 * @param {Page} page
 * @param {number[][]} sets the rows of one set are of one process
 */
export function heldByStep({data}, sets) {
    if (!sets.length) return [];
    const {live, survivors, heap} = data.steps.cells;
    const places = new Map(sets.flatMap((rows, place) => rows.map(row => [row, place])));
    const running = sets.map(() => 0), surviving = sets.map(() => 0);
    /** @type {number[][]} */
    const histories = sets.map(() => []);
    /** @param {import('./data.js').Columns} cells @param {number} step @param {number[]} sums */
    const add = (cells, step, sums) => eachCell(cells, step, step, (index, row) => {
        const place = places.get(row);
        if (place !== undefined) sums[place] += valueAt(cells, 'actual', index);
    });
    data.steps.start.forEach((_, step) => {
        eachCell(heap, step, step, (_index, process) => sets.forEach(([row], place) => {
            if (data.rows.process[row] === process) surviving[place] = 0;
        }));
        add(live, step, running);
        add(survivors, step, surviving);
        histories.forEach((history, place) => history.push(running[place] + surviving[place]));
    });
    return histories;
}
