// Blocks and bytes with how well they are known. The arithmetic is that of model/quantity.c.
import {
    sayBounds, sayBytes, sayNumber, sayRoughBytes, sayRoughNumber, sayRoughTime, sayTime,
} from './words.js';

/** @typedef {import('./words.js').Bounds} Bounds */
/** @typedef {'actual' | 'requested' | 'count'} Weight */
/**
 * @typedef {object} Quantity
 * @property {number} blocks
 * @property {number} requested
 * @property {number} actual
 * @property {number} samples 0 for an exact figure
 * @property {number} below
 * @property {number} above
 * @property {number} variance
 * @property {number} ceiling
 */
/**
 * @typedef {object} Figure
 * @property {number} value
 * @property {string} text the range alone, where no single figure can be trusted
 * @property {string} range or ''
 * @property {Bounds | null} bounds
 * @property {boolean} isVague
 */

const WIDEST_USEFUL_RANGE = 4;
const SMALLEST_PAGE = 4096;

export const UNITS = {
    bytes: {exact: sayBytes, rough: sayRoughBytes},
    number: {exact: sayNumber, rough: sayRoughNumber},
    time: {exact: sayTime, rough: sayRoughTime},
};

/** @returns {Quantity} */
export function nothing() {
    return {
        blocks: 0, requested: 0, actual: 0, samples: 0, below: 0, above: 0, variance: 0, ceiling: 0,
    };
}

/** @param {Quantity} sum @param {Quantity} term @param {number} [factor] */
export function addQuantity(sum, term, factor = 1) {
    sum.blocks += factor * term.blocks;
    sum.requested += factor * term.requested;
    sum.actual += factor * term.actual;
    sum.samples += factor * term.samples;
    sum.below += factor * term.below;
    sum.above += factor * term.above;
    sum.variance += factor * term.variance;
    return sum;
}

/** @param {Quantity} quantity @param {Weight} weight */
export function weigh(quantity, weight) {
    return weight === 'count' ? quantity.blocks : quantity[weight];
}

/**
 * Blocks of a page or more may never have been touched, so only the address space bounds them.
 * @param {Quantity} live @param {number} resident @param {number} data
 */
export function ceilingOf({actual, blocks}, resident, data) {
    return actual < SMALLEST_PAGE * blocks ? resident : Math.max(resident, data);
}

/**
 * What sampling knows at worst of a heap.
 * @param {number} actual
 * @param {number} sampleBytes
 */
export function sampledHeap(actual, sampleBytes) {
    const samples = sampleBytes ? Math.floor(actual / sampleBytes) + 1 : 0;
    return {...nothing(), actual, samples, variance: actual * sampleBytes};
}

/** @param {number} count @param {number} value @param {number} samples */
export function sampledEvents(count, value, samples) {
    const variance = samples ? value * value / samples : 0;
    return {...nothing(), blocks: count, requested: value, actual: value, samples, variance};
}

/** @param {Quantity} quantity @returns {Bounds} */
function samplingError({samples, variance, actual}) {
    if (!samples || !(variance > 0)) return {low: 0, high: 0};
    const count = Math.max(Math.min(Math.abs(samples), actual * actual / variance), 1);
    const unit = Math.sqrt(variance / count);
    return {low: unit * (2 * Math.sqrt(count) - 1), high: unit * (2 * Math.sqrt(count + 1) + 2)};
}

/**
 * Holds the true actual bytes about 19 times in 20.
 * @param {Quantity} quantity
 */
export function boundsOf(quantity) {
    const {actual, below, above, ceiling} = quantity;
    const error = samplingError(quantity);
    if (!quantity.samples) return {low: actual, high: actual};
    if (actual <= 0) return {low: actual - error.high, high: actual + error.high};
    return {
        low: Math.max(actual - Math.max(below, 0), 0) * Math.max(1 - error.low / actual, 0),
        high: Math.min((actual + Math.max(above, 0)) * (1 + error.high / actual),
            ceiling > 0 ? Math.max(ceiling, actual) : Infinity),
    };
}

/** @param {Quantity} part @param {Quantity} whole @param {number} share @returns {Bounds} */
export function shareBounds(part, whole, share) {
    const rest = addQuantity({...whole}, part, -1);
    const total = Math.max(whole.actual, 1);
    const own = samplingError(part), others = samplingError(rest);
    if (!rest.samples && whole.samples > 0) others.high = 3 * whole.variance / total;
    return {
        low: Math.max(share - Math.hypot((1 - share) * own.low, share * others.high) / total, 0),
        high: Math.min(share + Math.hypot((1 - share) * own.high, share * others.low) / total, 1),
    };
}

/**
 * Whether no single figure should be shown.
 * @param {Quantity} quantity
 */
export function isVague({samples, actual, above, below}) {
    return samples !== 0 && actual > 0 && actual + above > WIDEST_USEFUL_RANGE * (actual - below);
}

/**
 * @param {Quantity} quantity
 * @param {number} value one of its figures, or a multiple of one
 * @param {keyof UNITS} unit
 * @param {boolean} [isGuess] it is an estimate even without samples
 * @returns {Figure}
 */
export function figureOf(quantity, value, unit, isGuess = false) {
    const {exact, rough} = UNITS[unit];
    if (!quantity.samples) {
        const text = isGuess ? `≈ ${rough(value)}` : exact(value);
        return {value, text, range: '', bounds: null, isVague: false};
    }
    const {low, high} = boundsOf(quantity);
    const factor = quantity.actual ? value / quantity.actual : 1;
    const bounds = quantity.actual || !value ? {low: low * factor, high: high * factor} :
        {low: value, high: value};
    const range = bounds.low < bounds.high ? sayBounds(bounds, rough) : '';
    return isVague(quantity) && range ? {value, text: range, range: '', bounds, isVague: true} :
        {value, text: `≈ ${rough(value)}`, range, bounds, isVague: false};
}
