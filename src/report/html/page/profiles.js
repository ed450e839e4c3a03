// Adds up a view's cells for the selected time, process and scope. Its terms say which cells.
import {addCell, eachCell, valueAt} from './data.js';
import {addQuantity, ceilingOf, nothing, sampledEvents, weigh} from './quantity.js';
import {lastScans} from './scans.js';

/** @typedef {import('./quantity.js').Quantity} Quantity */
/** @typedef {import('./state.js').Page} Page */
/**
 * @typedef {object} Entry
 * @property {number} row
 * @property {Quantity} amount
 * @property {number} guesses above 0 if the selection cuts through blocks counted together
 * @property {boolean} offCpu
 * @property {boolean} [isDoubted] some of its lost blocks may be alive
 * @property {Quantity | null} freedLater
 */
/**
 * @typedef {object} Profile
 * @property {Entry[]} entries
 * @property {Quantity} total
 * @property {boolean} isGuess some entry has guesses
 * @property {Quantity} suppressed
 * @property {number} suppressedStacks
 * @property {boolean} ignoresTime it is of all the page's time, though less is selected
 * @property {boolean} isUnknown windows cannot give it, or no scan does
 */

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
            {row, amount: nothing(), guesses: 0, offCpu: this.offCpu, freedLater: null};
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
            if (cells.guesses) entry.guesses += cells.guesses[index];
        });
    }

    /**
     * Takes the blocks that were born in or after a step.
     * @param {string} kind
     * @param {number} step
     */
    addBorn(kind, step) {
        const born = this.cells[kind].detail;
        this.add(kind, step, this.page.state.last, index => born[index] >= step);
    }

    /**
     * Takes the cells whose step passes a test against the highest step of their process.
     * @param {string} kind @param {(step: number, highest: number) => boolean} test
     */
    addByHighest(kind, test) {
        const {data: {rows}, state} = this.page, {height} = this.cells, {bucket} = this.cells[kind];
        /** @type {number[]} */
        const stepOf = [];
        /** @type {number[]} */
        const peakOf = [];
        eachCell(height, state.first, state.last, (index, process) => {
            const peak = valueAt(height, 'peak', index);
            if (peak <= peakOf[process]) return;
            peakOf[process] = peak;
            stepOf[process] = height.bucket[index];
        });
        this.add(kind, 0, state.last,
            (index, row) => test(bucket[index], stepOf[rows.process[row]]));
        // All births count here, so the guesses about them do not matter.
        for (const entry of this.entries) entry.guesses = 0;
    }

    /**
     * Takes the cells of the one call that went highest, and ended first.
     * @param {string} kind
     */
    addHighestCall(kind) {
        const {page} = this, {scope} = page.state, {detail} = this.cells[kind];
        /** @param {import('./data.js').ScopeStep} step */
        const endOf = step => step.worst.length ? step.worst[0].end_ns : 0;
        const [highest] = page.scopeSteps().filter(step => !scope || step.scope === scope)
            .sort((one, other) => other.peak - one.peak || endOf(one) - endOf(other));
        if (!highest) return;
        this.add(kind, highest.step, highest.step, (index, row) =>
            detail[index] === highest.scope && page.data.rows.process[row] === highest.process);
    }

    /** Bounds each entry by the latest room of its row. */
    addCeilings() {
        const {room} = this.cells;
        eachCell(room, 0, this.page.state.last, (index, row) => {
            const entry = this.byRow[row];
            if (!entry) return;
            entry.amount.ceiling = ceilingOf(
                entry.amount, valueAt(room, 'resident', index), valueAt(room, 'data', index));
        });
    }

    /** Gives each entry the part of it that was freed later. */
    addFreedLater() {
        const later = new Sums(this.page);
        later.addBorn('freed_later', this.page.state.first);
        for (const entry of this.entries) {
            const {amount: freed} = later.byRow[entry.row] || {amount: nothing()};
            entry.freedLater = {
                ...nothing(),
                blocks: Math.min(freed.blocks, entry.amount.blocks),
                requested: Math.min(freed.requested, entry.amount.requested),
                actual: Math.min(freed.actual, entry.amount.actual),
            };
        }
    }
}

/**
 * The ways to sum that cells.h names.
 * @type {Record<string, (sums: Sums, kind: string, page: Page) => void>}
 */
