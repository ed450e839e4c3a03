// The timeline, on which a time is selected by dragging or with the keyboard.
import {lowerBound} from './data.js';
import {button, byId, fill, make, place, refill, setAttributes} from './dom.js';
import {LANES, drawLane, pointsFor} from './lanes.js';
import {showPartsNear} from './parts.js';
import {recordedSeconds, totalsByBucket} from './totals.js';
import {sayMoment, sayRoughSeconds, saySpan} from './words.js';

/** @typedef {import('./state.js').Page} Page */

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200];
const MOST_TICKS = 9;
const MARK_PLACES = 250;
const LEGEND = {
    range: 'range of an estimate', snapshot: 'snapshot', mark: 'mark', loss: 'missed events',
};
/** While a change of the selection takes longer than this, a drag applies only at its end. */
const SMOOTH_MS = 80;

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
    return Math.min(Math.max(value, least), most);
}

/** @param {import('./data.js').Mark} mark */
function markTitle({snapshot, kind, label, event}) {
    return [snapshot && `Snapshot ${snapshot}`, kind + (event ? ` ${event}` : ''), label]
        .filter(Boolean).join(': ');
}

/**
 * In nanoseconds.
 * @param {number} length
 */
function tickSpacing(length) {
    const least = length / MOST_TICKS, decade = 10 ** Math.floor(Math.log10(least));
    const spacings = least > 1e9 && least < 432e11 ? TICK_SECONDS.map(seconds => seconds * 1e9) :
        [1, 2, 5, 10].map(factor => factor * decade);
    return spacings.find(spacing => spacing >= least) || length;
}

/**
 * @param {import('./lanes.js').Lane} lane @param {import('./totals.js').Totals} totals
 * @param {number} seconds @param {import('./state.js').Page} page
 */
function figureIn(lane, totals, seconds, page) {
    return lane.isRate && !seconds ? 'stopped' : lane.figure(totals, seconds, page);
}

export class Timeline {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.all = page.span(1, page.lastStep);
        this.length = Math.max(this.all.end - this.all.start, 1);
        this.surface = byId('surface');
        /**
         * @type {{lane: import('./lanes.js').Lane, label: HTMLElement, chart: HTMLElement,
         *     points: import('./lanes.js').Point[]}[]}
         */
        this.lanes = LANES.filter(lane => lane.isRecorded(page)).map(lane =>
            ({lane, label: make('div.label'), chart: make('div.chart'), points: []}));
        /**
         * The time at which the drag began, or of the end that stays.
         * @type {number | null}
         */
        this.anchor = null;
        this.startX = 0;
        this.isSlow = false;

