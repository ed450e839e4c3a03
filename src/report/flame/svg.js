// Makes the flame graph of an SVG file interactive. It is complete as a picture without this.
// Names come from the traced program: they only ever pass through `textContent`.
import {Address} from './address.js';
import {FlameGraph} from './graph.js';
import {find} from './search.js';

/**
 * @typedef {object} Frame
 * @property {string} key
 * @property {Frame | null} parent
 * @property {Frame[]} children
 * @property {number} depth
 * @property {number} start the sum of all that lies to its left
 * @property {number} value
 * @property {string} name
 * @property {string} figures
 * @property {Element} group
 */

const TIP_COLUMNS = 100;
const CALLERS_IN_SIGHT = 3;

/** @param {string} id */
const part = id => /** @type {SVGElement} */ (document.querySelector(`#${id}`));
const picture = part('picture'), container = part('graph'), tip = part('tip');
const [margin, row, glyph, narrowest, top, least] = ['margin', 'row', 'glyph', 'narrowest', 'top',
    'least'].map(key => Number(picture.dataset[key]));
const state = {zoom: '', search: ''};
/** Where the root's lower edge lies in the picture. */
let floor = 0;
let keepsPlace = false;

/** @param {Element} element @param {Record<string, string | number>} attributes */
function set(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
}

function readFrames() {
    /** @type {Frame[]} */
    const path = [];
    return Array.from(container.children, group => {
        const title = group.children[0];
        const [name, figures] = (title.textContent || '').split('\n');
        const [depth, start, value] = (group.getAttribute('data-at') || '').split(' ').map(Number);
        const parent = path[depth - 1] || null;
        // The browser's own tooltip would cover ours.
        title.remove();
        // Siblings of one name are neighbours. They differ in kind, or after their names were cut.
        const before = parent && parent.children[parent.children.length - 1];
        const key = before && before.name === name ? `${before.key}\n` : name;
        path[depth] = {key, parent, children: [], depth, start, value, name, figures, group};
        if (parent) parent.children.push(path[depth]);
        return path[depth];
    });
}

/** @param {string} name @param {number} width */
function fitted(name, width) {
    const room = Math.floor((width - glyph) / glyph), characters = Array.from(name);
    if (room < 3) return '';
    return characters.length <= room ? name : characters.slice(0, room - 1).join('') + '…';
}

function graphWidth() {
    return Math.max(innerWidth - 4 * margin, row);
}

/**
 * Gives the picture room for its rows. It grows and shrinks at the top, so the window scrolls by as
 * much, and every frame stays where it was on the screen.
 * @param {number} rows
 */
function resize(rows) {
    // The notes of the heading need the least width, though the graph does not.
    const width = Math.max(graphWidth() + 2 * margin, least), onScreen = floor - scrollY;
    floor = Math.max(top + rows * row, onScreen);
    const scroll = floor - onScreen;
    const height = Math.max(floor + margin, scroll + innerHeight - (scroll ? 0 : 2 * margin));
    set(picture, {width, height, viewBox: `0 0 ${width} ${height}`});
    set(container, {transform: `translate(0 ${floor})`});
    scrollTo(scrollX, scroll);
    pinHeading();
}

/** @param {import('./graph.js').Box<Frame>[]} boxes @param {Frame} zoomed */
function paint(boxes, zoomed) {
    const scale = graphWidth();
    let rows = 0;
    for (const {group} of frames) group.classList.add('hidden');
    for (const {frame, depth, start, width: share, isCaller} of boxes) {
        if (!frame) continue;
        const [box, label] = Array.from(frame.group.children), x = margin + start * scale;
        frame.group.classList.remove('hidden');
        frame.group.classList.toggle('below', !!isCaller);
        set(box, {x, width: share * scale});
        set(label, {x: x + glyph / 2});
        label.textContent = fitted(frame.name, share * scale);
        rows = depth + 1;
    }
    part('reset').classList.toggle('hidden', !zoomed.parent && !state.search);
    placeControls();
    // Unless a click chose it, the zoomed frame goes to the bottom, so that its callees are seen.
    if (!keepsPlace) {
        const below = Math.max(zoomed.depth - CALLERS_IN_SIGHT, 0) * row;
        floor = scrollY + Math.min(top + rows * row, innerHeight - 2 * margin + below);
    }
    keepsPlace = true;
    resize(rows);
    return boxes.map(({frame}) => frame ? frame.group : container);
}

