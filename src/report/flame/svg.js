// Zoom, search and tooltips for the flame graphs of svg.c, which is complete as a picture without
// them. Names come from the traced program: they only ever pass through `textContent`.
'use strict';

/**
 * @typedef {object} Flame
 * @property {SVGElement} group
 * @property {Element} box
 * @property {Element} label
 * @property {string} name
 * @property {string} figures
 * @property {number} depth
 * @property {number} start the sum of all that lies to its left
 * @property {number} value
 * @property {Flame | undefined} caller
 */

(function () {
    const picture = part('picture');
    const graph = part('graph');
    const tip = part('tip');
    const margin = setting('margin');
    const row = setting('row');
    const glyph = setting('glyph');
    const narrowest = setting('narrowest');
    const top = setting('top');
    const TIP_COLUMNS = 100;

    const flames = readFlames();
    const byGroup = new Map(flames.map(flame => [/** @type {Node} */ (flame.group), flame]));
    let zoomed = flames[0];
    let query = '';

    /** @param {string} id */
    function part(id) {
        const element = document.querySelector('#' + id);
        if (!(element instanceof SVGElement))
            throw new Error('the picture lacks its ' + id);
        return element;
    }

    /** @param {string} name */
    function setting(name) {
        return Number(picture.dataset[name]);
    }

    /**
     * @param {Element} element
     * @param {Record<string, string | number>} attributes
     */
    function set(element, attributes) {
        for (const [name, value] of Object.entries(attributes))
            element.setAttribute(name, String(value));
    }

    function readFlames() {
        /** @type {Flame[]} */
        const path = [];
        return Array.from(graph.children, child => {
            const group = /** @type {SVGElement} */ (child);
            const [title, box, label] = Array.from(group.children);
            const [name, figures] = (title.textContent || '').split('\n');
            const [depth, start, value] = (group.dataset.at || '').split(' ').map(Number);

            // The browser's own tooltip would cover ours.
            title.remove();
            path[depth] = {group, box, label, name, figures, depth, start, value,
                caller: path[depth - 1]};
            return path[depth];
        });
    }

    /**
     * @param {string} name
     * @param {number} width
     */
    function fitted(name, width) {
        const room = Math.floor((width - glyph) / glyph);
        if (room < 3)
            return '';
        const characters = Array.from(name);
        return characters.length <= room ? name : characters.slice(0, room - 1).join('') + '…';
    }

    /**
     * @param {Flame} flame
     * @param {number} x
     * @param {number} width
     */
    function place(flame, x, width) {
        set(flame.box, {x, width});
        set(flame.label, {x: x + glyph / 2});
        flame.label.textContent = fitted(flame.name, width);
    }

    function draw() {
        const width = Math.max(window.innerWidth - 2 * margin, setting('least'));
        const scale = (width - 2 * margin) / zoomed.value;
        const callers = new Set();
        let inside = false;
        let deepest = 0;

        for (let flame = zoomed.caller; flame; flame = flame.caller)
            callers.add(flame);
        for (const flame of flames) {
            inside = flame === zoomed || (inside && flame.depth > zoomed.depth);
            const below = callers.has(flame);
            const shown = below || (inside && flame.value * scale >= narrowest);

            flame.group.classList.toggle('hidden', !shown);
            flame.group.classList.toggle('below', below);
            if (below)
                place(flame, margin, width - 2 * margin);
            else if (shown)
                place(flame, margin + (flame.start - zoomed.start) * scale, flame.value * scale);
            if (shown)
                deepest = Math.max(deepest, flame.depth);
        }

        const floor = top + (deepest + 1) * row;
        const height = Math.max(floor + margin, window.innerHeight - margin);
        set(picture, {width, height, viewBox: `0 0 ${width} ${height}`});
        set(graph, {transform: `translate(0 ${floor})`});
        set(part('controls'), {transform: `translate(${width - margin} 0)`});
        part('reset').classList.toggle('hidden', zoomed === flames[0] && !query);
    }

    /** @param {Flame} flame */
    function zoom(flame) {
        zoomed = flame;
        tip.classList.add('hidden');
        draw();
        window.scrollBy(0, flame.box.getBoundingClientRect().bottom + 4 * row - window.innerHeight);
        pinHeading();
    }

    function pinHeading() {
        set(part('heading'), {transform: `translate(0 ${window.scrollY})`});
    }

    /**
     * Text that is no regular expression, such as "operator(", is looked for as it is.
     * @param {string} text
     * @returns {(name: string) => boolean}
     */
    function matcher(text) {
        try {
            const pattern = new RegExp(text, text === text.toLowerCase() ? 'i' : '');
            return name => pattern.test(name) || name.includes(text);
        } catch (error) {
            return name => name.includes(text);
        }
    }

    /** @param {string} text */
    function search(text) {
        const matches = matcher(text);
        let sum = 0;
        let counted = 0; // Frames above a match are in its sum already.

        query = text;
        for (const flame of flames) {
            const found = text !== '' && flame.depth > 0 && matches(flame.name);

            flame.group.classList.toggle('found', found);
            if (found && flame.start >= counted) {
                sum += flame.value;
                counted = flame.start + flame.value;
            }
        }
        graph.classList.toggle('searched', text !== '');

        const bound = graph.querySelector('.rest') ? 'at least ' : '';
        const percent = 100 * sum / flames[0].value;
        const share = percent < 0.1 ? percent.toPrecision(1) : percent.toFixed(1);
        part('matched').textContent = text ? `${bound}${share}% matches` : '';
        draw();
    }

    function ask() {
        const text = window.prompt('Search for a name or a regular expression', query);
        if (text !== null)
            search(text);
    }

    function reset() {
        zoomed = flames[0];
        search('');
    }

    /** @param {Event} event */
    function flameAt(event) {
        const group = event.target instanceof Node && event.target.parentNode;
        return group ? byGroup.get(group) : undefined;
    }

    /** @param {MouseEvent} event */
    function showTip(event) {
        const flame = flameAt(event);
        tip.classList.toggle('hidden', !flame);
        if (!flame)
            return;

        const [box, text] = Array.from(tip.children);
        /** @type {string[]} */
        const lines = flame.name.match(new RegExp(`.{1,${TIP_COLUMNS}}`, 'gu')) || [];
        lines.push(flame.figures);
        text.replaceChildren(...lines.map(line => {
            const span = document.createElementNS(picture.namespaceURI, 'tspan');
            set(span, {x: glyph, dy: row});
            span.textContent = line;
            return span;
        }));

        const width = (Math.max(...lines.map(line => line.length)) + 2) * glyph;
        const height = (lines.length + 0.6) * row;
        const rightmost = window.innerWidth - width - 3 * margin;
        const x = Math.max(0, Math.min(event.clientX + row, rightmost));
        const fits = event.clientY + 2 * row + height < window.innerHeight;
        const y = fits ? event.clientY + row : event.clientY - row - height;
        const origin = picture.getBoundingClientRect();
        set(box, {width, height});
        set(tip, {transform: `translate(${x - origin.left} ${y - origin.top})`});
    }

    /** @param {KeyboardEvent} event */
    function onKey(event) {
        if (event.key === 'Escape') {
            reset();
        } else if (event.key === '/' || (event.key === 'f' && (event.ctrlKey || event.metaKey))) {
            event.preventDefault();
            ask();
        }
    }

    graph.addEventListener('click', event => zoom(flameAt(event) || zoomed));
    picture.addEventListener('mousemove', showTip);
    picture.addEventListener('mouseleave', () => tip.classList.add('hidden'));
    part('search').addEventListener('click', ask);
    part('reset').addEventListener('click', reset);
    window.addEventListener('keydown', onKey);
    window.addEventListener('resize', draw);
    window.addEventListener('scroll', pinHeading);
    part('controls').classList.remove('hidden');
    zoom(flames[0]);
})();