        fill(byId('lanes'), this.lanes.map(({lane, label, chart}) =>
            make(`div.lane.${lane.name}`, {'data-lane': lane.name}, label, chart)));
        this.drawAxis();
        this.listen();
        page.watch(['pid'], () => this.drawCharts());
        page.watch(['pid', 'first', 'last'], () => this.drawSelection());
    }

    /** @param {number} ns */
    fractionOf(ns) {
        return clamp((ns - this.all.start) / this.length, 0, 1);
    }

    /** @param {PointerEvent} event */
    timeAt(event) {
        const {left, width} = this.surface.getBoundingClientRect();
        return this.all.start + clamp((event.clientX - left) / width, 0, 1) * this.length;
    }

    drawAxis() {
        const spacing = tickSpacing(this.length), ticks = [];
        const decimals = clamp(9 - Math.floor(Math.log10(spacing)), 0, 9);
        const first = Math.ceil(this.all.start / spacing);
        for (let i = first; i * spacing <= this.all.end && i <= first + MOST_TICKS; i++) {
            const text = sayMoment(i * spacing, decimals)
                .replace(/m00s$/, 'm').replace('h00m', 'h');
            ticks.push(place(make('span', {}, text), this.fractionOf(i * spacing)));
        }
        fill(byId('axis'), ticks);
    }

    drawCharts() {
        const {data: {points, marks}, state: {pid}} = this.page;
        const all = totalsByBucket(points, pid).map((totals, index) =>
            ({start: points.start[index], end: points.end[index], totals}));
        for (const one of this.lanes) {
            one.points = pointsFor(one.lane, all, this.length, this.page);
            fill(one.chart, drawLane(one.lane, one.points, ns => this.fractionOf(ns), this.page));
            one.chart.classList.toggle('tall', !!one.chart.querySelector('.scanned'));
        }
        /** @type {Map<string, HTMLElement>} */
        const flags = new Map();
        /** @param {string} kind @param {number} ns */
        const flag = (kind, ns) => {
            const key = kind + Math.round(MARK_PLACES * this.fractionOf(ns));
            if (!flags.has(key)) flags.set(key, place(make(`span.${kind}`), this.fractionOf(ns)));
        };
        for (const mark of marks) {
            if (mark.snapshot) flag('snapshot', mark.time);
            else if (!pid || mark.pid === pid) flag('mark', mark.time);
        }
        totalsByBucket(points, 0)
            .forEach(({lost}, index) => lost && flag('loss', points.end[index]));
        fill(byId('flags'), [...flags.values()]);
        fill(byId('legend'), Object.entries(LEGEND).map(([kind, words]) =>
            byId('plot').querySelector(`.${kind}`) &&
                make('span', {}, make(`span.${kind}`), words)));
    }

    /** @param {number} first @param {number} last */
    drawBrush(first, last) {
        const {start, end} = this.page.span(first, last);
        const from = this.fractionOf(start), to = this.fractionOf(end);
        place(byId('before'), 0, from);
        place(byId('after'), to, 1 - to);
        const handles = [{id: 'from', edge: first - 1, ns: start}, {id: 'to', edge: last, ns: end}];
        for (const {id, edge, ns} of handles) {
            setAttributes(place(byId(id), this.fractionOf(ns)), {
                'aria-valuemin': 0, 'aria-valuemax': this.page.lastStep, 'aria-valuenow': edge,
                'aria-valuetext': sayMoment(ns),
            });
        }
        this.surface.classList.toggle('selected', first > 1 || last < this.page.lastStep);
    }

    /** Says how finely a time can be selected. */
    rounding() {
        const {lastStep, data: {steps}} = this.page;
        const epochs = steps.lastEpoch[lastStep] - steps.firstEpoch[1] + 1;
        if (lastStep < 2) return 'There is only one step of time to select.';
        if (this.page.hasAllTime()) return 'Drag over the charts to select a time.';
        if (epochs === lastStep) return 'Rounded to the recording\'s epochs.';
        return `Rounded to steps of about ${sayRoughSeconds(this.length / lastStep / 1e9)}; ` +
            'export with --from and --to to cut finer.';
    }

    drawSelection() {
        const {page} = this;
        const {start, end} = page.span(), totals = page.totals();
        const seconds = recordedSeconds(totals, {start, end});
        this.drawBrush(page.state.first, page.state.last);
        for (const {lane, label} of this.lanes) {
            fill(label, [
                make('h3', {}, lane.title),
                make('p.value', {}, figureIn(lane, totals, seconds, this.page)),
                make('div.note', {},
                    ...lane.isRate && !seconds ? [] : lane.detail(totals, seconds, page)),
            ]);
        }
        refill(byId('selection'), [
            make('b', {'data-start': start, 'data-end': end}, saySpan(start, end)),
            make('span.note', {}, this.rounding()),
            !page.hasAllTime() && button('Select all', () => this.selectAll()),
        ]);
    }

    selectAll() {
        this.page.update({first: 1, last: this.page.lastStep});
    }

    /** @param {PointerEvent} event */
    drawTip(event) {
        const ns = this.timeAt(event), {data} = this.page;
        const index = clamp(lowerBound(data.points.end, ns), 1, data.points.end.length - 1);
        const moment = data.points.end[index];
        const reach = 5 * this.length / this.surface.clientWidth;
        const near = data.marks.filter(mark => Math.abs(mark.time - ns) <= reach);
        const tip = byId('tip');
        fill(tip, [
            make('b', {}, saySpan(data.points.start[index], moment)),
            ...this.lanes.map(({lane, points}) => {
                const {start, end, totals} = points.find(one => one.end >= moment) || points[0];
                return make(`p.${lane.name}`, {}, make('span', {}, lane.title),
                    figureIn(lane, totals, recordedSeconds(totals, {start, end}), this.page));
            }),
            showPartsNear(this.page, ns),
            ...near.slice(0, 3).map(mark => make('p.note', {}, markTitle(mark))),
            near.length > 3 && make('p.note', {}, `and ${near.length - 3} more`),
        ]);
        tip.classList.toggle('leftward', this.fractionOf(ns) > 0.6);
        place(byId('cursor'), this.fractionOf(ns)).hidden = false;
        // In a narrow window neither side has room for it.
        tip.style.transform = '';
        const {left, right} = tip.getBoundingClientRect();
        const shift = Math.max(Math.min(document.documentElement.clientWidth - right, 0), -left);
        tip.style.transform = `translateX(${shift}px)`;
    }

    /** @param {PointerEvent} event @param {boolean} isDone */
    drag(event, isDone) {
        const {page, anchor} = this;
        if (anchor === null) return;
        if (isDone) this.anchor = null;
        if (Math.abs(event.clientX - this.startX) < 3) return;
        this.startX = -Infinity;
        const [from, to] = [anchor, this.timeAt(event)].sort((one, other) => one - other);
        let first = page.edgeNear(from) + 1;
        let last = to >= this.all.end ? page.lastStep : page.edgeNear(to);
        // Both round to one edge: take the step that holds the start, as --from does.
        if (first > last) first = last = Math.max(lowerBound(page.data.steps.end, from), 1);
        this.drawBrush(first, last);
        if (this.isSlow && !isDone) return;
        const began = performance.now();
        if (isDone) page.update({first, last});
        else page.preview({first, last});
        this.isSlow = performance.now() - began > SMOOTH_MS;
    }

    /** @param {KeyboardEvent} event @param {'first' | 'last'} end */
    press(event, end) {
        const {state, lastStep} = this.page;
        const leap = Math.ceil(lastStep / 10);
        /** @type {Record<string, number>} */
        const moves = {
            ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -leap, PageUp: leap,
            Home: -lastStep, End: lastStep,
        };
        if (event.altKey || event.ctrlKey || event.metaKey) return;
        if (!(event.key in moves) && event.key !== 'Escape') return;
        event.preventDefault();
        if (event.key === 'Escape') return this.selectAll();
        const slides = event.shiftKey, room = state.last - state.first;
        const least = slides || end === 'first' ? 1 - state.first : -room;
        const most = slides || end === 'last' ? lastStep - state.last : room;
        const move = clamp(moves[event.key], least, most);
        this.page.update(slides ? {first: state.first + move, last: state.last + move} :
            {[end]: state[end] + move}, 'moving the selection');
    }

    listen() {
        setAttributes(this.surface, {
            pointerdown: event => {
                if (event.button) return;
                const {start, end} = this.page.span();
                const held = event.target.id;
                this.anchor = held === 'from' ? end : held === 'to' ? start : this.timeAt(event);
                this.startX = event.clientX;
                this.surface.setPointerCapture(event.pointerId);
            },
            pointermove: event => {
                this.drawTip(event);
                this.drag(event, false);
            },
            pointerleave: () => byId('cursor').hidden = true,
            pointerup: event => this.drag(event, true),
            pointercancel: () => {
                this.anchor = null;
                this.page.writeAddress();
                this.drawSelection();
            },
            dblclick: () => this.selectAll(),
        });
        byId('from').addEventListener('keydown', event => this.press(event, 'first'));
        byId('to').addEventListener('keydown', event => this.press(event, 'last'));
    }
}
