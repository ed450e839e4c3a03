// What is selected, and all that follows from it. The address's fragment mirrors the selection.
import {lowerBound} from './data.js';
import {buildProfile} from './profiles.js';
import {figureOf, weigh} from './quantity.js';
import {Stacks} from './stacks.js';
import {noTotals, totalsByPid} from './totals.js';

/** @typedef {import('./quantity.js').Weight} Weight */
/**
 * @typedef {object} State
 * @property {number} first step
 * @property {number} last step
 * @property {number} pid 0 for all
 * @property {number} scope 0 for all that the page has
 * @property {string} view
 * @property {Weight} weight
 * @property {string} tab
 * @property {string} search
 * @property {boolean} inverted
 * @property {boolean} lines the flame graph keeps a function's lines apart
 */

/** @type {Weight[]} */
const WEIGHTS = ['actual', 'requested', 'count'];

export class Page {
    /** @param {import('./data.js').Data} data */
    constructor(data) {
        this.data = data;
        this.stacks = new Stacks(data);
        this.lastStep = data.steps.start.length - 1;
        /** @type {(() => void)[]} */
        this.listeners = [];
        /** @type {Map<string, {key: string, value: any}>} */
        this.memos = new Map();
        this.state = this.initialState();
        this.readAddress();
    }

    /** @returns {State} */
    initialState() {
        const {view, weight} = this.data.selection;
        return {
            first: 1, last: this.lastStep, pid: 0, scope: 0, view, weight, tab: 'flame', search: '',
            inverted: false, lines: false,
        };
    }

    /**
     * The number of the step that ends nearest to a time; 0 for the start.
     * @param {number} ns
     */
    edgeNear(ns) {
        const {start, end} = this.data.steps;
        const step = Math.max(Math.min(lowerBound(end, ns), this.lastStep), 1);
        return ns < (start[step] + end[step]) / 2 ? step - 1 : step;
    }

    readAddress() {
        const fields = new URLSearchParams(location.hash.slice(1));
        const state = this.state = this.initialState();
        /** @param {string} name */
        const number = name => Number(fields.get(name)) || 0;
        if (number('from')) state.first = this.edgeNear(number('from') * 1e9) + 1;
        if (number('to')) state.last = this.edgeNear(number('to') * 1e9);
        if (this.stacks.programs.has(number('pid'))) state.pid = number('pid');
        if (this.data.scopes.some(({id}) => id === number('scope'))) state.scope = number('scope');
        state.view = fields.get('view') || state.view;
        state.weight = WEIGHTS.find(weight => weight === fields.get('weight')) || state.weight;
        state.tab = fields.get('tab') || state.tab;
        state.search = fields.get('search') || '';
        state.inverted = fields.has('inverted');
        state.lines = fields.has('lines');
        this.settle();
    }

    writeAddress() {
        const {first, last, ...rest} = this.state;
        const initial = new Map(Object.entries(this.initialState()));
        const fields = new URLSearchParams();
        if (first > 1) fields.set('from', String(this.span().start / 1e9));
        if (last < this.lastStep) fields.set('to', String(this.span().end / 1e9));
        for (const [name, value] of Object.entries(rest)) {
            if (value !== initial.get(name)) fields.set(name, String(value));
        }
        try {
            history.replaceState(null, '', `#${fields}`);
        } catch (refused) {
            // Sandboxed frames forbid it, and some browsers limit how often it is done.
        }
    }

    /** Keeps the state to what the page has. */
    settle() {
        const state = this.state;
        state.first = Math.max(Math.min(state.first, this.lastStep), 1);
        state.last = Math.min(Math.max(state.last, state.first), this.lastStep);
        if (!this.data.scopeViews.length) state.scope = 0;
        state.view = this.view().name;
        if (!this.weights().includes(state.weight)) state.weight = 'actual';
    }

    /** @param {Partial<State>} change */
    update(change) {
        Object.assign(this.state, change);
        this.settle();
        this.writeAddress();
        this.render();
    }

    /**
     * A view that is sorted by count brings its weight, and takes it away again.
     * @param {string} name
     * @param {Partial<State>} [change]
     */
    showView(name, change = {}) {
        const before = this.view();
        const after = this.data.views.concat(this.data.scopeViews).find(one => one.name === name);
        const weight = after && after.weight !== before.weight ? after.weight : this.state.weight;
        this.update({view: name, weight, ...change});
    }

