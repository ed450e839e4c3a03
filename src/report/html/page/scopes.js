// The totals of the scopes, and their worst calls.
import {button, make, note, segments, showExact} from './dom.js';
import {showTable} from './table.js';
import {sayBytes, sayChange, sayMoment, sayNumber, sayTime} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./data.js').CallFigures} CallFigures */
/** @typedef {import('./data.js').ScopeCall} ScopeCall */
/** @typedef {CallFigures & {scope: number, calls: number, worst: ScopeCall[]}} ScopeSum */
/** @template Item @typedef {import('./table.js').Column<Item>} Column */

const WORST_CALLS = 5;
const SCOPE_SUMS = /** @type {const} */ (['calls', 'allocations', 'frees', 'requested', 'added']);

/** @type {Column<CallFigures>[]} */
const CALL_COLUMNS = /** @type {const} */ ([
    ['requested', 'Requested', sayBytes, 'The sum of the sizes asked for'],
    ['added', 'Added', sayChange, 'Allocated minus freed'],
    ['peak', 'Peak', sayBytes, 'The most that the blocks of one call came to'],
    ['largest', 'Largest', sayBytes, 'The largest request'],
    ['allocations', 'Allocations', sayNumber, ''],
    ['frees', 'Frees', sayNumber, ''],
]).map(([field, title, say, tip], index) => ({
    title,
    tip,
    isMinor: index > 2,
    key: item => item[field],
    show: item => showExact(item[field], say),
}));

/** @param {Page} page */
function sumScopes(page) {
    /** @type {Map<number, ScopeSum>} */
    const sums = new Map();
    for (const step of page.scopeSteps()) {
        const sum = sums.get(step.scope);
        if (!sum) {
            sums.set(step.scope, {...step, worst: [...step.worst]});
            continue;
        }
        for (const field of SCOPE_SUMS) sum[field] += step[field];
        sum.peak = Math.max(sum.peak, step.peak);
        sum.largest = Math.max(sum.largest, step.largest);
        sum.worst.push(...step.worst);
    }
    return [...sums.values()].sort((one, other) => other.requested - one.requested);
}

/**
 * The worst by each of three figures.
 * @param {ScopeCall[]} candidates
 */
function worstOf(candidates) {
    const calls = [...new Map(candidates.map(call =>
        [`${call.pid} ${call.number} ${call.end_ns}`, call])).values()];
    return [...new Set(/** @type {const} */ (['peak', 'added', 'requested']).flatMap(field =>
        calls.sort((one, other) => other[field] - one[field] || one.end_ns - other.end_ns)
            .slice(0, WORST_CALLS)))];
}

/** @param {Page} page @param {ScopeSum} sum @param {string} title */
function showScope(page, {scope, worst}, title) {
    /** @type {Column<ScopeCall>[]} */
    const columns = [{
        title: 'Call',
        isText: true,
        key: call => call.number,
        show: call => make('span', {}, `#${sayNumber(call.number)}`,
            make('span.tag', {}, `thread ${call.thread}`),
            page.showsProcesses() && make('span.tag', {}, `pid ${call.pid}`),
            !call.returned && make('span.tag', {}, 'did not return')),
    },
    {title: 'At', ascends: true, key: call => call.start_ns,
        show: call => sayMoment(call.start_ns, 3)},
    {title: 'Took', isMinor: true, key: call => call.end_ns - call.start_ns,
        show: call => sayTime(call.end_ns - call.start_ns)},
    ...CALL_COLUMNS];
    /** @type {[string, string, string][]} */
    const reports = page.data.scopeViews.map(view => [view.name, view.name, view.title]);
    return make('div.scope', {},
        make('div.tools', {}, make('h3.name', {}, title), note('Stack reports:'),
            segments('Report', reports, '', view => page.showView(view, {scope, tab: 'stacks'}))),
        note(`The ${WORST_CALLS} worst calls by each of peak, added and requested bytes.`),
        showTable('Worst calls', columns, worstOf(worst), 'Peak'));
}

/** @param {Page} page */
export function showScopes(page) {
    const titles = new Map(page.data.scopes.map(({id, title}) => [id, title]));
    const sums = sumScopes(page);
    const chosen = sums.find(({scope}) => scope === page.state.scope) || sums[0];
    /** @param {ScopeSum} sum */
    const titleOf = ({scope}) => titles.get(scope) || '';
    /** @type {Column<ScopeSum>[]} */
    const columns = [{
        title: 'Scope',
        isText: true,
        key: titleOf,
        show: sum => button(titleOf(sum), () => page.update({scope: sum.scope}), {
            class: 'name link',
            'data-key': `scope ${sum.scope}`,
            'aria-current': String(sum === chosen),
        }),
    }, {title: 'Calls', key: sum => sum.calls, show: sum => showExact(sum.calls, sayNumber)},
    ...CALL_COLUMNS];
    const ended = page.data.facts.mayLackScopes ? 'was seen to end' : 'ended';
    return !chosen ? note(`No call of a scope ${ended} in this time.`) : make('div', {},
        note('Calls that ended in the selected time. An inner scope is left out of the outer one.'),
        showTable('Scopes', columns, sums, 'Requested'), showScope(page, chosen, titleOf(chosen)));
}
