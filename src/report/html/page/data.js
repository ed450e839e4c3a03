// What document.c and columns.c write, and how it is unpacked. Times are in nanoseconds since the
// recording's start.

/** @typedef {import('./quantity.js').Quantity} Quantity */
/** @typedef {import('./quantity.js').Weight} Weight */
/**
 * Lists of one length. One that would be all zeroes may be missing.
 * @typedef {Record<string, number[]>} Columns
 */
/**
 * Time buckets, and their cells as time_buckets.h and cells.h describe them. Bucket 0 is before the
 * page's time. Cells are in the order of their buckets.
 * @typedef {object} TimeBuckets
 * @property {number[]} start
 * @property {number[]} end
 * @property {number[]} firstEpoch
 * @property {number[]} lastEpoch
 * @property {Record<string, Columns>} cells
 * @property {Record<string, string[][]>} rules for each kind, its fields with how they merge
 */
/**
 * A view as the aggregator gave it for all the page's time.
 * @typedef {{entries: Columns, suppressed: Quantity, suppressedStacks: number,
 *     hasInferred?: boolean}} Whole
 */
/**
 * One of the sums that make up a view, as cells.h describes them. An activity has a `period`: how
 * many events a sample stands for, or 0 if all were seen.
 * @typedef {{kind: string, sum: string, offCpu: boolean, period?: number}} Term
 */
/**
 * @typedef {{name: string, title: string, weight: Weight, noun: string, isTime: boolean,
 *     isHeap: boolean, hasAges: boolean, needsEveryCall: boolean, terms: Term[],
 *     scanDepth: number, whole?: Whole}} View
 *     a view of a scan has the `scanDepth` that it needs, and any other 0
 * @typedef {{step: number, pid: number, process: number, time: number, answer: string,
 *     depth: number, isPartial: boolean, cpu: number, lost: number, lostWords: string,
 *     parts: (number | null)[], notes: {kind: string, heading: string, text: string}[],
 *     views: Record<string, Whole>}} Scan
 *     `time` is that of its census, `lost` counts blocks, and an unknown part is null
 * @typedef {Pick<Scan, 'step' | 'pid' | 'process' | 'time' | 'depth' | 'parts'>} ScanParts
 * @typedef {{id: number, pid: number, name: string, command: string, allocator: string,
 *     cgroup: string, container: string}} Process
 * @typedef {{row: number, amount: Quantity, isGuess: boolean, evidence: string, weak: boolean,
 *     cause: string, confidence: string, holder: number, isSlowing: boolean, wasFreed: boolean,
 *     site: number, rate: number, low: number, high: number, estimate: boolean,
 *     fromMemory: boolean, since: number, oldestSeconds: number, medianSeconds: number,
 *     agesCut: boolean, seen: number, stacks?: number, sharedCalls?: number,
 *     group?: Suspicion}} Suspicion
 *     the first of a group has its sum, which has `stacks` and `sharedCalls`; the rest follow it.
 *     `holder` is the row of a path, or -1, and a `cause` that is not known is ''.
 *     `site` counts the calls inside the one that it is named by
 * @typedef {{pid: number, cause: string, confidence: string, summary: string, next: string}
 * } Diagnosis pid 0 stands for all
 * @typedef {{pid: number, amount: Quantity, undecided: number,
 *     largest: {row: number, amount: Quantity}[]}} Exit
 *     what was never freed by a pid that was traced exactly from its start to its exit, apart from
 *     the `undecided` blocks of threads that may have been joined
 * @typedef {{kind: string, snapshot: number, merged: boolean, pid: number, time: number,
 *     epoch: number, event: number, row: number, result: string, size: number, repeats: number,
 *     label: string, live?: Quantity, estimate?: boolean}} Mark
 * @typedef {{allocations: number, frees: number, requested: number, added: number, peak: number,
 *     largest: number}} CallFigures
 * @typedef {CallFigures & {number: number, pid: number, thread: number, returned: boolean,
 *     start_ns: number, end_ns: number}} ScopeCall
 * @typedef {CallFigures & {step: number, process: number, scope: number, calls: number,
 *     worst: ScopeCall[]}} ScopeStep
 */
