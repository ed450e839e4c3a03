// The parts of RSS and swap over time, which the timeline draws beneath the line of RSS.
import {lowerBound} from './data.js';
import {drawing, make, showExact} from './dom.js';
import {partsOf, totalOf} from './scans.js';
import {sayBytes, sayMoment} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {{time: number, parts: (number | null)[]}} Point */

/** The last scan is drawn this wide, of 1000, so that a single one can be seen too. */
const LAST_WIDTH = 6;

/**
 * The parts of the selected processes at each scan. A process counts while it is traced.
 * @param {Page} page @returns {Point[]}
 */
function sumOverTime(page) {
    const {pid} = page.state;
    const scans = page.data.partsHistory.filter(scan => !pid || scan.pid === pid)
        .sort((one, other) => one.time - other.time);
    const {bucket, row} = page.data.steps.cells.state;
    /** @type {Map<number, number>} */
    const lastStepOf = new Map(row.map((own, index) => [own, bucket[index]]));
    /** @type {Map<number, import('./data.js').ScanParts>} */
    const current = new Map();
    return scans.flatMap(scan => {
        const before = current.get(scan.pid);
        // One that was cut short before its census would make the heap seem to vanish.
        if (!scan.depth && before && before.depth && before.process === scan.process) return [];
        for (const own of current.keys()) {
            if ((lastStepOf.get(own) || 0) < scan.step) current.delete(own);
        }
        current.set(scan.pid, scan);
        return [{time: scan.time, parts: partsOf(page, [...current.values()])}];
    });
}

/** @param {Page} page */
function courseOf(page) {
    return page.memo('parts', ['pid'], () => sumOverTime(page));
}

/** @param {Page} page */
export function highestParts(page) {
    return courseOf(page).reduce((most, {parts}) => Math.max(most, totalOf(parts)), 0);
}

/**
 * The parts, stacked, with straight lines from scan to scan.
 * @param {Page} page @param {(ns: number) => number} toFraction @param {number} top in bytes
 */
export function drawParts(page, toFraction, top) {
    // Of the scans that fall on one place, the last is drawn.
    const places = [...new Map(courseOf(page).map(({time, parts}) =>
        [Math.round(Math.min(1000 * toFraction(time), 1000 - LAST_WIDTH)), parts]))];
    if (!places.length || !top) return null;
    const [lastX, lastParts] = places[places.length - 1];
    places.push([lastX + LAST_WIDTH, lastParts]);
    /** @param {number} count of the parts that lie below */
    const edge = count => places.map(([x, parts]) =>
        `${x} ${(100 - 100 * totalOf(parts.slice(0, count)) / top).toFixed(1)}`);
    return make('div.scanned', {}, drawing(Object.fromEntries(page.data.parts.map(({name}, part) =>
        [name, `M${[...edge(part + 1), ...edge(part).reverse()].join('L')}Z`]))));
}

/**
 * The colours of the parts that are drawn.
 * @param {Page} page
 */
export function showPartsKey(page) {
    const course = courseOf(page);
    const items = page.data.parts.map(({name, words}, part) =>
        course.some(({parts}) => parts[part]) && make(`li.${name}`, {}, words));
    return course.length > 0 && make('ul.scanned', {}, ...items.reverse());
}

/**
 * The parts at the scan nearest to a time, in the order in which they are stacked.
 * @param {Page} page @param {number} ns
 */
export function showPartsNear(page, ns) {
    const course = courseOf(page);
    const next = lowerBound(course.map(({time}) => time), ns);
    const [near] = course.slice(Math.max(next - 1, 0), next + 1)
        .sort((one, other) => Math.abs(one.time - ns) - Math.abs(other.time - ns));
    return near && make('div.scanned', {}, make('b', {}, `Scan at ${sayMoment(near.time)}`),
        ...page.data.parts.map(({name, words}, part) => {
            const bytes = near.parts[part];
            return !!bytes &&
                make(`p.${name}`, {}, make('span', {}, words), showExact(bytes, sayBytes));
        }).reverse());
}