/** In a narrow window the controls cover the end of the title. */
function placeControls() {
    const texts = /** @type {SVGGraphicsElement[]} */ (['search', 'reset', 'matched'].map(part));
    const boxes = texts.map(text => text.getBBox());
    const x = Math.min(...boxes.map(box => box.width && box.x)) - margin;
    set(part('backing'), {x, width: margin - x});
    set(part('controls'), {transform: `translate(${graphWidth() + margin} 0)`});
}

function pinHeading() {
    set(part('heading'), {transform: `translate(0 ${scrollY})`});
}

/** @param {Frame} frame */
function describe({name, figures, group}) {
    const [box, text] = Array.from(tip.children);
    const lines = [...name.match(new RegExp(`.{1,${TIP_COLUMNS}}`, 'gu')) || [], figures];
    text.replaceChildren(...lines.map(line => {
        const span = document.createElementNS(picture.namespaceURI, 'tspan');
        set(span, {x: glyph, dy: row});
        span.textContent = line;
        return span;
    }));
    const width = (Math.max(...lines.map(line => line.length)) + 2) * glyph;
    const height = (lines.length + 0.6) * row;
    const place = group.getBoundingClientRect(), origin = picture.getBoundingClientRect();
    const x = Math.max(0, Math.min(place.left, innerWidth - width - 3 * margin));
    const y = place.bottom + row + height < innerHeight ? place.bottom + 4 : place.top - 4 - height;
    set(box, {width, height});
    set(tip, {transform: `translate(${x - origin.left} ${y - origin.top})`});
}

function markMatches() {
    const {search} = state;
    const picked = find(search, frames.map(({depth, name}) => depth ? [name] : []),
        search === search.toLowerCase());
    let sum = 0, counted = 0; // Frames above a match are in its sum already.
    frames.forEach(({group, start, value}, index) => {
        const found = !!picked && picked.found[index];
        group.classList.toggle('found', found);
        if (found && start >= counted) [sum, counted] = [sum + value, start + value];
    });
    container.classList.toggle('searched', !!picked);
    const bound = container.querySelector('.rest') ? 'at least ' : '';
    const percent = 100 * sum / frames[0].value;
    const share = percent < 0.1 ? percent.toPrecision(1) : percent.toFixed(1);
    part('matched').textContent = picked ? `${bound}${share}% matches` : '';
}

/** @param {Partial<typeof state>} change */
function update(change) {
    Object.assign(state, change);
    address.write(new URLSearchParams(Object.entries(state).filter(([, value]) => value)));
    if ('search' in change) markMatches();
    graph.draw(state.zoom);
}

function restore() {
    const fields = address.read();
    state.zoom = fields.get('zoom') || '';
    state.search = fields.get('search') || '';
    keepsPlace = false;
    markMatches();
    graph.draw(state.zoom);
}

function ask() {
    const search = window.prompt('Search for a name or a regular expression', state.search);
    if (search !== null) update({search: search.trim()});
}

function reset() {
    keepsPlace = false;
    update({zoom: '', search: ''});
}

/** @param {KeyboardEvent} event */
function onKey(event) {
    tip.classList.toggle('hidden', !event.key.startsWith('Arrow'));
    if (event.key === 'Escape') {
        reset();
    } else if (event.key === '/' || (event.key === 'f' && (event.ctrlKey || event.metaKey))) {
        event.preventDefault();
        ask();
    } else {
        graph.press(event);
        // The tip follows a frame that has been scrolled to.
        graph.point(graph.cursor);
    }
}

const frames = readFrames();
const address = new Address(restore);
const graph = new FlameGraph({
    root: () => frames[0],
    childrenOf: frame => frame.children,
    narrowest: () => narrowest / graphWidth(),
    mostBoxes: Infinity,
    growsUp: true,
    paint,
    describe,
    zoom: zoom => update({zoom}),
    covered: () => [top, 2 * margin],
}, container);

container.addEventListener('pointermove', () => tip.classList.remove('hidden'));
container.addEventListener('pointerleave', () => tip.classList.add('hidden'));
part('search').addEventListener('click', ask);
part('reset').addEventListener('click', reset);
window.addEventListener('keydown', onKey);
window.addEventListener('resize', () => graph.draw(state.zoom));
window.addEventListener('scroll', pinHeading);
part('controls').classList.remove('hidden');
// The picture's height depends on the zoom, so a position that the browser kept would not fit.
history.scrollRestoration = 'manual';
restore();