/**
 * @typedef {object} Data
 * @property {{version: string, startUnixMs: number, heap: boolean, cpu: boolean, sampler: string,
 *     frequency: number, wholeMachine: boolean, onlyScans: boolean, incomplete: boolean,
 *     mayLackScopes: boolean}} facts
 * @property {{view: string, weight: Weight, hasFrom: boolean, hasTo: boolean,
 *     snapshot: number, pid: number, older: number, scope: string,
 *     firstBirthStep: number}} selection the export's own
 * @property {{kind: string, level: string, text: string}[]} notices
 * @property {string[]} endings why a stack stops early; '' if it does not
 * @property {Process[]} processes
 * @property {View[]} views
 * @property {View[]} scopeViews
 * @property {{suspicions: Suspicion[], diagnoses: Diagnosis[], exits: Exit[],
 *     suppressed: number}} [leaks]
 * @property {Scan[]} scans the oldest of each pid first
 * @property {number} omittedScans
 * @property {ScanParts[]} partsHistory of every scan, also of those that were left out
 * @property {{name: string, words: string}[]} parts of RSS and swap
 * @property {Mark[]} marks
 * @property {number} omittedMarks
 * @property {{id: number, title: string}[]} scopes
 * @property {ScopeStep[]} scopeSteps
 * @property {TimeBuckets} steps what can be selected
 * @property {TimeBuckets} points what the timeline draws
 * @property {Columns} rows stacks; `frames` has the calls of them all, each from its root
 * @property {Columns} calls
 * @property {string[]} names
 */

/**
 * A kind's columns come as texts, since most kinds are never looked at.
 * @param {TimeBuckets} buckets @param {string} kind
 */
function parseWhenNeeded(buckets, kind) {
    const {cells} = buckets;
    /** @type {Record<string, string>} */
    const {fields, rules, ...texts} = /** @type {any} */ (cells[kind]);
    buckets.rules[kind] = fields.split(' ').map((name, index) => [name, rules[index]]);
    Object.defineProperty(cells, kind, {
        configurable: true,
        get() {
            /** @type {Columns} */
            const value = {};
            let row = 0;
            for (const name in texts) value[name] = JSON.parse(`[${texts[name]}]`);
            value.row = value.rowStep.map(step => row += step);
            Object.defineProperty(cells, kind, {value});
            return value;
        },
    });
}

/** @param {string} base64 @returns {Promise<Data>} */
export async function unpack(base64) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);

    const inflater = new (/** @type {any} */ (window)).DecompressionStream('deflate');
    const stream = /** @type {ReadableStream} */ (new Response(bytes).body).pipeThrough(inflater);
    /** @type {Data} */
    const data = await new Response(stream).json();
    for (const buckets of [data.steps, data.points]) {
        buckets.rules = {};
        for (const kind of Object.keys(buckets.cells)) parseWhenNeeded(buckets, kind);
    }
    data.processes.sort((one, other) => one.id - other.id);
    return data;
}

/** @param {Columns} columns @param {string} name @param {number} index */
export function valueAt(columns, name, index) {
    const column = columns[name];
    return column ? column[index] : 0;
}

/** @param {Quantity} sum @param {Columns} columns @param {number} index */
export function addCell(sum, columns, index) {
    if (columns.blocks) sum.blocks += columns.blocks[index];
    if (columns.requested) sum.requested += columns.requested[index];
    if (columns.actual) sum.actual += columns.actual[index];
    if (columns.samples) sum.samples += columns.samples[index];
    if (columns.below) sum.below += columns.below[index];
    if (columns.above) sum.above += columns.above[index];
    if (columns.variance) sum.variance += columns.variance[index];
    return sum;
}

/**
 * The index of the first value that is not below `wanted`.
 * @param {number[]} sorted
 * @param {number} wanted
 */
export function lowerBound(sorted, wanted) {
    let low = 0, high = sorted.length;
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (sorted[middle] < wanted) low = middle + 1;
        else high = middle;
    }
    return low;
}

/**
 * Visits the cells of the buckets from `first` to `last`.
 * @param {Columns} cells @param {number} first @param {number} last
 * @param {(index: number, row: number) => void} visit
 */
export function eachCell(cells, first, last, visit) {
    const end = lowerBound(cells.bucket, last + 1);
    for (let i = lowerBound(cells.bucket, first); i < end; i++) visit(i, cells.row[i]);
}
