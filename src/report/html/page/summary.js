// The top of the page: what was recorded, and how far it can be trusted.
import {byId, fill, make, picker, refill} from './dom.js';
import {processTitle} from './stacks.js';
import {HEAP_MODES, hasEstimates} from './totals.js';
import {sayBytes, sayCount, sayMoment, sayShare, saySpan} from './words.js';

/** @typedef {import('./state.js').Page} Page */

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

/** @param {Page} page */
export function mountSummary(page) {
    drawAlerts(page.data);
    page.watch(['pid'], () => {
        drawHeading(page);
        drawCaveats(page);
    });
    page.watch(['pid', 'first', 'last'], () => {
        const {stopped} = page.totals();
        drawBadges(page);
        fill(byId('stopped'), [stopped > 0 && make('p.alert', {},
            make('b', {}, `Recording was stopped for ${sayMoment(stopped)} of this time. `),
            'Only frees were seen meanwhile, and rates leave it out.')]);
    });
}
