// The top of the page: what was recorded, how far it can be trusted, and whether it leaks.
import {button, byId, drawing, fill, make, picker, refill, showFigure} from './dom.js';
import {heldByStep} from './profiles.js';
import {addQuantity, figureOf, isVague, nothing} from './quantity.js';
import {hasLostBlocks} from './scans.js';
import {processTitle} from './stacks.js';
import {HEAP_MODES, hasEstimates} from './totals.js';
import {
    sayBounds, sayBytes, sayCount, sayMoment, sayRoughBytes, sayRoughSeconds, sayShare, saySpan,
} from './words.js';

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./data.js').Suspicion} Suspicion */

const SUSPECTS_SHOWN = 3;
const SUSPECT_CALLS = 4;
const CALLS_UNSEEN = 'some calls went unseen';

/** @param {Page} page */
function subjectOf({state, stacks}) {
    const programs = [...stacks.programs.values()];
    return programs.length === 1 ? programs[0] : stacks.programs.get(state.pid);
}

/** @param {Page} page */
function drawHeading(page) {
    const {data, stacks, state} = page;
    const subject = subjectOf(page);
    const {start, end} = page.span(1, page.lastStep);
    const when = new Date(data.facts.startUnixMs).toLocaleString(undefined,
        {year: 'numeric', month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit',
            timeZoneName: 'short'});
    const title = subject ? subject.name : sayCount(stacks.programs.size, 'process');
    document.title = `${title} · memtrace`;
    fill(byId('title'), [title]);
    fill(byId('subtitle'), [[
        subject && `pid ${subject.pid}`, subject && subject.allocator, when,
        !data.facts.onlyScans && (start ? saySpan(start, end) : sayMoment(end)),
    ].filter(Boolean).join(' · ')]);
    byId('title').title = subject ? subject.command : '';
    /** @type {[number, string][]} */
    const options = [...stacks.programs.values()].map(one => [one.pid, processTitle(one)]);
    refill(byId('process'), [options.length > 1 && picker('Process',
        [[0, 'All processes'], ...options], state.pid, pid => page.update({pid}))]);
}

/** @param {string} label @param {string} text @param {string} tip @param {string} [kind] */
function badge(label, text, tip, kind = '') {
    return make(`li.${kind}`, {title: tip}, label && `${label} `, make('b', {}, text));
}

/** @param {Page} page */
function overheadOf(page) {
    const {cost, work} = page.totals();
    const {start, end} = page.span();
    const {wholeMachine} = page.data.facts;
    const percent = 100 * cost / (wholeMachine ? end - start : work);
    if (!isFinite(percent)) return 'not measured';
    return (percent < 0.1 ? 'under 0.1%' : `≈ ${percent.toFixed(Number(percent < 9.95))}%`) +
        (wholeMachine ? ' of one CPU, in the probes alone' : '');
}

/** @param {Page} page */
function drawBadges(page) {
    const {facts, scans} = page.data;
    const totals = page.totals();
    if (facts.onlyScans) {
        const cpu = scans.reduce((sum, scan) => sum + scan.cpu, 0);
        fill(byId('badges'), [
            badge('Heap', 'scanned once', 'It was read with no probes, and was not stopped'),
            badge('Cost', `${sayMoment(cpu)} of CPU`, 'What memtrace itself used'),
        ]);
        return;
    }
    const modes = HEAP_MODES.filter(mode => totals[mode]).join(' and ');
    const gap = modes && facts.incomplete ? CALLS_UNSEEN : '';
    const basis = [
        totals.windowed && sayCount(totals.windows, 'window'),
        hasEstimates(totals) && `${sayCount(totals.allocated.samples, 'allocation')} seen`,
        totals.sampleBytes && `one per ${sayBytes(totals.sampleBytes)} allocated`,
    ].filter(Boolean).join(', ');
    fill(byId('badges'), [
        badge('Heap', modes + (basis && ' (estimates)') + (gap && `, but ${gap}`) || 'not traced',
            basis || gap || (modes ? 'Every call was counted' : 'The heap was not traced')),
        (facts.heap || totals.cost > 0) &&
            badge('Overhead', overheadOf(page), 'How much tracing slowed the target'),
        totals.allocated.blocks > 0 && badge('Whole stacks',
            sayShare(totals.whole / totals.allocated.blocks),
            'Allocations whose stack reaches the root of its thread'),
        facts.cpu && badge('CPU', `${facts.frequency} Hz`, `Sampler: ${facts.sampler}`),
        page.hasNotice('lost') ? badge('', 'Events were missed', 'See below', 'bad') :
            badge('', 'No event missed',
                'No table or buffer overflowed', 'good'),
    ]);
}

