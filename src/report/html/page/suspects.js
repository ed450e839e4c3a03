// The stacks that keep growing, and those whose blocks were never freed by an exit.
import {button, byId, drawing, fill, make, showFigure} from './dom.js';
import {heldByStep} from './profiles.js';
import {addQuantity, figureOf, isVague, nothing} from './quantity.js';
import {processTitle} from './stacks.js';
import {
    sayBounds, sayBytes, sayCount, sayNumber, sayRoughBytes, sayRoughSeconds,
} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./data.js').Suspicion} Suspicion */
/** @typedef {import('./dom.js').Child} Child */

const SUSPECTS_SHOWN = 3;
const SUSPECT_CALLS = 4;
/** @type {Record<string, string>} */
const CAUSES = {
    lost: 'nothing points to its blocks',
    retained: 'something still points to its blocks',
    mappings: 'memory outside the allocator that stays mapped',
};

/** @param {Suspicion} suspect */
export function growthOf({rate, low, high, estimate, amount, fromMemory}) {
    const bounds = {low, high};
    const range = sayBounds(bounds, sayRoughBytes);
    const vague = estimate && isVague(amount) && !fromMemory;
    const text = !estimate ? `+${sayBytes(rate)}` : vague ? range : `≈ +${sayRoughBytes(rate)}`;
    return showFigure({
        value: rate,
        text,
        range: estimate && !vague ? range : '',
        bounds: estimate ? bounds : null,
        isVague: vague,
    }, '/s');
}

/** @param {Suspicion} suspect */
function sayCause({cause, confidence}) {
    return `${cause || 'leak'}, ${confidence}`;
}

/**
 * The names on the path to its blocks, from the root.
 * @param {Page} page @param {Suspicion} suspect
 */
function holdersOf({stacks}, {holder}) {
    return holder < 0 ? [] : Array.from(stacks.framesOf(holder), call => stacks.calls[call].name);
}

/**
 * What a table says of it.
 * @param {Page} page @param {Suspicion} suspect
 */
export function tagsOf(page, suspect) {
    const [root] = holdersOf(page, suspect);
    return [sayCause(suspect), root && `held through ${root}`, suspect.isSlowing && 'slowing',
        suspect.wasFreed && 'freed at the exit', suspect.evidence].flatMap(tag => tag || []);
}

/**
 * Only traced blocks have a history, so there is none for mappings or for an unknown stack.
 * @param {Page} page @param {number[]} history
 */
function sparkline({data: {steps}, lastStep}, history) {
    const most = Math.max(...history), start = steps.start[1];
    if (most <= 0) return null;
    const length = steps.end[lastStep] - start || 1;
    const line = 'M' + history.map((held, step) =>
        `${step && 1000 * (steps.end[step] - start) / length} ${100 - 96 * held / most}`).join('L');
    return make('div.sparkline', {title: 'What it held, over the time of the page'},
        drawing({area: `${line}V100H0Z`, line}));
}

/**
 * Each is a term and what is said of it.
 * @param {Page} page @param {Suspicion} suspect @returns {([string, ...Child[]] | false)[]}
 */
function factsOf(page, suspect) {
    const {amount, row, isGuess, cause} = suspect, holders = holdersOf(page, suspect);
    const process = page.showsProcesses() && page.stacks.processOf(row);
    const blocks = figureOf(amount, amount.blocks, 'number', isGuess).text;
    return [
        ['Cause', make('b', {}, sayCause(suspect)), cause in CAUSES && `: ${CAUSES[cause]}`],
        holders.length > 0 && ['Holder', make('code', {}, holders.join(' → '))],
        // Only scans measure it, and they give a cause.
        (suspect.isSlowing || !!cause) && ['Growth', suspect.isSlowing ? 'slowing' : 'not slowing'],
        [suspect.wasFreed ? 'Held' : 'Holds',
            showFigure(figureOf(amount, amount.actual, 'bytes', isGuess)),
            amount.blocks > 0 && cause !== 'mappings' &&
                make('span', {}, ' in ', make('span.figure', {}, blocks),
                    amount.blocks === 1 ? ' block' : ' blocks'),
            suspect.wasFreed && ', all freed as the process exited'],
        suspect.oldestSeconds > 0 && ['Ages', `${suspect.agesCut ? 'beyond' : 'up to ≈'} ` +
            `${sayRoughSeconds(suspect.oldestSeconds)}, ` +
            `half over ${sayRoughSeconds(suspect.medianSeconds)}`],
        ['Evidence', suspect.evidence, suspect.seen > 0 && ` (${sayNumber(suspect.seen)} seen)`],
        !!suspect.stacks && ['Sum of', sayCount(suspect.stacks, 'stack'),
            ` that share their first ${sayCount(suspect.sharedCalls || 0, 'call')}`,
            '; this is the fastest'],
        suspect.since > 0 && ['Began', `at ≈ ${sayRoughSeconds(suspect.since / 1e9)}`],
        suspect.fromMemory && ['Rate', 'its share of the growth of memory'],
        !!process && ['Process', processTitle(process)],
        !!page.stacks.threadOf(row) && ['On', page.stacks.threadOf(row)],
    ];
}

