// Compares the live heap at any two snapshots, stack by stack.
import {lowerBound} from './data.js';
import {button, make, note, picker, showFigure} from './dom.js';
import {foldedStack, ownersOf} from './lists.js';
import {figureOf, nothing} from './quantity.js';
import {showTable} from './table.js';
import {sayChange, sayMoment, sayRoughBytes} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./data.js').Mark} Mark */
/** @typedef {{amount: import('./quantity.js').Quantity, guesses: number}} Side */
/** @typedef {{row: number, before: Side, after: Side}} Change */

/** Few enough to leave the table of marks in sight. */
const FIRST_CHANGES = 10;

/**
 * The step that holds a snapshot, and whether it ends there.
 * @param {Page} page @param {Mark} mark
 */
export function stepOf({data: {steps}}, {epoch}) {
    const step = lowerBound(steps.lastEpoch, epoch);
    return {step, isExact: steps.lastEpoch[step] === epoch};
}

/** @param {{before: Side, after: Side}} change */
function bytesOf({before, after}) {
    return after.amount.actual - before.amount.actual;
}

/** @param {{before: Side, after: Side}} change */
function showChange(change) {
    const value = bytesOf(change);
    const isEstimate =
        [change.before, change.after].some(({amount, guesses}) => amount.samples || guesses);
    const text = isEstimate ? `≈ ${value > 0 ? '+' : ''}${sayRoughBytes(value)}` : sayChange(value);
    return showFigure({value, text, range: '', bounds: null, isVague: false});
}

/** @param {Side} side */
function showSide({amount, guesses}) {
    return showFigure(figureOf(amount, amount.actual, 'bytes', guesses > 0));
}

/** @param {Page} page @param {Mark} base @param {Mark} other */
function showChanges(page, base, other) {
    const [before, after] = [base, other].map(mark => page.profileOf(
        {first: 1, last: stepOf(page, mark).step, view: 'live', weight: 'actual', scope: 0}));
    // Where blocks are sampled, a stack that has none may only have gone unseen.
    /** @param {Mark} mark @param {Side['amount']} [amount] @param {boolean} [isGuess] */
    const side = (mark, amount = nothing(), isGuess = false) =>
        ({amount, guesses: Number(isGuess || !amount.blocks && !!mark.estimate)});
    const sumBefore = side(base, before.total, before.isGuess);
    const sumAfter = side(other, after.total, after.isGuess);
    /** @type {Map<number, Change>} */
    const changes = new Map(before.entries.map(entry =>
        [entry.row, {row: entry.row, before: entry, after: side(other)}]));
    for (const entry of after.entries) {
        const {row} = entry, known = changes.get(row);
        changes.set(row, {row, before: known ? known.before : side(base), after: entry});
    }
    const changed = [...changes.values()].filter(bytesOf);
    /** @type {import('./table.js').Column<Change>[]} */
    const columns = [
        {title: 'Stack', isText: true, key: ({row}) => page.stacks.leafOf(row),
            show: ({row}) => foldedStack(page, row, 0, ownersOf(page, row))},
        {title: `At #${base.snapshot}`, key: change => change.before.amount.actual,
            show: change => showSide(change.before)},
        {title: `At #${other.snapshot}`, key: change => change.after.amount.actual,
            show: change => showSide(change.after)},
        {title: 'Change', key: bytesOf, show: showChange},
    ];
    return [
        make('p', {id: 'change'}, make('b', {}, 'Live heap: '),
            showChange({before: sumBefore, after: sumAfter}), ', from ', showSide(sumBefore),
            ' to ', showSide(sumAfter)),
        ![base, other].every(mark => stepOf(page, mark).isExact) &&
            note('The snapshots are rounded up to the steps of this page. memtrace diff compares ' +
                'them exactly.'),
        changed.length ? showTable(page, 'Changes', columns, changed, 'Change', FIRST_CHANGES) :
            note('No stack changed.'),
    ];
}

/** @param {Page} page */
export function showComparison(page) {
    const {data, state} = page;
    const snapshots = data.marks.filter(mark => mark.snapshot);
    if (snapshots.length < 2) return null;
    const base = snapshots.find(mark => mark.snapshot === state.base) || snapshots[0];
    const other =
        snapshots.find(mark => mark.snapshot === state.other) || snapshots[snapshots.length - 1];
    /** @type {[number, string][]} */
    const options = snapshots.map(({snapshot, time, label}) =>
        [snapshot, `#${snapshot} at ${sayMoment(time)} ${label}`]);
    const [early, late] = base.epoch <= other.epoch ? [base, other] : [other, base];
    const hasLive = !data.selection.scope && !data.selection.older &&
        data.views.some(({name}) => name === 'live');
    return make('div.comparison', {},
        make('div.tools', {}, make('h3', {}, 'Compare'),
            picker('From snapshot', options, base.snapshot, chosen => page.update({base: chosen})),
            'with',
            picker('To snapshot', options, other.snapshot, chosen => page.update({other: chosen})),
            button('Select the time between', () => page.update({
                first: lowerBound(data.steps.lastEpoch, early.epoch + 1),
                last: stepOf(page, late).step,
            }), {'data-key': 'between', disabled: early.epoch === late.epoch})),
        ...hasLive ? showChanges(page, base, other) : []);
}
