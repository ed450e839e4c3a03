// An amount's share of the view.
import {make} from './dom.js';
import {shareBounds, weigh} from './quantity.js';
import {sayShare} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./quantity.js').Quantity} Quantity */

/** @param {Page} page @param {Quantity} amount */
export function shareOf(page, amount) {
    const {weight} = page.state;
    return weigh(amount, weight) / weigh(page.profile().total, weight) || 0;
}

/**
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
