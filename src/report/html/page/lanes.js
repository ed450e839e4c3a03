// The charts of the timeline, and the figures beside them.
import {drawing, make, showExact, showFigure} from './dom.js';
import {drawParts, highestParts, showPartsKey} from './parts.js';
import {boundsOf, figureOf, isVague, nothing} from './quantity.js';
import {addFlows, cpuOf, hasEstimates, noTotals, peakOf, recordedSeconds} from './totals.js';
import {sayBounds, sayBytes, sayChange, sayCount, sayNumber} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./totals.js').Totals} Totals */
/** @typedef {import('./dom.js').Child} Child */
/** @typedef {{start: number, end: number, totals: Totals}} Point */
/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {string} title
 * @property {(page: Page) => boolean} isRecorded
 * @property {boolean} isOfHeap
 * @property {boolean} isRate it holds throughout a point, and not only at its end
 * @property {(totals: Totals, page: Page) => import('./quantity.js').Quantity | null} amount
 *     what is drawn; null if unknown
 * @property {(value: number) => string} sayScale
 * @property {(totals: Totals, seconds: number, page: Page) => Child} figure
 * @property {(totals: Totals, seconds: number, page: Page) => Child[]} detail
 * @property {boolean} [hasParts] the parts that scans found are drawn beneath its line
 */

const SLIVER = 0.004;

/** @param {Totals} totals */
function hasLooked(totals) {
    return !totals.windowed || totals.windows > 0 || totals.allocated.blocks > 0;
}

/** @param {number} value @param {(value: number) => number} [rounding] */
function sayPercent(value, rounding = Math.round) {
    return `${sayNumber(rounding(value / 1e7))}%`;
}

/** @param {import('./quantity.js').Quantity} allocated @param {number} rate */
function sayCallRate(allocated, rate) {
    return rate < 10 && !allocated.samples ? rate.toPrecision(2) :
        figureOf(allocated, rate, 'number').text;
}

/** @type {Lane[]} */
export const LANES = [{
    name: 'rss',
    title: 'RSS',
    isRecorded: page => Boolean(page.data.points.cells.state.rss || page.data.scans.length),
    isOfHeap: false,
    isRate: false,
    hasParts: true,
    amount: ({rss}) => rss ? {...nothing(), actual: rss} : null,
    sayScale: sayBytes,
    figure: ({rss}) => rss ? showExact(rss, sayBytes) : 'not read',
    detail: ({rss, rssBefore}, _, page) =>
        [rss > 0 && rssBefore > 0 && sayChange(rss - rssBefore), showPartsKey(page)],
}, {
    name: 'heap',
    title: 'Live heap',
    isRecorded: page => page.data.facts.heap,
    isOfHeap: true,
    isRate: false,
    amount: ({held, left, unmeasured}, page) => unmeasured ? null :
        {...held, actual: held.actual - (page.stacks.programs.size > 1 ? left : 0)},
    sayScale: sayBytes,
    figure(totals, _, page) {
        if (totals.unmeasured) return 'not measured yet';
        const isUnsure = hasEstimates(totals) || page.data.facts.incomplete;
        return isUnsure && !totals.held.blocks ? 'none seen' :
            showFigure(figureOf(totals.held, totals.held.actual, 'bytes'));
    },
    detail(totals, _, page) {
        const {held, heldBefore} = totals;
        const growth = held.actual - heldBefore.actual;
        const perEvent = totals.events ? ` (${sayChange(growth / totals.events)} an event)` : '';
        const left = page.stacks.programs.size > 1 && totals.left > 0 && make('p.left', {},
            `${hasEstimates(totals) ? '≈ ' : ''}${sayBytes(totals.left)} of it, left by ended ` +
            'processes, is not drawn');
        if (totals.windowed) return ['windows give no peak', left];
        return [
            !hasEstimates(totals) && !held.samples && !heldBefore.samples &&
                `${sayChange(growth)}${perEvent} · `,
            page.state.pid || page.stacks.programs.size < 2 ? 'peak ' : 'peak ≤ ',
            showFigure(figureOf(peakOf(totals), totals.peak, 'bytes')),
            left,
        ];
    },
}, {
    name: 'rate',
    title: 'Allocation rate',
    isRecorded: page => page.data.facts.heap,
    isOfHeap: true,
    isRate: true,
    amount: totals => hasLooked(totals) ? totals.allocated : null,
    sayScale: value => `${sayBytes(value)}/s`,
    figure(totals, seconds, page) {
        const {allocated} = totals;
        const isUnsure = hasEstimates(totals) || page.data.facts.incomplete;
        return isUnsure && !allocated.blocks ? 'none seen' :
            showFigure(figureOf(allocated, allocated.actual / seconds, 'bytes'), '/s');
    },
    detail: ({allocated, failed}, seconds) => [
        allocated.blocks > 0 &&
            `${sayCallRate(allocated, allocated.blocks / seconds)} calls/s`,
        failed > 0 && ` · ${sayNumber(failed)} failed`,
    ],
}, {
    name: 'cpu',
    title: 'CPU',
    isRecorded: page => page.data.facts.cpu,
    isOfHeap: false,
    isRate: true,
    amount: cpuOf,
    sayScale: sayPercent,
    figure(totals, seconds) {
        const {low, high} = boundsOf(cpuOf(totals));
        const value = totals.cpu / seconds, bounds = {low: low / seconds, high: high / seconds};
        const range = sayBounds(bounds, sayPercent);
        return !totals.cpuSamples ? 'no sample' :
            showFigure({value, text: `≈ ${sayPercent(value)}`, range, bounds, isVague: false});
    },
    detail: ({cpuSamples}) => [cpuSamples > 0 && `of one CPU · ${sayCount(cpuSamples, 'sample')}`],
}];

