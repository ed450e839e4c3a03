// The lower half of the page: its tabs, and the choice of view, weight and scope.
import {button, byId, make, note, picker, refill, segments, showFigure} from './dom.js';
import {showFilter} from './filter.js';
import {Flame} from './flame.js';
import {showFunctions, showProcesses, showStacks, weightTitle} from './lists.js';
import {showMarks} from './marks.js';
import {addQuantity, isVague, nothing} from './quantity.js';
import {lastScans, sayScanTimes} from './scans.js';
import {showScopes} from './scopes.js';
import {showSizes} from './sizes.js';
import {PROFILE_FIELDS} from './state.js';
import {fitTables} from './table.js';
import {hasEstimates} from './totals.js';
import {sayCount} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {{name: string, title: string, show: () => HTMLElement, hasProfile?: boolean}} Tab */

/** @param {Page} page @param {Flame} flame @returns {Tab[]} */
function tabsOf(page, flame) {
    const {data} = page;
    /** @type {(Tab | false)[]} */
    const tabs = [
        {name: 'flame', title: 'Flame graph', hasProfile: true, show: () => flame.draw()},
        {name: 'functions', title: data.facts.onlyScans ? 'Names' : 'Functions', hasProfile: true,
            show: () => showFunctions(page)},
        {name: 'stacks', title: 'Stacks', hasProfile: true, show: () => showStacks(page)},
        data.steps.cells.sizes.row.length > 0 &&
            {name: 'sizes', title: 'Sizes', show: () => showSizes(page)},
        data.scopes.length > 0 && {name: 'scopes', title: 'Scopes', show: () => showScopes(page)},
        data.marks.length > 0 &&
            {name: 'marks', title: 'Snapshots and marks', show: () => showMarks(page)},
        page.stacks.programs.size > 1 &&
            {name: 'processes', title: 'Processes', show: () => showProcesses(page)},
    ];
    return /** @type {Tab[]} */ (tabs.filter(Boolean));
}

/** @param {Page} page @param {Tab[]} tabs @param {Tab} chosen */
function drawTabs(page, tabs, chosen) {
    /** @param {Tab} tab */
    const choose = tab => page.update({tab: tab.name});
    refill(byId('tabs'), tabs.map((tab, index) => button(tab.title, () => choose(tab), {
        role: 'tab',
        'aria-selected': String(tab === chosen),
        'data-key': `tab:${tab.name}`,
        tabindex: tab === chosen ? 0 : -1,
        keydown(event) {
            const move = Number(event.key === 'ArrowRight') - Number(event.key === 'ArrowLeft');
            const next = (index + move + tabs.length) % tabs.length;
            if (!move || event.altKey) return;
            choose(tabs[next]);
            /** @type {HTMLElement} */ (byId('tabs').children[next]).focus();
        },
    })));
}

/** @param {Page} page */
function drawChoices(page) {
    const {state, data} = page;
    /** @type {[number, string][]} */
    const scopes = data.scopes.map(({id, title}) => [id, `Scope ${title}`]);
    const all = data.selection.scope ? `All of ${data.selection.scope}` : 'All stacks';
    scopes.sort((one, other) => one[1].localeCompare(other[1], undefined, {numeric: true}));
    refill(byId('choices'), [
        segments('View', page.views().map(view => [view.name, view.name, view.title]), state.view,
            view => page.showView(view)),
        page.weights().length > 1 && segments('Weight',
            page.weights().map(weight => [weight, weightTitle(page, weight)]), state.weight,
            weight => page.update({weight})),
        data.scopeViews.length > 0 && scopes.length > Number(!!data.selection.scope) && picker(
            'Scope', [[0, all], ...scopes], state.scope, scope => page.update({scope})),
    ]);
}

/**
 * What a reader has to know to take the profile rightly.
 * @param {Page} page
 */
function profileNotes(page) {
    const {state, data} = page, profile = page.profile();
    const {start, end} = page.span();
    const isHeld = state.view === 'live' && !page.isScoped() || state.view === 'mmap';
    const later = profile.entries.reduce((sum, {freedLater}) =>
        freedLater ? addQuantity(sum, freedLater) : sum, nothing());
    return [
        profile.ignoresTime && make('p.alert', {},
            make('b', {}, 'The selected time does not apply here. '), 'This is of all the page\'s ',
            'time. For the selection, run ', make('code', {}, 'memtrace report RECORDING ' +
                `--view ${state.view} --from ${(start / 1e9).toFixed(3)}s ` +
                `--to ${(end / 1e9).toFixed(3)}s` +
                (data.selection.older ? ` --older ${data.selection.older / 1e9}s` : ''))),
        isHeld && state.first > 1 && !profile.ignoresTime &&
            note('Only what was allocated within the selected time, and not freed by its end.'),
        profile.isGuess && !profile.total.samples && !hasEstimates(page.totals()) &&
            note('≈ marks an estimate: the selection cuts through old blocks that were counted ' +
                'together.'),
        isVague(profile.total) && note('Windows slow what they measure, so sizes are known only ' +
            'as ranges. Rely on the shares.'),
        state.view === 'peak' && !page.isScoped() && page.showsProcesses() &&
            note('Each process is shown at its own peak; they need not have coincided.'),
        later.blocks > 0 && note('Freed later: ', showFigure(page.figure(later, false))),
        profile.suppressedStacks > 0 && note('Suppressed: ',
            showFigure(page.figure(profile.suppressed, false)),
            ` from ${sayCount(profile.suppressedStacks, 'stack')}.`),
    ];
}

