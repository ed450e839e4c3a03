// Makes the flame graph of an SVG file interactive. It is complete as a picture without this.
// Names come from the traced program: they only ever pass through `textContent`.
import {FlameGraph, matcher} from './graph.js';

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

/** @param {string} id */
const part = id => /** @type {SVGElement} */ (document.querySelector(`#${id}`));
const picture = part('picture'), container = part('graph'), tip = part('tip');
const [margin, row, glyph, narrowest, top, least] = ['margin', 'row', 'glyph', 'narrowest', 'top',
    'least'].map(key => Number(picture.dataset[key]));
let query = '';

/** @param {Element} element @param {Record<string, string | number>} attributes */
function set(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
}

function readFrames() {
    /** @type {Frame[]} */
    const path = [];
    return Array.from(container.children, (group, index) => {
        const title = group.children[0];
        const [name, figures] = (title.textContent || '').split('\n');
        const [depth, start, value] = (group.getAttribute('data-at') || '').split(' ').map(Number);
        const parent = path[depth - 1] || null;
        // The browser's own tooltip would cover ours.
        title.remove();
        path[depth] =
            {key: `${index}`, parent, children: [], depth, start, value, name, figures, group};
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
    return Math.max(window.innerWidth - 2 * margin, least) - 2 * margin;
}

/** @param {import('./graph.js').Box<Frame>[]} boxes @param {Frame} zoomed */
function paint(boxes, zoomed) {
    const scale = graphWidth(), width = scale + 2 * margin;
    let floor = top;
    for (const {group} of frames) group.classList.add('hidden');
    for (const {frame, depth, start, width: share, isCaller} of boxes) {
        if (!frame) continue;
        const [box, label] = Array.from(frame.group.children), x = margin + start * scale;
        frame.group.classList.remove('hidden', 'cursor');
        frame.group.classList.toggle('below', !!isCaller);
        set(box, {x, width: share * scale});
        set(label, {x: x + glyph / 2});
        label.textContent = fitted(frame.name, share * scale);
        floor = top + (depth + 1) * row;
    }
    const height = Math.max(floor + margin, window.innerHeight - margin);
    set(picture, {width, height, viewBox: `0 0 ${width} ${height}`});
    set(container, {transform: `translate(0 ${floor})`});
    set(part('controls'), {transform: `translate(${width - margin} 0)`});
    part('reset').classList.toggle('hidden', !zoomed.parent && !query);
    if (zoomed !== lastZoomed) {
        window.scrollBy(0, zoomed.group.getBoundingClientRect().bottom + 4 * row - innerHeight);
    }
    lastZoomed = zoomed;
    pinHeading();
    return boxes.map(({frame}) => frame ? frame.group : container);
}

function pinHeading() {
    set(part('heading'), {transform: `translate(0 ${window.scrollY})`});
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

/** @param {string | null} text */
function search(text) {
    if (text === null) return;
    const matches = matcher(query = text, text === text.toLowerCase());
    let sum = 0, counted = 0; // Frames above a match are in its sum already.
    for (const {group, depth, name, start, value} of frames) {
        const found = text !== '' && depth > 0 && matches(name);
        group.classList.toggle('found', found);
        if (found && start >= counted) [sum, counted] = [sum + value, start + value];
    }
    container.classList.toggle('searched', text !== '');
    const bound = container.querySelector('.rest') ? 'at least ' : '';
    const percent = 100 * sum / frames[0].value;
    const share = percent < 0.1 ? percent.toPrecision(1) : percent.toFixed(1);
    part('matched').textContent = text ? `${bound}${share}% matches` : '';
    graph.draw();
}

function ask() {
    search(window.prompt('Search for a name or a regular expression', query));
}

function reset() {
    graph.zoom(frames[0]);
    search('');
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
    }
}

const frames = readFrames();
/** @type {Frame | null} */
let lastZoomed = null;
const graph = new FlameGraph({
    root: () => frames[0],
    childrenOf: frame => frame.children,
    narrowest: () => narrowest / graphWidth(),
    mostBoxes: Infinity,
    growsUp: true,
    paint,
    describe,
}, container);

container.addEventListener('pointermove', () => tip.classList.remove('hidden'));
container.addEventListener('pointerleave', () => tip.classList.add('hidden'));
container.addEventListener('click', () => tip.classList.add('hidden'));
part('search').addEventListener('click', ask);
part('reset').addEventListener('click', reset);
window.addEventListener('keydown', onKey);
window.addEventListener('resize', () => graph.draw());
window.addEventListener('scroll', pinHeading);
part('controls').classList.remove('hidden');
graph.draw();
