// The tables of functions, stacks and processes.
import {button, make, meter, note, showFigure} from './dom.js';
import {pickedCalls, pickedEntries} from './filter.js';
import {addQuantity, figureOf, nothing, weigh} from './quantity.js';
import {shareOf, showShare} from './shares.js';
import {baseName, processTitle, siteOf} from './stacks.js';
import {growthOf, tagsOf} from './suspects.js';
import {showTable} from './table.js';
import {cpuOf, noTotals} from './totals.js';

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
    const {stacks, data} = page, picked = pickedCalls(page), matches = picked && picked.found;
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
        show: ({call}) => button(call.name,
            () => page.open(page.state.view, {tab: 'stacks', through: call.name}),
            {class: 'name link', title: 'Show its stacks'}),
    }, {
        title: 'File',
        isText: true,
        key: sum => baseName(fileOf(sum)),
        show: sum => make('span.site', {title: fileOf(sum)}, baseName(fileOf(sum))),
    },
    {...amountColumn(page, 'Self', sum => sum.own), tip: 'As the innermost call'},
    shareColumn(page, 'Self share', sum => sum.own),
    {...amountColumn(page, 'Total', sum => sum.total), tip: 'With all that it calls'},
    shareColumn(page, 'Total share', sum => sum.total)];
    return sums.length ? showTable(page, 'Functions', columns, sums, 'Self') :
        note('No function matches.');
}

/**
 * Its innermost calls on one line, which opens to them all.
 * @param {Page} page
 * @param {number} row
 * @param {number} skipped
 * @param {string[]} remarks
 */
export function foldedStack({stacks}, row, skipped, remarks) {
    const calls = Array.from(stacks.framesOf(row).subarray(skipped).slice(-6))
        .reverse().map(number => stacks.calls[number]);
    const details = make('details.folded', {
        toggle: () =>
            details.childElementCount < 2 && details.append(stacks.showStack(row, skipped)),
    }, make('summary', {},
        make('span.name', {}, stacks.leafOf(row)), ' ',
        make('span.site', {}, calls.length > 0 && siteOf(calls[0])),
        ...remarks.map(remark => make('span.tag', {}, remark)),
        make('span.callers', {}, calls.slice(1).map(call => `← ${call.name}`).join(' '))));
    return details;
}

/**
 * A stack's process and thread, where those are not plain.
 * @param {Page} page @param {number} row
 */
export function ownersOf(page, row) {
    const process = page.showsProcesses() && page.stacks.processOf(row);
    return [process ? processTitle(process) : '', page.stacks.threadOf(row)].filter(Boolean);
}

/** @param {Page} page */
export function showStacks(page) {
    const {stacks, state, data: {leaks}} = page;
    const entries = pickedEntries(page);
    const suspects = new Map((state.view === 'leaks' && leaks ? leaks.suspicions : [])
        .map(suspect => [suspect.row, suspect]));
    /** @param {Entry} entry */
    const remarksOn = ({row, offCpu, isDoubted}) => {
        const suspect = suspects.get(row);
        return [...ownersOf(page, row), offCpu ? 'off CPU' : '',
            ...suspect ? tagsOf(page, suspect) : [],
            isDoubted ? 'likely, not certain' : ''].filter(Boolean);
    };
    /** @type {(Column<Entry> | false)[]} */
    const columns = [{
        title: 'Stack',
        isText: true,
        key: ({row}) => stacks.leafOf(row),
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
    return !entries.length ? note('No stack matches.') : showTable(page, 'Stacks', columns,
        entries, suspects.size ? 'Growth' : weightTitle(page, state.weight));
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
            button(processTitle(process),
                () => page.open(page.state.view, {pid: process.pid, tab: 'flame'}),
                {class: 'link'}),
            facts.wholeMachine && process.cgroup &&
                make('span.tag', {}, process.container.slice(0, 12) || process.cgroup),
            make('span.callers', {title: process.command}, process.command)),
    },
    facts.heap && column('Live heap', ({totals}) => totals.held, 'bytes'),
    facts.heap && column('Allocated', ({totals}) => totals.allocated, 'bytes'),
    column('RSS', ({totals}) => ({...nothing(), actual: totals.rss}), 'bytes'),
    facts.cpu && column('CPU', ({totals}) => cpuOf(totals), 'time')];
    return showTable(page, 'Processes', columns, items,
        facts.heap ? 'Live heap' : facts.cpu ? 'CPU' : 'RSS');
}