const SUMS = {
    selected: (sums, kind, {state}) => sums.add(kind, state.first, state.last),
    born: (sums, kind, {state}) => sums.addBorn(kind, state.first),
    held: (sums, kind, {state, data}) =>
        sums.addBorn(kind, state.first > 1 ? state.first : data.selection.firstBirthStep),
    beforeHighest: (sums, kind) => sums.addByHighest(kind, (step, highest) => step < highest),
    highest: (sums, kind) => sums.addByHighest(kind, (step, highest) => step === highest),
    highestCall: (sums, kind) => sums.addHighestCall(kind),
};

/**
 * An activity has entries of its own, since each is sampled in its own way.
 * @param {Page} page @param {import('./data.js').Term} term
 */
function entriesOfActivity(page, {kind, sum, offCpu, period}) {
    const sums = new Sums(page, offCpu);
    SUMS[sum](sums, kind, page);
    for (const entry of sums.entries) {
        const {blocks, actual} = entry.amount;
        entry.amount = sampledEvents(blocks, actual,
            period && blocks ? Math.max(Math.floor(blocks / period), 1) : 0);
    }
    return sums.entries;
}

/** @param {Page} page @param {import('./data.js').View} view */
function entriesOfTerms(page, {terms, isHeap, hasAges}) {
    if ('period' in terms[0]) return terms.flatMap(term => entriesOfActivity(page, term));
    const sums = new Sums(page);
    for (const {kind, sum} of terms) SUMS[sum](sums, kind, page);
    if (isHeap && hasAges) sums.addCeilings();
    if (terms[0].kind === 'kept') sums.addFreedLater();
    return sums.entries;
}

/** @param {Page} page @param {import('./data.js').Whole} whole */
function entriesOfWhole(page, {entries: columns}) {
    const sums = new Sums(page);
    columns.row.forEach((row, index) => {
        const entry = sums.entry(row);
        if (!entry) return;
        addCell(entry.amount, columns, index).ceiling = valueAt(columns, 'ceiling', index);
        entry.guesses = valueAt(columns, 'estimate', index);
        entry.isDoubted = valueAt(columns, 'doubted', index) > 0;
    });
    return sums.entries;
}

/** @param {Page} page @param {import('./data.js').View} view @returns {Profile} */
function profileOfScans(page, {name, scanDepth}) {
    const wholes = lastScans(page, scanDepth).flatMap(({views}) => views[name] || []);
    const entries = wholes.flatMap(whole => entriesOfWhole(page, whole));
    return {
        entries,
        total: entries.reduce((sum, {amount}) => addQuantity(sum, amount), nothing()),
        isGuess: entries.some(({guesses}) => guesses > 0),
        suppressed: wholes.reduce((sum, whole) => addQuantity(sum, whole.suppressed), nothing()),
        suppressedStacks: wholes.reduce((sum, whole) => sum + whole.suppressedStacks, 0),
        ignoresTime: false,
        isUnknown: !wholes.length,
    };
}

/** @param {Page} page @param {import('./data.js').View} view @returns {Profile} */
export function buildProfile(page, view) {
    if (view.scanDepth) return profileOfScans(page, view);
    const {data, state} = page;
    const needsWhole = !view.terms.length || data.selection.older > 0;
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
    for (const entry of whole ? entriesOfWhole(page, whole) : entriesOfTerms(page, view)) {
        const value = weigh(entry.amount, state.weight);
        profile.isGuess = profile.isGuess || entry.guesses > 0;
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
 * @param {number[][]} sets
 */
export function heldByStep({data}, sets) {
    if (!sets.length) return [];
    const places = new Map(sets.flatMap((rows, place) => rows.map(row => [row, place])));
    const sums = sets.map(() => 0);
    /** @type {number[][]} */
    const histories = sets.map(() => []);
    data.steps.start.forEach((_, step) => {
        for (const cells of [data.steps.cells.live, data.steps.cells.survivor]) {
            eachCell(cells, step, step, (index, row) => {
                const place = places.get(row);
                if (place !== undefined) sums[place] += valueAt(cells, 'actual', index);
            });
        }
        histories.forEach((history, place) => history.push(sums[place]));
    });
    return histories;
}
