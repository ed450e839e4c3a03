// The totals of the scopes, and their worst calls.
import {button, make, note, segments, showExact} from './dom.js';
import {showTable} from './table.js';
import {sayBytes, sayChange, sayMean, sayMoment, sayNumber, sayTime} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./data.js').CallFigures} CallFigures */
/** @typedef {import('./data.js').ScopeCall} ScopeCall */
/** @typedef {CallFigures & {scope: number, calls: number, worst: ScopeCall[]}} ScopeSum */
/** @template Item @typedef {import('./table.js').Column<Item>} Column */

const WORST_CALLS = 5;
const SCOPE_SUMS = /** @type {const} */ (['calls', 'allocations', 'frees', 'requested', 'added']);

/** The figures that add up over calls, and those of which only the most is known. */
const SUMMED = /** @type {const} */ ([
    ['requested', sayBytes, 'The sum of the sizes asked for'],
    ['added', sayChange, 'Allocated minus freed'],
    ['allocations', sayNumber, ''],
    ['frees', sayNumber, ''],
]);
const HIGHEST = /** @type {const} */ ([
    ['peak', sayBytes, 'The most that the blocks of one call came to'],
    ['largest', sayBytes, 'The largest request'],
]);

/**
 * @param {typeof SUMMED | typeof HIGHEST} figures @param {(field: string) => string} titleOf
 * @returns {Column<CallFigures>[]}
 */
function figureColumns(figures, titleOf) {
    return [...figures].map(([field, say, tip], index) => ({
        title: titleOf(field),
        tip,
        startsGroup: !index,
        key: item => item[field],
        show: item => showExact(item[field], say),
    }));
}

/** @type {Column<ScopeSum>[]} */
const MEAN_COLUMNS = SUMMED.map(([field, say], index) => ({
    title: `Mean ${field}`,
    tip: 'For one call',
    startsGroup: !index,
    key: sum => sum[field] / sum.calls,
    show: sum => showExact(sum[field] / sum.calls, say === sayNumber ? sayMean : say),
}));

/** @param {string} field */
function capitalized(field) {
    return field[0].toUpperCase() + field.slice(1);
}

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
    {title: 'Took', key: call => call.end_ns - call.start_ns,
        show: call => sayTime(call.end_ns - call.start_ns)},
    ...figureColumns(SUMMED, capitalized), ...figureColumns(HIGHEST, capitalized)];
    /** @type {[string, string, string][]} */
    const reports = page.data.scopeViews.map(view => [view.name, view.name, view.title]);
    return make('div.scope', {},
        make('div.tools', {}, make('h3.name', {}, title), note('Stack reports:'),
            segments('Report', reports, '', view => page.open(view, {scope, tab: 'stacks'}))),
        note(`The ${WORST_CALLS} worst calls by each of peak, added and requested bytes.`),
        showTable(page, 'Worst calls', columns, worstOf(worst), 'Peak'));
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
    ...MEAN_COLUMNS,
    ...figureColumns(HIGHEST, field => field === 'peak' ? 'Max peak' : 'Max request'),
    ...figureColumns(SUMMED, field => `Total ${field}`)];
    const ended = page.data.facts.mayLackScopes ? 'was seen to end' : 'ended';
    return !chosen ? note(`No call of a scope ${ended} in this time.`) : make('div', {},
        note('Calls that ended in the selected time. A mean or a max is of one call, and a total ' +
            'of them all. An inner scope is left out of the outer one.'),
        showTable(page, 'Scopes', columns, sums, 'Total requested'),
        showScope(page, chosen, titleOf(chosen)));
}