/**
 * Pools the points that are too short for a rate of their own. A window's counts stand for all the
 * time since the window before, so the points between the two are pooled with it.
 * @param {Lane} lane @param {Point[]} points @param {number} length of all the time
 * @param {Page} page
 */
export function pointsFor(lane, points, length, page) {
    if (!lane.isRate) return points;
    /** @type {Point[]} */
    const pools = [];
    /** @type {Point | null} */
    let pool = null;
    for (const {start, end, totals} of points.slice(1)) {
        if (!pool) pools.push(pool = {start, end, totals: noTotals()});
        pool.end = end;
        addFlows(page.data.points, pool.totals, totals);
        if (end - pool.start >= SLIVER * length && lane.amount(pool.totals, page)) pool = null;
    }
    // A sliver at the end joins the pool before it.
    if (pool && pools.length > 1 && lane.amount(pool.totals, page)) {
        pools.pop();
        pools[pools.length - 1].end = pool.end;
        addFlows(page.data.points, pools[pools.length - 1].totals, pool.totals);
    }
    return pools;
}

/** @typedef {{x: number, value: number, low: number, high: number, isVague: boolean}} Vertex */

/**
 * Runs of vertices, broken where nothing is known.
 * @param {Lane} lane @param {Point[]} points @param {(ns: number) => number} toFraction
 * @param {Page} page
 */
function tracesOf(lane, points, toFraction, page) {
    /** @type {Vertex[][]} */
    const traces = [[]];
    for (const {start, end, totals} of points) {
        const amount = lane.amount(totals, page);
        const trace = traces[traces.length - 1];
        const seconds = recordedSeconds(totals, {start, end});
        if (!amount || lane.isRate && !seconds) {
            traces.push([]);
            continue;
        }
        const scale = lane.isRate ? 1 / seconds : 1;
        // CPU time is always sampled, and a band would only blur its line.
        const {low, high} = boundsOf(lane.isOfHeap ? amount : {...amount, samples: 0});
        const vertex = {
            value: amount.actual * scale, low: low * scale, high: high * scale,
            // That no sample fell is no figure either.
            isVague: isVague(amount) || lane.isOfHeap && hasEstimates(totals) && !amount.blocks,
        };
        if (lane.isRate) trace.push({...vertex, x: toFraction(start)});
        trace.push({...vertex, x: toFraction(end)});
    }
    return traces.filter(trace => trace.length);
}

/**
 * @param {Lane} lane @param {Point[]} points @param {(ns: number) => number} toFraction
 * @param {Page} page
 */
export function drawLane(lane, points, toFraction, page) {
    const traces = tracesOf(lane, points, toFraction, page);
    const top = Math.max(lane.hasParts ? highestParts(page) : 0,
        ...traces.flat().map(({high}) => high));
    /** @param {Vertex[]} trace @param {(vertex: Vertex) => number} height */
    const through = (trace, height) => trace.map(vertex => `${(1000 * vertex.x).toFixed(2)} ` +
        (100 - Math.max(100 * height(vertex) / (top || 1), 0)).toFixed(1)).join('L');
    const paths = {area: '', line: ''};
    let band = '';
    for (const trace of traces) {
        const back = [...trace].reverse();
        paths.area += `M${through(trace, ({low}) => low)}L${through(back, () => 0)}Z`;
        if (trace.some(({low, high}) => low < high)) {
            band += `M${through(trace, ({high}) => high)}L${through(back, ({low}) => low)}Z`;
        }
        // Where only a range is known there is no line.
        trace.forEach((vertex, index) => {
            if (vertex.isVague) return;
            paths.line += (index && !trace[index - 1].isVague ? 'L' : 'M') +
                through([vertex], ({value}) => value);
        });
    }
    return [
        lane.hasParts && drawParts(page, toFraction, top),
        band && make('div.range', {}, drawing({band})),
        drawing(paths),
        top > 0 && make('span.scale', {}, lane.sayScale(top)),
    ];
}
