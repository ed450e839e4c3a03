// Numbers as people read them, rounded as the text report rounds them.

/** @typedef {(value: number) => number} Rounding */
/** @typedef {{low: number, high: number}} Bounds */

const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const GROUPED = new Intl.NumberFormat('en-US');

/** @param {number} bytes @returns {[number, string]} */
function inUnit(bytes) {
    let unit = 0;
    for (; Math.abs(bytes) >= 1023.5 && unit + 1 < BYTE_UNITS.length; unit++) bytes /= 1024;
    return [bytes, BYTE_UNITS[unit]];
}

/** @param {number} value */
function threeDigits(value) {
    return value.toFixed(Number(Math.abs(value) < 99.95) + Number(Math.abs(value) < 9.995));
}

/** @param {number} value @param {Rounding} rounding */
function twoDigits(value, rounding) {
    const step = Math.abs(value) < 10 ? 0.1 : 10 ** (Math.floor(Math.log10(Math.abs(value))) - 1);
    return rounding(value / step) * step + 0;
}

/** @param {number} bytes */
export function sayBytes(bytes) {
    const [value, unit] = inUnit(bytes);
    return `${unit === 'B' ? value.toFixed(0) : threeDigits(value)} ${unit}`;
}

/** @param {number} bytes */
export function sayChange(bytes) {
    return (bytes > 0 ? '+' : '') + sayBytes(bytes);
}

/** @param {number} number */
export function sayNumber(number) {
    return GROUPED.format(Math.round(number) + 0);
}

/**
 * A mean of whole numbers, which is never 0 for more than none.
 * @param {number} mean
 */
export function sayMean(mean) {
    return mean < 100 ? String(Number(mean.toPrecision(mean < 1 ? 2 : 3))) : sayNumber(mean);
}

/** @param {number} number @param {string} noun */
export function sayCount(number, noun) {
    return `${sayNumber(number)} ${noun}${number === 1 ? '' : noun.endsWith('s') ? 'es' : 's'}`;
}

/**
 * A time since the recording's start.
 * @param {number} ns
 * @param {number} [decimals]
 */
export function sayMoment(ns, decimals = ns < 1e10 ? 2 : ns < 6e10 ? 1 : 0) {
    const rounded = Number((ns / 1e9).toFixed(decimals));
    const minutes = Math.floor(rounded / 60);
    const seconds = (rounded % 60).toFixed(decimals);
    const padded = seconds.padStart(decimals ? decimals + 3 : 2, '0');
    if (!minutes) return `${seconds}s`;
    if (minutes < 60) return `${minutes}m${padded}s`;
    return `${Math.floor(minutes / 60)}h${String(minutes % 60).padStart(2, '0')}m${padded}s`;
}

/**
 * With enough decimals to tell the ends apart.
 * @param {number} start
 * @param {number} end
 */
export function saySpan(start, end) {
    const decimals = Math.min(Math.max(Math.ceil(10.5 - Math.log10(end - start)), 0), 6);
    return `${sayMoment(start, decimals)} to ${sayMoment(end, decimals)}`;
}

/** @param {number} ns */
export function sayTime(ns) {
    if (!ns) return '0 s';
    if (ns < 999.5e3) return `${threeDigits(ns / 1e3)} µs`;
    return ns < 999.5e6 ? `${threeDigits(ns / 1e6)} ms` : `${threeDigits(ns / 1e9)} s`;
}

/**
 * Never 100% for less than all, nor 0% for more than none.
 * @param {number} share
 */
export function sayShare(share) {
    if (share >= 1 || !(share > 0)) return share > 0 ? '100%' : '0%';
    if (share < 0.001) return '<0.1%';
    return share > 0.999 ? '>99.9%' : `${(100 * share).toFixed(1)}%`;
}

/** @param {number} bytes @param {Rounding} [rounding] */
export function sayRoughBytes(bytes, rounding = Math.round) {
    const [scaled, unit] = inUnit(bytes);
    const value = twoDigits(unit === 'B' ? rounding(scaled) : scaled, rounding);
    return `${value.toFixed(Number(unit !== 'B' && Math.abs(value) < 9.95))} ${unit}`;
}

/** @param {number} number @param {Rounding} [rounding] */
export function sayRoughNumber(number, rounding = Math.round) {
    return sayNumber(twoDigits(rounding(number), rounding));
}

/** @param {number} ns @param {Rounding} [rounding] */
export function sayRoughTime(ns, rounding = Math.round) {
    return sayTime(twoDigits(ns, rounding)).replace(/(\.\d*?)0+ /, '$1 ').replace('. ', ' ');
}

/** @param {number} seconds */
export function sayRoughSeconds(seconds) {
    const value = seconds / (seconds < 120 ? 1 : seconds < 7200 ? 60 : 3600);
    return value.toFixed(Number(value < 9.95)) + (seconds < 120 ? 's' : seconds < 7200 ? 'm' : 'h');
}

/**
 * Rounds outwards, and names a unit that both ends share once.
 * @param {Bounds} bounds @param {(value: number, rounding?: Rounding) => string} say
 */
export function sayBounds(bounds, say) {
    const low = say(bounds.low, Math.floor), high = say(bounds.high, Math.ceil);
    const [figure, unit] = low.split(' ');
    return `${unit === high.split(' ')[1] || !bounds.low ? figure : low} to ${high}`;
}
