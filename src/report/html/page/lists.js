// The tables of functions, stacks, marks and processes.
import {lowerBound} from './data.js';
import {button, make, meter, note, showExact, showFigure} from './dom.js';
import {addQuantity, figureOf, nothing, shareBounds, weigh} from './quantity.js';
import {baseName, processTitle, siteOf} from './stacks.js';
import {growthOf} from './summary.js';
import {showTable} from './table.js';
import {cpuOf, noTotals} from './totals.js';
import {sayBytes, sayChange, sayCount, sayMoment, sayNumber, sayShare} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./quantity.js').Quantity} Quantity */
/** @typedef {import('./quantity.js').Weight} Weight */
/** @typedef {import('./profiles.js').Entry} Entry */
/** @template Item @typedef {import('./table.js').Column<Item>} Column */

/** @param {Page} page @param {Weight} weight */
export function weightTitle(page, weight) {
    const {isHeap, isTime, noun} = page.view();
    if (weight === 'count') return `${noun[0].toUpperCase()}${noun.slice(1)}s`;
    return weight === 'requested' ? 'Requested' : isHeap ? 'Actual' : isTime ? 'Time' : 'Bytes';
}

/** @param {Page} page @param {Quantity} amount */
function shareOf(page, amount) {
    const {weight} = page.state;
    return weigh(amount, weight) / weigh(page.profile().total, weight) || 0;
}

/**
 * Its share of the view.
 * @param {Page} page
 * @param {Quantity} amount
 * @param {boolean} isGuess
 */
export function showShare(page, amount, isGuess) {
    const {total} = page.profile(), share = shareOf(page, amount);
    if (amount === total || !total.samples && !isGuess) return make('span', {}, sayShare(share));
    const {low, high} = shareBounds(amount, total, share);
    const decimals = Number(high < 0.05), scale = decimals ? 1000 : 100;
    /** @param {number} value @param {(value: number) => number} rounding */
    const percent = (value, rounding) => (100 * rounding(value * scale) / scale).toFixed(decimals);
    return make('span.figure', {title: 'An estimate'}, `≈ ${percent(share, Math.round)}%`,
        amount.samples > 0 &&
            make('small', {}, ` (${percent(low, Math.floor)} to ${percent(high, Math.ceil)}%)`));
}

/**
 * @template {{guesses: number}} Item
 * @param {Page} page @param {string} title @param {(item: Item) => Quantity} amountOf
 * @param {Weight} [weight] @returns {Column<Item>}
 */
function amountColumn(page, title, amountOf, weight = page.state.weight) {
    return {
        title,
        key: item => weigh(amountOf(item), weight),
        show: item => showFigure(page.figure(amountOf(item), item.guesses > 0, weight)),
        isMinor: weight !== page.state.weight,
    };
}

/**
 * @template {{guesses: number}} Item
 * @param {Page} page @param {string} title @param {(item: Item) => Quantity} amountOf
 * @returns {Column<Item>}
 */
function shareColumn(page, title, amountOf) {
    return {
        title,
        key: item => weigh(amountOf(item), page.state.weight),
        show: item => make('span.share', {}, meter(shareOf(page, amountOf(item))),
            showShare(page, amountOf(item), page.profile().isGuess)),
        isMinor: true,
    };
}

/**
 * @typedef {{call: import('./stacks.js').Call, own: Quantity, total: Quantity, guesses: number,
 *     latest: Entry | null, isFound: boolean}} FunctionSum
 */

/**
 * A function counts once for a stack, however often it recurs.
 * @param {Page} page
 */
