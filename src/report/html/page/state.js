// What is selected, and all that follows from it. The address's fragment mirrors the selection.
import {Address} from '../../flame/address.js';
import {lowerBound} from './data.js';
import {byId} from './dom.js';
import {focusPanel, keepingPlace} from './place.js';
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
 * @property {string} through the name of a function whose stacks were opened, or ''
 * @property {string} zoom the path to a frame of the flame graph
 * @property {string} order of a table, as table.js words it
 * @property {number} base the snapshot that another is compared with; 0 for the first
 * @property {number} other that other snapshot; 0 for the last
 * @property {boolean} inverted
 * @property {boolean} lines the flame graph keeps a function's lines apart
 */

/** @type {Weight[]} */
const WEIGHTS = ['actual', 'requested', 'count'];
const TEXT_FIELDS = /** @type {const} */ (['view', 'tab', 'search', 'through', 'zoom', 'order']);
/**
 * A field is dropped when one of these others changes, so that it never acts unseen.
 * @type {['through' | 'zoom', (keyof State)[]][]}
 */
const LAPSES = [['through', ['tab', 'search']], ['zoom', ['pid', 'scope', 'inverted', 'lines']]];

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
        this.address = new Address(() => {
            this.readAddress();
            this.render();
        });
        this.readAddress();
    }

    /** @returns {State} */
    initialState() {
        const {view, weight} = this.data.selection;
        return {
            first: 1, last: this.lastStep, pid: 0, scope: 0, view, weight, tab: 'flame', search: '',
            through: '', zoom: '', order: '', base: 0, other: 0, inverted: false, lines: false,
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
        const fields = this.address.read();
        const state = this.state = this.initialState();
        /** @param {string} name */
        const number = name => Number(fields.get(name)) || 0;
        if (number('from')) state.first = this.edgeNear(number('from') * 1e9) + 1;
        if (number('to')) state.last = this.edgeNear(number('to') * 1e9);
        if (this.stacks.programs.has(number('pid'))) state.pid = number('pid');
        if (this.data.scopes.some(({id}) => id === number('scope'))) state.scope = number('scope');
        for (const name of TEXT_FIELDS) state[name] = fields.get(name) || state[name];
        state.weight = WEIGHTS.find(weight => weight === fields.get('weight')) || state.weight;
        state.base = number('base');
        state.other = number('other');
        state.inverted = fields.has('inverted');
        state.lines = fields.has('lines');
        this.settle();
    }

    /** @param {string} [gesture] as for `Address.write` */
    writeAddress(gesture) {
        const {first, last, ...rest} = this.state;
        const initial = new Map(Object.entries(this.initialState()));
        const fields = new URLSearchParams();
        if (first > 1) fields.set('from', String(this.span().start / 1e9));
        if (last < this.lastStep) fields.set('to', String(this.span().end / 1e9));
        for (const [name, value] of Object.entries(rest)) {
            if (value !== initial.get(name)) fields.set(name, String(value));
        }
        this.address.write(fields, gesture);
    }

    /** Keeps the state to what the page has. */
    settle() {
        const state = this.state;
        state.first = Math.max(Math.min(state.first, this.lastStep), 1);
        state.last = Math.min(Math.max(state.last, state.first), this.lastStep);
        if (!this.data.scopeViews.length) state.scope = 0;
        if (state.tab !== 'stacks') state.through = '';
        state.view = this.view().name;
        if (!this.weights().includes(state.weight)) state.weight = 'actual';
    }

    /** @param {Partial<State>} change */
    apply(change) {
        for (const [field, causes] of LAPSES) {
            if (causes.some(cause => cause in change && change[cause] !== this.state[cause])) {
                this.state[field] = '';
            }
        }
        Object.assign(this.state, change);
        this.settle();
    }

    /** @param {Partial<State>} change @param {string} [gesture] as for `Address.write` */
    update(change, gesture) {
        this.apply(change);
        this.writeAddress(gesture);
        this.render();
    }

    /**
     * Shows a change that is still under way, and so has no place in the history yet.
     * @param {Partial<State>} change
     */
    preview(change) {
        this.apply(change);
        this.render();
    }

    /**
     * Follows a link into the explorer. It shows all that it promises, whatever was filtered.
     * @param {string} view @param {Partial<State>} change
     */
    open(view, change) {
        this.showView(view, {search: '', through: '', zoom: '', ...change});
        byId('explorer').scrollIntoView();
        focusPanel();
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
        keepingPlace(() => this.listeners.forEach(listener => listener()));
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

    /**
     * The profile of another selection than this one.
     * @param {Partial<State>} change
     * @returns {import('./profiles.js').Profile}
     */
    profileOf(change) {
        const state = {...this.state, ...change};
        return Object.assign(Object.create(this), {state, memos: new Map()}).profile();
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
