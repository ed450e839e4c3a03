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
 * @property {boolean} [startsGroup] it is set apart from the columns before it
 * @property {string} [tip]
 */

const FIRST_ROWS = 50;
const MORE_ROWS = 250;

/**
 * A table that is too wide gives each row several lines, so that no figure is cut or left out.
 * @param {ParentNode} parent
 */
export function fitTables(parent) {
    parent.querySelectorAll('.table').forEach(fit);
}

/** @param {Element} box */
function fit(box) {
    box.classList.remove('stacked');
    box.classList.toggle('stacked', box.scrollWidth > box.clientWidth);
}

/** @param {Element} box @param {number} index */
function focusRow(box, index) {
    const row = /** @type {HTMLElement} */ (box.querySelectorAll('tbody tr')[index]);
    row.tabIndex = -1;
    row.focus({preventScroll: true});
}

/**
 * A table's order as the page's state has it.
 * @param {string} name @param {string} title @param {number} sign
 */
function orderOf(name, title, sign) {
    return `${name}:${title}:${sign > 0 ? 'up' : 'down'}`;
}

/** @template Item @param {Column<Item>} column */
function classesOf(column) {
    return (column.isText ? '.text' : '.number') + (column.startsGroup ? '.apart' : '');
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
 * @param {import('./state.js').Page} page
 * @param {string} name
 * @param {(Column<Item> | false)[]} possible
 * @param {Item[]} items
 * @param {string} sortTitle the column that it is sorted by until another is chosen
 * @param {number} [limit] of the rows that it starts with
 */
export function showTable(page, name, possible, items, sortTitle, limit = FIRST_ROWS) {
    const columns = /** @type {Column<Item>[]} */ (possible.filter(Boolean));
    const box = make('div.table', {'data-table': name});
    /** @param {Column<Item>} column */
    const firstSign = column => column.isText || column.ascends ? 1 : -1;

    const draw = () => {
        const orders = page.state.order.split(',').filter(Boolean);
        const signOf = (/** @type {Column<Item>} */ {title}) =>
            [1, -1].find(one => orders.includes(orderOf(name, title, one)));
        const by = columns.find(signOf) || columns.find(({title}) => title === sortTitle) ||
            columns[0];
        const sign = signOf(by) || firstSign(by);
        /** @param {Column<Item>} column */
        const sortBy = column => page.update({order: [
            ...orders.filter(order => !order.startsWith(`${name}:`)),
            orderOf(name, column.title, column === by ? -sign : firstSign(column)),
        ].join(',')}, 'sorting');
        const heads = columns.map(column => make(`th${classesOf(column)}`,
            {scope: 'col', 'aria-sort': column === by && (sign > 0 ? 'ascending' : 'descending')},
            button(column.title, () => sortBy(column),
                {'data-key': `${name}:${column.title}`, title: column.tip || false})));
        const rows = sortedBy(items, by, sign).slice(0, limit).map(item => make('tr', {},
            ...columns.map(column =>
                make(`td${classesOf(column)}`, {'data-title': column.title}, column.show(item)))));
        refill(box, [
            make('table', {'aria-label': name}, make('thead', {}, make('tr', {}, ...heads)),
                make('tbody', {}, ...rows)),
            items.length > limit && note(`${sayNumber(limit)} of ${sayNumber(items.length)} rows `,
                button('Show more', () => {
                    const seen = limit;
                    limit += MORE_ROWS;
                    draw();
                    fit(box);
                    focusRow(box, seen);
                }, {'data-key': `${name}:more`})),
        ]);
    };
    draw();
    return box;
}