/** @param {import('./data.js').Data} data */
function drawAlerts({notices, selection, steps}) {
    const limits = [
        selection.pid && `pid ${selection.pid}`,
        selection.snapshot && `the time up to snapshot ${selection.snapshot}`,
        (selection.hasFrom || selection.hasTo) && 'a part of the recorded time',
    ].filter(Boolean);
    const filters = notices.filter(({level}) => level === 'selection').map(({text}) => `${text}. `);
    fill(byId('alerts'), [
        steps.start.length < 2 && make('p.alert', {}, 'The recording holds no interval yet.'),
        ...notices.filter(({level}) => level === 'caveat' || level === 'warning')
            .map(({level, text}) => make(`p.alert.${level === 'warning' ? 'bad' : ''}`, {}, text)),
        limits.length > 0 && make('p.alert.plain', {}, make('b', {}, 'This page holds only '),
            `${limits.join('; ')}.`),
        filters.length > 0 &&
            make('p.alert.plain', {}, ...filters, 'The timeline and the sizes are of all blocks.'),
    ]);
}

/** @param {Page} page */
function drawCaveats({data: {facts, notices}, stacks}) {
    fill(byId('caveats'), [
        !facts.onlyScans &&
            '≈ marks an estimate. Its range holds the true figure about 19 times in 20.',
        ...notices.filter(({level}) => level === 'context').map(({text}) => `${text}.`),
        stacks.programs.size > 1 && 'Shared pages count in the RSS of each process.',
    ].map(text => !!text && make('li', {}, text)));
    fill(byId('version'), [`memtrace ${facts.version}`]);
}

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

/** @param {Page} page @param {number[]} history */
function sparkline({data: {steps}, lastStep}, history) {
    const most = Math.max(...history, 1), start = steps.start[1];
    const length = steps.end[lastStep] - start || 1;
    const line = 'M' + history.map((held, step) =>
        `${step && 1000 * (steps.end[step] - start) / length} ${100 - 96 * held / most}`).join('L');
    return make('div.sparkline', {title: 'What it held, over the time of the page'},
        drawing({area: `${line}V100H0Z`, line}));
}

