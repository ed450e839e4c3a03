// The table of snapshots and marks.
import {showComparison, stepOf} from './compare.js';
import {lowerBound} from './data.js';
import {make, note, showExact, showFigure} from './dom.js';
import {foldedStack} from './lists.js';
import {figureOf} from './quantity.js';
import {processTitle} from './stacks.js';
import {showTable} from './table.js';
import {sayBytes, sayChange, sayCount, sayMoment, sayNumber} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @template Item @typedef {import('./table.js').Column<Item>} Column */
/** @typedef {import('./data.js').Mark} Mark */

/**
 * Selects the time up to a snapshot, and after another if there is one.
 * @param {Page} page @param {Mark} mark @param {Mark | undefined} since
 * @param {import('./dom.js').Child} label
 */
function snapshotButton(page, mark, since, label) {
    const {snapshot} = mark, last = stepOf(page, mark).step;
    const first = since ? lowerBound(page.data.steps.lastEpoch, since.epoch + 1) : page.state.first;
    const isExact = [mark, since || mark].every(one => stepOf(page, one).isExact);
    return make('button.link', {
        type: 'button',
        click: () => page.update({first, last}),
        'data-key': `snapshot ${snapshot} ${!since}`,
        title: (since ? `Select the time since #${since.snapshot}` : 'End the selection here') +
            (isExact ? '' : `, rounded outwards. --snapshot ${snapshot} cuts exactly.`),
    }, label);
}

/** @param {Page} page @param {Mark} mark */
function showMark(page, {kind, label, size, result, repeats, merged, row, pid}) {
    const process = page.showsProcesses() && page.stacks.programs.get(pid);
    const remarks = [
        size > 0 && sayBytes(size), result, repeats > 0 && sayCount(repeats + 1, 'time'),
        merged && 'merged: its figures are from later', process && processTitle(process),
    ];
    return make('div', {}, kind, label && ' ', label && make('span.name', {}, label),
        ...remarks.map(remark => remark && make('span.tag', {}, remark)),
        row >= 0 && foldedStack(page, row, 0, []));
}

/** @param {Page} page */
export function showMarks(page) {
    const {data: {marks, steps, omittedMarks}, state} = page;
    /** @type {Map<Mark, {since: Mark, bytes: number}>} */
    const changes = new Map();
    marks.filter(mark => mark.live).forEach((mark, index, snapshots) => {
        const before = snapshots[index - 1];
        if (before && before.live && mark.live && !before.estimate && !mark.estimate) {
            changes.set(mark, {since: before, bytes: mark.live.actual - before.live.actual});
        }
    });
    const chosen = marks.filter(({epoch, pid, snapshot}) =>
        epoch >= steps.firstEpoch[state.first] && epoch <= steps.lastEpoch[state.last] &&
        (snapshot || !state.pid || pid === state.pid));
    /** @type {(Column<Mark> | false)[]} */
    const columns = [
        {title: 'Time', ascends: true, key: mark => mark.time,
            show: mark => sayMoment(mark.time, 3)},
        {title: 'Snapshot', ascends: true, key: mark => mark.snapshot || Infinity,
            show: mark =>
                mark.snapshot > 0 && snapshotButton(page, mark, undefined, `#${mark.snapshot}`)},
        chosen.some(mark => mark.event) && {title: 'Event', ascends: true, key: mark => mark.event,
            show: mark => mark.event > 0 && sayNumber(mark.event)},
        {title: 'What', isText: true, key: mark => mark.kind, show: mark => showMark(page, mark)},
        {title: 'Live heap', tip: 'Of all processes', key: ({live}) => live ? live.actual : -1,
            show: ({live, estimate}) =>
                live && showFigure(figureOf(live, live.actual, 'bytes', estimate))},
        changes.size > 0 && {title: 'Change', tip: 'Since the snapshot before',
            key: mark => (changes.get(mark) || {bytes: 0}).bytes,
            show(mark) {
                const change = changes.get(mark);
                return change &&
                    snapshotButton(page, mark, change.since, showExact(change.bytes, sayChange));
            }},
    ];
    return make('div', {}, showComparison(page),
        omittedMarks > 0 && note(`${sayCount(omittedMarks, 'later mark')} did not fit here.`),
        chosen.length ? showTable(page, 'Marks', columns, chosen, 'Time') :
            note('None in this time.'));
}
