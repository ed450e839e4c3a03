// The stacks that the search or an opened function picks, and the line that says so.
import {find} from '../../flame/search.js';
import {button, make, showFigure} from './dom.js';
import {addQuantity, nothing} from './quantity.js';
import {showShare} from './shares.js';
import {siteOf} from './stacks.js';
import {PROFILE_FIELDS} from './state.js';
import {pathOf} from './tree.js';
import {sayCount, sayNumber} from './words.js';

/** @typedef {import('./state.js').Page} Page */

/**
 * Which calls are picked, by their numbers; or null if nothing is filtered.
 * @param {Page} page
 */
export function pickedCalls(page) {
    const {search, through} = page.state, {calls} = page.stacks;
    return page.memo('picked calls', ['search', 'through'], () => {
        if (through) return {found: calls.map(({name}) => name === through), isPattern: false};
        if (!search) return null;
        // Directories are not shown, so only a search that has a slash looks at them.
        return find(search, calls.map(call => [call.name, siteOf(call)].concat(
            search.includes('/') ? siteOf(call, true) : [])), true);
    });
}

/** @param {Page} page */
export function pickedEntries(page) {
    return page.memo('picked entries', [...PROFILE_FIELDS, 'search', 'through'], () => {
        const picked = pickedCalls(page), {entries} = page.profile();
        return !picked ? entries : entries.filter(entry =>
            Array.prototype.some.call(pathOf(page, entry, 0), call => picked.found[call]));
    });
}

/** @param {Page} page */
export function showFilter(page) {
    const picked = pickedCalls(page), {search, through} = page.state;
    if (!picked) return null;
    const entries = pickedEntries(page), {entries: all, isGuess} = page.profile();
    const sum = entries.reduce((total, {amount}) => addQuantity(total, amount), nothing());
    return make('div.matched', {},
        make('p', {}, `${sayNumber(entries.length)} of ${sayCount(all.length, 'stack')} `,
            through ? 'through ' : picked.isPattern ? 'with the regular expression ' : 'with ',
            make('code', {}, through || search.trim()), ': ',
            showFigure(page.figure(sum, isGuess)), ' · ', showShare(page, sum, isGuess)),
        button('Show all', () => page.update({search: '', through: ''}), {'data-key': 'all'}));
}
