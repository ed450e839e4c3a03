// A table that sorts by any column, and shows more rows on request.
import {button, make, note, refill} from './dom.js';
import {sayNumber} from './words.js';

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => number | string} key numbers sort downwards at first, and text upwards
 * @property {(item: Item) => import('./dom.js').Child} show
 * @property {boolean} [isText]
 * @property {boolean} [ascends] though it is a number
 * @property {boolean} [isMinor] narrow windows leave it out
 * @property {string} [tip]
 */

const FIRST_ROWS = 50;
const MORE_ROWS = 250;

/**
 * Each table's order outlives the table.
 * @type {Map<string, {title: string, sign: number}>}
 */
const tableOrders = new Map();

/** @template Item @param {Column<Item>} column */
function classesOf(column) {
    return (column.isText ? '.text' : '.number') + (column.isMinor ? '.minor' : '');
}

/** @template Item @param {Item[]} items @param {Column<Item>} column @param {number} sign */
function sortedBy(items, column, sign) {
    const keys = items.map(column.key);
    return keys.map((_, index) => index)
        .sort((one, other) =>
            keys[one] === keys[other] ? 0 : keys[one] < keys[other] ? -sign : sign)
        .map(index => items[index]);
}

/**
 * @template Item
 * @param {string} name
 * @param {(Column<Item> | false)[]} possible
 * @param {Item[]} items
 * @param {string} sortTitle the column that it is sorted by until another is chosen
 */
export function showTable(name, possible, items, sortTitle) {
    const columns = /** @type {Column<Item>[]} */ (possible.filter(Boolean));
    const box = make('div.table', {'data-table': name});
    let limit = FIRST_ROWS;
    /** @param {Column<Item>} column */
    const firstSign = column => column.isText || column.ascends ? 1 : -1;

    const draw = () => {
        const chosen = tableOrders.get(name) || {title: '', sign: 0};
        const named = columns.find(column => column.title === chosen.title);
        const by = named || columns.find(column => column.title === sortTitle) || columns[0];
        const sign = named ? chosen.sign : firstSign(by);
        const heads = columns.map(column => make(`th${classesOf(column)}`,
            {scope: 'col', 'aria-sort': column === by && (sign > 0 ? 'ascending' : 'descending')},
            button(column.title, () => {
                tableOrders.set(name,
                    {title: column.title, sign: column === by ? -sign : firstSign(column)});
                draw();
            }, {'data-key': `${name}:${column.title}`, title: column.tip || false})));
        const rows = sortedBy(items, by, sign).slice(0, limit).map(item => make('tr', {},
            ...columns.map(column => make(`td${classesOf(column)}`, {}, column.show(item)))));
        refill(box, [
            make('table', {'aria-label': name}, make('thead', {}, make('tr', {}, ...heads)),
                make('tbody', {}, ...rows)),
            items.length > limit && note(`${sayNumber(limit)} of ${sayNumber(items.length)} rows `,
                button('Show more', () => {
                    limit += MORE_ROWS;
                    draw();
                }, {'data-key': `${name}:more`})),
        ]);
    };
    draw();
    return box;
}