/** @param {Page} page @param {Suspicion} suspect @param {number[]} history */
function showSuspect(page, suspect, history) {
    const {amount, row, isGuess} = suspect;
    const process = page.stacks.processOf(row);
    const blocks = figureOf(amount, amount.blocks, 'number', isGuess).text;
    /** @param {string} term @param {import('./dom.js').Child[]} children */
    const fact = (term, ...children) => [make('dt', {}, term), make('dd', {}, ...children)];
    return make(`article.suspect.${suspect.weak ? 'weak' : ''}`, {},
        make('div', {}, make('p.rate', {}, growthOf(suspect)),
            sparkline(page, history)),
        make('dl', {},
            ...fact('Holds', showFigure(figureOf(amount, amount.actual, 'bytes', isGuess)),
                ` in ${blocks} block${amount.blocks === 1 ? '' : 's'}`),
            ...fact('Ages', `${suspect.agesCut ? 'beyond' : 'up to ≈'} ` +
                `${sayRoughSeconds(suspect.oldestSeconds)}, ` +
                `half over ${sayRoughSeconds(suspect.medianSeconds)}`),
            ...fact('Evidence', amount.samples > 0 && `${sayCount(amount.samples, 'block')} seen: `,
                suspect.evidence),
            ...suspect.stacks ? fact('Sum of', sayCount(suspect.stacks, 'stack'),
                ` that share their first ${sayCount(suspect.sharedCalls || 0, 'call')}`,
                '; this is the fastest') : [],
            ...suspect.since ? fact('Began', `at ≈ ${sayRoughSeconds(suspect.since / 1e9)}`) : [],
            ...suspect.fromMemory ? fact('Rate', 'its share of the growth of memory') : [],
            ...process && page.showsProcesses() ? fact('Process', processTitle(process)) : [],
            ...page.stacks.threadOf(row) ? fact('On', page.stacks.threadOf(row)) : []),
        page.stacks.showStack(row, 0, SUSPECT_CALLS));
}

