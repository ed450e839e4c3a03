// The figures of whole processes over a run of buckets.
import {addCell, eachCell, valueAt} from './data.js';
import {addQuantity, nothing, sampledEvents, sampledHeap} from './quantity.js';

/** @typedef {import('./data.js').TimeBuckets} TimeBuckets */
/** @typedef {ReturnType<typeof noTotals>} Totals */

export const HEAP_MODES = /** @type {const} */ (['exact', 'sampled', 'windowed']);
/** The kinds of cells whose fields are those of the totals. */
const PLAIN_KINDS = ['gaps', 'state', 'work'];
/** @type {Record<string, (earlier: number, later: number) => number>} */
const MERGES = {'+': (earlier, later) => earlier + later, '^': Math.max, '=': (_, later) => later};

export function noTotals() {
    return {
        allocated: nothing(), held: nothing(), heldBefore: nothing(),
        rss: 0, rssBefore: 0, stopped: 0, unmeasured: 0, left: 0,
        peak: 0, sampleBytes: 0, lost: 0, exact: 0, sampled: 0, windowed: 0,
        cost: 0, work: 0, windows: 0, cpu: 0, cpuSamples: 0, events: 0, failed: 0, whole: 0,
    };
}

/**
 * Adds the cells of some buckets to the totals that `totalsFor` gives for a pid, if it gives any.
 * @param {TimeBuckets} buckets @param {number} first @param {number} last
 * @param {(pid: number) => Totals | undefined} totalsFor
 */
function addBuckets({cells, rules}, first, last, totalsFor) {
    /** @param {string} kind @param {(totals: Totals, index: number) => void} add */
    const each = (kind, add) => eachCell(cells[kind], first, last, (index, pid) => {
        const totals = totalsFor(pid);
        if (totals) add(totals, index);
    });
    each('allocated', (totals, i) => addCell(totals.allocated, cells.allocated, i));
    each('held', (totals, i) => {
        totals.held = addCell(nothing(), cells.held, i);
        totals.held.ceiling = valueAt(cells.held, 'ceiling', i);
    });
    for (const kind of PLAIN_KINDS) {
        each(kind, (/** @type {any} */ totals, i) => {
            for (const [name, rule] of rules[kind]) {
                totals[name] = MERGES[rule](totals[name], valueAt(cells[kind], name, i));
            }
        });
    }
}

/**
 * What a bucket takes over from the time before it.
 * @param {Totals} before
 */
function following({held, rss, left}) {
    return {...noTotals(), held, heldBefore: held, rss, rssBefore: rss, left};
}

/**
 * Has pid 0 for all.
 * @param {TimeBuckets} buckets
 * @param {number} first
 * @param {number} last
 */
export function totalsByPid(buckets, first, last) {
    /** @type {Map<number, Totals>} */
    const all = new Map();
    /** @param {number} pid */
    const totalsFor = pid => all.get(pid) || all.set(pid, noTotals()).get(pid);
    addBuckets(buckets, 0, first - 1, totalsFor);
    for (const [pid, totals] of all) all.set(pid, following(totals));
    addBuckets(buckets, first, last, totalsFor);
    return all;
}

/** @param {TimeBuckets} buckets @param {number} pid */
export function totalsByBucket(buckets, pid) {
    let totals = noTotals();
    return buckets.start.map((_, bucket) => {
        totals = following(totals);
        addBuckets(buckets, bucket, bucket, own => own === pid ? totals : undefined);
        return totals;
    });
}

/**
 * Adds all that rates are made of.
 * @param {TimeBuckets} buckets @param {Record<string, any>} sum @param {Record<string, any>} term
 */
export function addFlows({rules}, sum, term) {
    addQuantity(sum.allocated, term.allocated);
    for (const [name, rule] of PLAIN_KINDS.flatMap(kind => rules[kind])) {
        if (rule !== '=') sum[name] = MERGES[rule](sum[name], term[name]);
    }
}

/**
 * What rates are taken over: the time in which recording was not stopped.
 * @param {Totals} totals @param {{start: number, end: number}} span
 */
export function recordedSeconds(totals, {start, end}) {
    return Math.max(end - start - totals.stopped, 0) / 1e9;
}

/** @param {Totals} totals */
export function hasEstimates(totals) {
    return Boolean(totals.sampled || totals.windowed);
}

/** @param {Totals} totals */
export function peakOf(totals) {
    return sampledHeap(totals.peak, totals.sampleBytes);
}

/** @param {Totals} totals */
export function cpuOf(totals) {
    return sampledEvents(totals.cpuSamples, totals.cpu, totals.cpuSamples);
}