/**
 * Where a view of a scan is from, or why it is not known.
 * @param {Page} page
 */
function scanNotes(page) {
    const scans = lastScans(page, page.view().scanDepth);
    const shallow = lastScans(page, 0).length - scans.length;
    return [
        scans.length > 0 && !page.data.facts.onlyScans && note(`Scanned ${sayScanTimes(scans)}.`),
        scans.some(({views}) => (views[page.state.view] || {}).hasInferred) &&
            note('A stack under [inferred] is that of traced blocks with the same size, shape ' +
                'and holder.'),
        scans.some(({isPartial}) => isPartial) && note('The scan is partial: see Memory, above.'),
        shallow > 0 && note(`The scan of ${sayCount(shallow, 'process')} did not get far enough ` +
            'for this view: see Memory, above.'),
        !scans.length && !shallow && note('The page has no scan of the selected time and process.'),
    ];
}

/** @param {Page} page */
function drawCaption(page) {
    const profile = page.profile(), view = page.view(), shared = page.sharedCalls();
    const {total, entries, isGuess} = profile;
    const {weight} = page.state;
    const count = page.figure(total, isGuess, 'count').text;
    const sum = entries.length ? [
        showFigure(page.figure(total, isGuess, weight === 'count' ? 'actual' : weight)),
        weight === 'requested' && ' requested',
        view.name !== 'wall' && make('span', {}, ' in ', make('span.figure', {}, count),
            ` ${view.noun}${total.blocks === 1 ? '' : 's'}`),
        `, from ${sayCount(entries.length, view.name === 'holders' ? 'path' : 'stack')}`,
    ] : [profile.isUnknown ? 'not known' :
        hasEstimates(page.totals()) || !view.isHeap || page.hasNotice('lost') ?
            'nothing that was seen' : 'nothing'];
    refill(byId('caption'), [
        make('p', {}, make('b', {}, `${view.title}: `),
            make('span', {id: 'total', 'data-stacks': entries.length}, ...sum)),
        profile.isUnknown && !view.scanDepth && note('The heap was traced in windows during this ' +
            'time. Select a time without them, or record with --heap exact.'),
        ...view.scanDepth ? scanNotes(page) : [],
        ...profileNotes(page),
        shared.length > 0 && make('details', {id: 'shared'},
            make('summary', {}, `${sayCount(shared.length, 'caller')} that all these stacks share`),
            page.stacks.showCalls(shared)),
    ]);
}

/**
 * Gives the names of the tabs, and a way to scroll to the zoomed frame.
 * @param {Page} page
 */
export function mountExplorer(page) {
    const flame = new Flame(page), tabs = tabsOf(page, flame);
    const search = /** @type {HTMLInputElement} */ (byId('search'));
    search.addEventListener('input', () => page.update({search: search.value}, 'typing'));
    page.watch(/** @type {(keyof Page['state'])[]} */ (Object.keys(page.state)), () => {
        const tab = tabs.find(({name}) => name === page.state.tab) || tabs[0];
        const panel = byId('panel');
        if (search.value !== page.state.search) search.value = page.state.search;
        byId('controls').hidden = byId('heading').hidden = !tab.hasProfile;
        byId('tools').hidden = tab.name !== 'flame' || !page.profile().entries.length;
        drawTabs(page, tabs, tab);
        if (tab.hasProfile) {
            drawChoices(page);
            // A zoom or a search leaves the caption as it is, open or closed.
            page.memo('caption', PROFILE_FIELDS, () => drawCaption(page));
        }
        refill(byId('filter'), [tab.hasProfile && showFilter(page)]);
        const content = !tab.hasProfile || page.profile().entries.length ? tab.show() : null;
        if (content !== panel.firstChild) refill(panel, [content]);
        fitTables(panel);
    });
    return {
        tabs: tabs.map(({name}) => name),
        reveal() {
            byId('explorer').scrollIntoView();
            flame.reveal();
        },
    };
}