function sumFunctions(page) {
    const {stacks, data, state} = page;
    const matches = state.search ? stacks.matching(state.search) : null;
    /** @type {FunctionSum[]} */
    const byName = new Array(data.names.length), sums = [];
    for (const entry of page.profile().entries) {
        const frames = stacks.framesOf(entry.row);
        for (let i = 0; i < frames.length; i++) {
            const name = data.calls.name[frames[i]];
            if (!byName[name]) {
                sums.push(byName[name] = {
                    call: stacks.calls[frames[i]], own: nothing(), total: nothing(), guesses: 0,
                    latest: null, isFound: !matches,
                });
            }
            const sum = byName[name];
            if (sum.latest !== entry) addQuantity(sum.total, entry.amount);
            if (i + 1 === frames.length) addQuantity(sum.own, entry.amount);
            if (matches && matches[frames[i]]) sum.isFound = true;
            sum.latest = entry;
            sum.guesses += entry.guesses;
        }
    }
    return sums.filter(sum => sum.isFound);
}

/** @param {Page} page */
export function showFunctions(page) {
    const sums = sumFunctions(page);
    /** @param {FunctionSum} sum */
    const fileOf = ({call}) => call.file || call.module;
    /** @type {Column<FunctionSum>[]} */
    const columns = [{
        title: page.view().scanDepth ? 'Name' : 'Function',
        isText: true,
        key: ({call}) => call.name,
        show: ({call}) => button(call.name, () => page.update({
            tab: 'stacks', search: `^${call.name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`,
        }), {class: 'name link', title: 'Show its stacks'}),
    }, {
        title: 'File',
        isText: true,
        isMinor: true,
        key: sum => baseName(fileOf(sum)),
        show: sum => make('span.site', {title: fileOf(sum)}, baseName(fileOf(sum))),
    },
    {...amountColumn(page, 'Self', sum => sum.own), tip: 'As the innermost call'},
    shareColumn(page, 'Self share', sum => sum.own),
    {...amountColumn(page, 'Total', sum => sum.total), tip: 'With all that it calls'},
    shareColumn(page, 'Total share', sum => sum.total)];
    return sums.length ? showTable('Functions', columns, sums, 'Self') :
        note('No function matches.');
}

/**
 * Its innermost calls on one line, which opens to them all.
 * @param {Page} page
 * @param {number} row
 * @param {number} skipped
 * @param {string[]} remarks
 */
function foldedStack({stacks}, row, skipped, remarks) {
    const calls = Array.from(stacks.framesOf(row).subarray(skipped).slice(-6))
        .reverse().map(number => stacks.calls[number]);
    const details = make('details.folded', {
        toggle: () =>
            details.childElementCount < 2 && details.append(stacks.showStack(row, skipped)),
    }, make('summary', {},
        make('span.name', {}, calls.length ? calls[0].name : '[no common frame]'), ' ',
        make('span.site', {}, calls.length > 0 && siteOf(calls[0])),
        ...remarks.map(remark => make('span.tag', {}, remark)),
        make('span.callers', {}, calls.slice(1).map(call => `← ${call.name}`).join(' '))));
    return details;
}

/** @param {Page} page */
export function showStacks(page) {
    const {stacks, state, data: {leaks}} = page;
    const matches = state.search ? stacks.matching(state.search) : null;
    const entries = page.profile().entries.filter(({row}) =>
        !matches || stacks.framesOf(row).some(call => matches[call]));
    const suspects = new Map((state.view === 'leaks' && leaks ? leaks.suspicions : [])
        .map(suspect => [suspect.row, suspect]));
    /** @param {Entry} entry */
    const remarksOn = ({row, offCpu, isDoubted}) => {
        const process = page.showsProcesses() && stacks.processOf(row), suspect = suspects.get(row);
        return [process ? processTitle(process) : '', stacks.threadOf(row), offCpu ? 'off CPU' : '',
            suspect ? suspect.evidence : '',
            isDoubted ? 'likely, not certain' : ''].filter(Boolean);
    };
    /** @type {(Column<Entry> | false)[]} */
    const columns = [{
        title: 'Stack',
        isText: true,
        key: ({row}) => (stacks.calls[stacks.framesOf(row).slice(-1)[0]] || {name: ''}).name,
        show: entry => foldedStack(page, entry.row, page.sharedCalls().length, remarksOn(entry)),
    }, suspects.size > 0 && {
        title: 'Growth',
        key: ({row}) => (suspects.get(row) || {rate: 0}).rate,
        show({row}) {
            const suspect = suspects.get(row);
            return suspect && growthOf(suspect);
        },
    },
    ...page.weights().map(weight => amountColumn(page, weightTitle(page, weight),
        (/** @type {Entry} */ entry) => entry.amount, weight)),
    entries.some(entry => entry.freedLater) &&
        amountColumn(page, 'Freed later', entry => entry.freedLater || nothing()),
    shareColumn(page, 'Share', entry => entry.amount)];
    return !entries.length ? note('No stack matches.') : showTable('Stacks', columns, entries,
        suspects.size ? 'Growth' : weightTitle(page, state.weight));
}

