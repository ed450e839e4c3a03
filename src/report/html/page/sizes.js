// The histogram of the sizes of allocations.
import {eachCell, valueAt} from './data.js';
import {make, meter, note, showFigure} from './dom.js';
import {UNITS, isVague} from './quantity.js';
import {showTable} from './table.js';
import {hasEstimates} from './totals.js';
import {sayBytes, sayShare} from './words.js';

/** @typedef {{index: number, sums: Record<string, number>}} SizeClass */

const LAST_SIZE_CLASS = 40;
const SIZE_COLUMNS = /** @type {const} */ ([
    ['requestedBlocks', 'Blocks by requested size', 'number'],
    ['requestedBytes', 'Requested bytes', 'bytes'],
    ['actualBlocks', 'Blocks by actual size', 'number'],
    ['actualBytes', 'Actual bytes', 'bytes'],
]);

/** @param {SizeClass} sizeClass */
function sizeTitle({index}) {
    /** @param {number} power */
    const size = power => sayBytes(2 ** power).replace(/\.0+ /, ' ');
    return index < LAST_SIZE_CLASS ? `≤ ${size(index)}` : `> ${size(index - 1)}`;
}

/** @param {import('./state.js').Page} page */
export function showSizes(page) {
    const {state} = page, {sizes} = page.data.steps.cells;
    const totals = page.totals();
    /** @type {SizeClass[]} */
    const byIndex = [];
    eachCell(sizes, state.first, state.last, (cell, pid) => {
        if (state.pid && pid !== state.pid) return;
        const index = sizes.detail[cell];
        const {sums} = byIndex[index] = byIndex[index] || {index, sums: {}};
        for (const [name] of SIZE_COLUMNS) {
            sums[name] = (sums[name] || 0) + valueAt(sizes, name, cell);
        }
    });
    const classes = byIndex.filter(Boolean);
    if (!classes.length) return note('No allocation was seen in this time.');

    const isEstimate = hasEstimates(totals), sharesOnly = isVague(totals.allocated);
    const columns = SIZE_COLUMNS.map(([name, title, unit]) => {
        const values = classes.map(({sums}) => sums[name]);
        const all = values.reduce((sum, value) => sum + value), most = Math.max(...values);
        /** @param {number} value */
        const say = value => !isEstimate ? UNITS[unit].exact(value) :
            `≈ ${sharesOnly ? sayShare(value / all) : UNITS[unit].rough(value)}`;
        return {
            title,
            key: (/** @type {SizeClass} */ {sums}) => sums[name],
            show: (/** @type {SizeClass} */ {sums: {[name]: value}}) => value > 0 &&
                make(`span.share.wide.${unit}`, {}, meter(value / most),
                    showFigure({value, text: say(value), range: '', bounds: null, isVague: false})),
        };
    });
    return make('div', {},
        note('All allocations in the selected time, by powers of two. ',
            sharesOnly ? 'Windows give only their shares.' :
                isEstimate && 'These are estimates, and rough for the rare sizes.'),
        showTable(page, 'Sizes', [
            {title: 'Size', ascends: true, key: ({index}) => index, show: sizeTitle}, ...columns,
        ], classes, 'Size'));
}