/** @param {import('./data.js').LeakSearch} search @param {boolean} incomplete */
function doubtsOf({judged, tooShort, unexplainedRate, unattributedRate, windowed}, incomplete) {
    const growth = `RSS grows by about ${sayRoughBytes(unexplainedRate)}/s`;
    return [
        judged > 0 && tooShort > 0 &&
            `Too short a time to tell for ${sayCount(tooShort, 'process')}.`,
        unattributedRate > 0 && `RSS grows by about ${sayRoughBytes(unattributedRate)}/s, and ` +
            'the traced heap with it, but no stack was seen to grow steadily enough to be ' +
            'blamed. The live view shows what holds it. Trace for longer' +
            (windowed ? ', or raise --budget.' : '.'),
        unexplainedRate > 0 && incomplete && `${growth}, which may be the calls that went unseen.`,
        unexplainedRate > 0 && !incomplete && `${growth}, and the ` +
            'traced heap does not. Look for memory mapped outside the allocator (--mmap), first ' +
            'touches of older memory (--faults), or fragmentation.' +
            (windowed ? ' A leak too rare for the windows so far looks the same.' : ''),
    ];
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
 * All that bears on the verdict for the selected process.
 * @param {Page} page
 */
function findingsOf(page) {
    const {pid} = page.state;
    const {suspicions, searches, exits: all} =
        page.data.leaks || {suspicions: [], searches: [], exits: [], suppressed: 0};
    const exits = all.filter(exit => !pid || exit.pid === pid);
    const search = searches.find(one => one.pid === pid);
    const exited = new Set(exits.map(exit => exit.pid));
    // A process that was counted to its exit needs no time to be judged.
    const excused = searches.length > 1 ?
        searches.filter(one => one.tooShort && exited.has(one.pid)).length : exits.length;
    return {
        suspects: suspicions.filter(({row}) => !pid || page.stacks.pidOf(row) === pid),
        search: search && {...search, tooShort: Math.max(search.tooShort - excused, 0)},
        exits,
        unfreed: exits.reduce((sum, {amount}) => addQuantity(sum, amount), nothing()),
        undecided: exits.reduce((sum, exit) => sum + exit.undecided, 0),
    };
}

/** @param {Page} page @param {ReturnType<typeof findingsOf>} findings */
function headlineOf(page, {suspects, search, exits, unfreed, undecided}) {
    const totals = page.allTimeTotals();
    const never = `${sayBytes(unfreed.actual)} in ${sayCount(unfreed.blocks, 'block')} never freed`;
    if (suspects.length) {
        return ['bad', sayCount(groupsOf(suspects).length, 'leak suspect'),
            'old and still growing' + (unfreed.blocks ? `; ${never} by the exit` : '')];
    }
    if (unfreed.blocks) return ['bad', never, 'by the exit, beside what the runtime keeps once'];
    if (totals.stopped && !totals.allocated.blocks) {
        return ['', 'No verdict on leaks', 'no allocation was recorded'];
    }
    if (search && (search.judged || exits.length)) {
        if (page.data.facts.incomplete) return ['weak', 'No verdict on leaks', CALLS_UNSEEN];
        if (hasLostBlocks(page)) return ['weak', 'No leak suspect', 'but a scan found lost blocks'];
        const isSure = !search.tooShort && !search.unexplainedRate && !search.unattributedRate &&
            !undecided && !page.hasNotice('lost') && !page.hasNotice('killed');
        return [isSure ? 'good' : 'weak', 'No leak suspect', !isSure ? 'but not conclusively' :
            exits.length ? 'all that was traced to an exit was freed' : ''];
    }
    if (search && search.tooShort) {
        return ['', 'No verdict on leaks', 'too little time was recorded to tell'];
    }
    const isTraced = HEAP_MODES.some(mode => totals[mode]);
    return ['', 'No verdict on leaks', isTraced ? '' : 'no heap was traced'];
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

/** @param {Page} page */
function drawVerdict(page) {
    const {leaks} = page.data, findings = findingsOf(page);
    const {suspects, search, exits, unfreed, undecided} = findings;
    const shown = groupsOf(suspects).slice(0, SUSPECTS_SHOWN);
    const histories = heldByStep(page, shown.map(group => group.map(({row}) => row)));
    const remains = shown.length ? [] : exits.flatMap(exit => exit.largest)
        .sort((one, other) => other.amount.actual - one.amount.actual).slice(0, SUSPECTS_SHOWN);
    const [kind, title, detail] = headlineOf(page, findings);
    const {incomplete} = page.data.facts;
    const sentences = !search ? [] : [
        ...kind === 'bad' || !search.judged || incomplete ? [] : search.smallestLeaks,
        ...doubtsOf(search, incomplete),
    ];
    if (undecided) {
        sentences.push(`Not counted: ${sayCount(undecided, 'block')} of threads that may have ` +
            'been joined. Only a recording with all mappings (--mmap) can tell.');
    }
    if (leaks && leaks.suppressed) {
        sentences.push(`Suppressions hide ${sayCount(leaks.suppressed, 'suspect')}.`);
    }
    /** @param {string} label @param {string} view */
    const link = (label, view) => button(label,
        () => page.open(view, {scope: 0, tab: 'stacks', first: 1, last: page.lastStep}));
    byId('verdict').className = `card ${kind}`;
    fill(byId('verdict'), [
        make('header', {}, make('h2', {}, title), make('span.note', {}, detail),
            make('span.note', {id: 'verdict-time'}),
            suspects.length > shown.length &&
                link(`All ${sayCount(suspects.length, 'stack')}`, 'leaks'),
            unfreed.blocks > 0 && link('Live stacks', 'live')),
        ...shown.map(([first], index) => showSuspect(page, first.group || first, histories[index])),
        ...remains.map(one => showRemains(page, one)),
        ...sentences.map(text => !!text && make('p', {}, text)),
    ]);
}

/** @param {Page} page */
export function mountSummary(page) {
    drawAlerts(page.data);
    byId('verdict').hidden = page.data.facts.onlyScans;
    page.watch(['pid'], () => {
        drawHeading(page);
        drawVerdict(page);
        drawCaveats(page);
    });
    page.watch(['pid', 'first', 'last'], () => {
        const {stopped} = page.totals();
        drawBadges(page);
        fill(byId('stopped'), [stopped > 0 && make('p.alert', {},
            make('b', {}, `Recording was stopped for ${sayMoment(stopped)} of this time. `),
            'Only frees were seen meanwhile, and rates leave it out.')]);
        fill(byId('verdict-time'),
            [!page.hasAllTime() && !!page.data.leaks && 'over all the time, not the selection']);
    });
}