/** @param {Page} page @param {Suspicion} suspect @param {number[]} history */
function showSuspect(page, suspect, history) {
    const facts = factsOf(page, suspect).flatMap(fact =>
        fact ? [make('dt', {}, fact[0]), make('dd', {}, ...fact.slice(1))] : []);
    return make(`article.suspect.${suspect.weak ? 'weak' : ''}`, {},
        make('div', {}, make('p.rate', {}, growthOf(suspect)),
            suspect.cause !== 'mappings' && sparkline(page, history)),
        make('dl', {}, ...facts),
        page.stacks.showStack(suspect.row, 0, SUSPECT_CALLS, suspect.site));
}

/** @param {Page} page @param {{row: number, amount: import('./quantity.js').Quantity}} remains */
function showRemains(page, {row, amount}) {
    const process = page.showsProcesses() && page.stacks.processOf(row);
    return make('article.suspect', {},
        make('p.rate', {}, showFigure(figureOf(amount, amount.actual, 'bytes'))),
        make('p', {}, `${sayCount(amount.blocks, 'block')} never freed`,
            process && ` by ${processTitle(process)}`),
        page.stacks.showStack(row, 0, SUSPECT_CALLS));
}

/**
 * Of the selected process.
 * @param {Page} page
 */
export function findingsOf(page) {
    const {pid} = page.state;
    const {suspicions, exits: all, suppressed} =
        page.data.leaks || {suspicions: [], exits: [], suppressed: 0};
    const exits = all.filter(exit => !pid || exit.pid === pid);
    return {
        suspects: suspicions.filter(({row}) => !pid || page.stacks.pidOf(row) === pid),
        suppressed,
        exits,
        unfreed: exits.reduce((sum, {amount}) => addQuantity(sum, amount), nothing()),
        undecided: exits.reduce((sum, exit) => sum + exit.undecided, 0),
    };
}

/**
 * The suspects, each with the rest of its group.
 * @param {Suspicion[]} suspects
 */
function groupsOf(suspects) {
    const groups = [];
    for (let next = 0; next < suspects.length;) {
        const {stacks = 1} = suspects[next].group || {};
        groups.push(suspects.slice(next, next + stacks));
        next += stacks;
    }
    return groups;
}

/**
 * A tone, a title and a remark; or null if there is nothing to tell.
 * @param {Page} page @param {ReturnType<typeof findingsOf>} findings
 */
function headlineOf(page, {suspects, suppressed, exits, unfreed, undecided}) {
    const never = `${sayBytes(unfreed.actual)} in ${sayCount(unfreed.blocks, 'block')} never freed`;
    if (suspects.length) {
        const isWeak = !unfreed.blocks && suspects.every(one => one.confidence === 'possible');
        return [isWeak ? 'weak' : 'bad', sayCount(groupsOf(suspects).length, 'leak suspect'),
            unfreed.blocks ? `${never} by the exit` : ''];
    }
    if (unfreed.blocks) return ['bad', never, 'by the exit, beside what the runtime keeps once'];
    if (undecided || suppressed) return ['weak', 'No leak suspect', ''];
    const isSure = !page.data.facts.incomplete && !page.hasNotice('lost');
    return exits.length && isSure ? ['good', 'All that was traced to an exit was freed', ''] : null;
}

/** @param {Page} page */
function drawSuspects(page) {
    const findings = findingsOf(page), headline = headlineOf(page, findings);
    byId('suspects').hidden = !headline;
    if (!headline) return;
    const {suspects, suppressed, exits, unfreed, undecided} = findings;
    const shown = groupsOf(suspects).slice(0, SUSPECTS_SHOWN);
    const histories = heldByStep(page, shown.map(group => group.map(({row}) => row)));
    const remains = shown.length ? [] : exits.flatMap(exit => exit.largest)
        .sort((one, other) => other.amount.actual - one.amount.actual).slice(0, SUSPECTS_SHOWN);
    const [tone, title, remark] = headline;
    /** @param {string} label @param {string} view */
    const link = (label, view) => button(label,
        () => page.open(view, {scope: 0, tab: 'stacks', first: 1, last: page.lastStep}));
    byId('suspects').className = `card ${tone}`;
    fill(byId('suspects'), [
        make('header', {}, make('h2', {}, title), make('span.note', {}, remark),
            make('span.tools', {},
                suspects.length > shown.length &&
                    link(`All ${sayCount(suspects.length, 'stack')}`, 'leaks'),
                unfreed.blocks > 0 && link('Live stacks', 'live'))),
        ...shown.map(([first], index) => showSuspect(page, first.group || first, histories[index])),
        ...remains.map(one => showRemains(page, one)),
        undecided > 0 && make('p', {}, `Not counted: ${sayCount(undecided, 'block')} of threads ` +
            'that may have been joined. Only a recording with all mappings (--mmap) can tell.'),
        suppressed > 0 && make('p', {}, `Suppressions hide ${sayCount(suppressed, 'suspect')}.`),
    ]);
}

/** @param {Page} page */
export function mountSuspects(page) {
    page.watch(['pid'], () => drawSuspects(page));
}