    render() {
        for (const listener of this.listeners) listener();
    }

    /**
     * Keeps a result until one of some fields of the state changes.
     * @template Value
     * @param {string} name
     * @param {(keyof State)[]} fields
     * @param {() => Value} compute
     * @returns {Value}
     */
    memo(name, fields, compute) {
        const key = JSON.stringify(fields.map(field => this.state[field]));
        let memo = this.memos.get(name);
        if (!memo || memo.key !== key) this.memos.set(name, memo = {key, value: compute()});
        return memo.value;
    }

    /**
     * Draws now, and whenever one of some fields changes.
     * @param {(keyof State)[]} fields
     * @param {() => void} draw
     */
    watch(fields, draw) {
        const name = `listener ${this.listeners.length}`;
        const listener = () => this.memo(name, fields, draw);
        this.listeners.push(listener);
        listener();
    }

    hasAllTime() {
        return this.state.first === 1 && this.state.last === this.lastStep;
    }

    /** @param {number} [first] @param {number} [last] */
    span(first = this.state.first, last = this.state.last) {
        const {start, end} = this.data.steps;
        return {start: start[first] || 0, end: end[last] || 0};
    }

    /** @param {string} kind */
    hasNotice(kind) {
        return this.data.notices.some(notice => notice.kind === kind);
    }

    isScoped() {
        return Boolean(this.state.scope || this.data.selection.scope);
    }

    views() {
        return this.isScoped() ? this.data.scopeViews : this.data.views;
    }

    view() {
        return this.views().find(view => view.name === this.state.view) || this.views()[0];
    }

    /** @returns {Weight[]} */
    weights() {
        const view = this.view();
        return view.isHeap ? WEIGHTS : view.name === 'wall' ? ['actual'] : ['actual', 'count'];
    }

    /**
     * Whether a stack is of the selected process and scope.
     * @param {number} row
     */
    selects(row) {
        const {pid, scope} = this.state;
        return (!pid || this.stacks.pidOf(row) === pid) &&
            (!scope || this.data.rows.scope[row] === scope);
    }

    totalsByPid() {
        return this.memo('totals', ['first', 'last'],
            () => totalsByPid(this.data.steps, this.state.first, this.state.last));
    }

    totals() {
        return this.totalsByPid().get(this.state.pid) || noTotals();
    }

    allTimeTotals() {
        return this.memo('all time', [], () => totalsByPid(this.data.steps, 1, this.lastStep))
            .get(this.state.pid) || noTotals();
    }

    /** Of the selected time and process. */
    scopeSteps() {
        const {first, last, pid} = this.state;
        return this.data.scopeSteps.filter(({step, process}) => step >= first && step <= last &&
            (!pid || (this.stacks.processes.get(process) || {pid: 0}).pid === pid));
    }

    profile() {
        return this.memo('profile', PROFILE_FIELDS, () => buildProfile(this, this.view()));
    }

    /** The outermost calls that are shown once, and left out of each stack of a scope. */
    sharedCalls() {
        return this.memo('shared', PROFILE_FIELDS, () => this.stacks.sharedBy(
            this.isScoped() ? this.profile().entries.map(entry => entry.row) : []));
    }

    /** Whether stacks have to say whose they are. */
    showsProcesses() {
        return !this.state.pid && (this.data.processes.length > 1 || this.data.facts.wholeMachine);
    }

    /**
     * One of an amount's figures, in the units of the view.
     * @param {import('./quantity.js').Quantity} amount @param {boolean} isGuess
     * @param {Weight} [weight]
     */
    figure(amount, isGuess, weight = this.state.weight) {
        const {isTime} = this.view();
        if (isTime && weight === 'count') {
            return figureOf({...amount, samples: 0}, amount.blocks, 'number');
        }
        const unit = weight === 'count' ? 'number' : isTime ? 'time' : 'bytes';
        return figureOf(amount, weigh(amount, weight), unit, isGuess);
    }
}

/** @type {(keyof State)[]} */
export const PROFILE_FIELDS = ['first', 'last', 'pid', 'scope', 'view', 'weight'];
