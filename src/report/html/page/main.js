// Starts the page, and handles the keys that work anywhere in it.
import {unpack} from './data.js';
import {mountDiagnosis} from './diagnosis.js';
import {byId, fill} from './dom.js';
import {mountExplorer} from './explorer.js';
import {focusPanel, watchPlace} from './place.js';
import {mountMemory} from './scans.js';
import {Page} from './state.js';
import {mountSummary} from './summary.js';
import {mountSuspects} from './suspects.js';
import {fitTables} from './table.js';
import {Timeline} from './timeline.js';

function toggleTheme() {
    const {dataset} = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === 'dark' :
        matchMedia('(prefers-color-scheme: dark)').matches;
    dataset.theme = isDark ? 'light' : 'dark';
}

function showHelp() {
    const help = /** @type {HTMLDialogElement} */ (byId('help'));
    if (help.open) help.close();
    else help.showModal();
}

/** @template Item @param {Item[]} items @param {Item} item @param {number} move */
function neighbourOf(items, item, move) {
    return items[(items.indexOf(item) + move + items.length) % items.length];
}

/** @param {Page} page @param {string[]} tabs @returns {Record<string, () => void>} */
function shortcutsOf(page, tabs) {
    /** @param {number} move */
    const turnView = move => page.showView(neighbourOf(page.views(), page.view(), move).name);
    /** @param {string} id */
    const goTo = id => {
        if (!document.getElementById(id) || byId('controls').hidden) page.update({tab: 'flame'});
        (document.getElementById(id) || byId('search')).focus();
    };
    return {
        ...Object.fromEntries(tabs.map((tab, index) => [index + 1, () => page.update({tab})])),
        '/': () => goTo('search'),
        f: () => goTo('flame'),
        t: () => byId('from').focus(),
        a: () => page.update({first: 1, last: page.lastStep}),
        v: () => turnView(1),
        V: () => turnView(-1),
        w: () => page.update({weight: neighbourOf(page.weights(), page.state.weight, 1)}),
        i: () => page.update({inverted: !page.state.inverted}),
        l: () => page.update({lines: !page.state.lines}),
        d: toggleTheme,
        '?': showHelp,
    };
}

/** @param {Page} page @param {string[]} tabs */
function listenToKeys(page, tabs) {
    const shortcuts = shortcutsOf(page, tabs);
    document.addEventListener('keydown', event => {
        const {target, key} = event;
        if (event.altKey || event.ctrlKey || event.metaKey) return;
        if (byId('help').hasAttribute('open')) {
            if (key === '?') showHelp();
        } else if (key === 'Escape' && !event.defaultPrevented) {
            // A browser may empty the box by itself, and not say so.
            event.preventDefault();
            page.update({search: '', through: ''});
            if (target === byId('search')) focusPanel();
        } else if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
            if (key !== 'Enter' || target.id !== 'search' || event.isComposing) return;
            // Otherwise the key would go on to press what gets the focus.
            event.preventDefault();
            focusPanel();
        } else if (key.length === 1 && key in shortcuts) {
            event.preventDefault();
            shortcuts[key]();
        }
    });
}

async function start() {
    const page = new Page(await unpack(byId('data').textContent || ''));
    byId('data').remove();
    mountSummary(page);
    mountDiagnosis(page);
    mountSuspects(page);
    mountMemory(page);
    if (page.lastStep && !page.data.facts.onlyScans) new Timeline(page);
    else byId('timeline').hidden = true;
    const explorer = mountExplorer(page);
    listenToKeys(page, explorer.tabs);
    byId('theme').addEventListener('click', toggleTheme);
    byId('keys').addEventListener('click', showHelp);
    addEventListener('resize', () => fitTables(document));
    watchPlace();
    byId('status').hidden = true;
    byId('page').hidden = false;
    fitTables(document);
    // A link to a frame opens on that frame.
    if (page.state.zoom) explorer.reveal();
}

start().catch(error => {
    fill(byId('status'), ['DecompressionStream' in window ?
        `This report cannot be read; the file may be damaged. (${error})` :
        'This report needs Chrome 105, Firefox 113, Safari 16.4 or later.']);
    throw error;
});