/** @typedef {import('./data.js').Mark} Mark */

/**
 * Selects the time up to a snapshot, and after another if there is one.
 * @param {Page} page @param {Mark} mark @param {Mark | undefined} since
 * @param {import('./dom.js').Child} label
 */
function snapshotButton(page, {snapshot, epoch}, since, label) {
    const {lastEpoch} = page.data.steps;
    const last = lowerBound(lastEpoch, epoch);
    const first = since ? lowerBound(lastEpoch, since.epoch + 1) : page.state.first;
    const isExact = lastEpoch[last] === epoch && (!since || lastEpoch[first - 1] === since.epoch);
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
        changes.size > 0 && {title: 'Change', tip: 'Since the snapshot before', isMinor: true,
            key: mark => (changes.get(mark) || {bytes: 0}).bytes,
            show(mark) {
                const change = changes.get(mark);
                return change &&
                    snapshotButton(page, mark, change.since, showExact(change.bytes, sayChange));
            }},
    ];
    return make('div', {},
        omittedMarks > 0 && note(`${sayCount(omittedMarks, 'later mark')} did not fit here.`),
        chosen.length ? showTable('Marks', columns, chosen, 'Time') : note('None in this time.'));
}

/** @param {Page} page */
export function showProcesses(page) {
    const {facts} = page.data;
    const items = [...page.stacks.programs.values()].map(process =>
        ({process, totals: page.totalsByPid().get(process.pid) || noTotals()}));
    /** @typedef {typeof items[0]} Item */
    /**
     * @param {string} title
     * @param {(item: Item) => Quantity} amountOf
     * @param {'bytes' | 'time'} unit
     * @returns {Column<Item>}
     */
    const column = (title, amountOf, unit) => ({
        title,
        key: item => amountOf(item).actual,
        // Zero would also stand for what was not traced, read or sampled.
        show: item => amountOf(item).actual > 0 &&
            showFigure(figureOf(amountOf(item), amountOf(item).actual, unit)),
    });
    /** @type {(Column<Item> | false)[]} */
    const columns = [{
        title: 'Process',
        isText: true,
        key: ({process}) => process.name,
        show: ({process}) => make('div', {},
            button(processTitle(process), () => page.update({pid: process.pid, tab: 'flame'}),
                {class: 'link'}),
            facts.wholeMachine && process.cgroup &&
                make('span.tag', {}, process.container.slice(0, 12) || process.cgroup),
            make('span.callers', {title: process.command}, process.command)),
    },
    facts.heap && column('Live heap', ({totals}) => totals.held, 'bytes'),
    facts.heap && {...column('Allocated', ({totals}) => totals.allocated, 'bytes'), isMinor: true},
    column('RSS', ({totals}) => ({...nothing(), actual: totals.rss}), 'bytes'),
    facts.cpu && column('CPU', ({totals}) => cpuOf(totals), 'time')];
    return showTable('Processes', columns, items,
        facts.heap ? 'Live heap' : facts.cpu ? 'CPU' : 'RSS');
}
