// The scans of the selected time: which of them count, and their parts of RSS and swap.
import {button, byId, fill, make, note, place, showExact, withCode} from './dom.js';
import {sayBytes, sayCount, sayMoment, sayShare} from './words.js';

// These parts are listed only if there is something in them.
const RARE = ['unread', 'java_heap', 'metaspace', 'code_cache'];

/** @typedef {import('./state.js').Page} Page */
/** @typedef {import('./data.js').Scan} Scan */

const ANSWERS_SHOWN = 3;
/** As in `enum scan_depth`. */
const CENSUS = 1, WHOLE = 2;

/**
 * Each selected pid's last scan that reached a depth. One of another program replaces all before.
 * @param {Page} page @param {number} depth
 */
export function lastScans({data, state}, depth) {
    /** @type {Map<number, Scan>} */
    const last = new Map();
    for (const scan of data.scans) {
        if (scan.step < state.first || scan.step > state.last) continue;
        if (state.pid && scan.pid !== state.pid) continue;
        if (scan.depth >= depth) last.set(scan.pid, scan);
        else if ((last.get(scan.pid) || scan).process !== scan.process) last.delete(scan.pid);
    }
    return [...last.values()];
}

/**
 * Each selected pid's last scan that walked its heap, or else its last.
 * @param {Page} page
 */
function shownScans(page) {
    const walked = new Map(lastScans(page, CENSUS).map(scan => [scan.pid, scan]));
    return lastScans(page, 0).map(scan => walked.get(scan.pid) || scan);
}

/**
 * Whether any scan of the selected process found some, at any time.
 * @param {Page} page
 */
export function hasLostBlocks({data, state}) {
    return data.scans.some(({pid, lost}) => lost > 0 && (!state.pid || pid === state.pid));
}

/** @param {(number | null)[]} parts */
export function totalOf(parts) {
    return parts.reduce((/** @type {number} */ sum, bytes) => sum + (bytes || 0), 0);
}

/**
 * A part is null if none of the scans knows it.
 * @param {Page} page @param {Pick<Scan, 'parts'>[]} scans
 */
export function partsOf({data}, scans) {
    return data.parts.map((_, part) => scans.every(({parts}) => parts[part] === null) ? null :
        totalOf(scans.map(({parts}) => parts[part])));
}

/** @param {Scan[]} scans */
export function sayScanTimes(scans) {
    const times = scans.map(({time}) => time).sort((one, other) => one - other);
    const first = sayMoment(times[0]), last = sayMoment(times[times.length - 1]);
    return first === last ? `at ${last}` : `from ${first} to ${last}`;
}

/** @param {Page} page @param {Scan[]} scans */
function showParts(page, scans) {
    const parts = partsOf(page, scans), total = totalOf(parts);
    let before = 0;
    const pieces = page.data.parts.map(({name, words}, part) => {
        const share = (parts[part] || 0) / total;
        before += share;
        return share > 0 && place(make(`span.${name}`, {title: words}), before - share, share);
    });
    const lines = page.data.parts.map(({name, words}, part) => {
        const bytes = parts[part];
        return (bytes !== 0 || !RARE.includes(name)) && make(`li.${name}`, {'data-part': name},
            bytes === null ? make('span.figure', {}, 'unknown') : showExact(bytes, sayBytes),
            make('span.note', {}, bytes !== null && sayShare(bytes / total)),
            make('span', {}, words));
    });
    return total > 0 ? [make('div.parts', {}, ...pieces), make('ul.parts', {}, ...lines)] : [];
}

/** @param {Scan} scan @param {Scan | undefined} whole its pid's last such */
function showFindings(scan, whole) {
    const earlier = whole !== scan && whole;
    const doubts = earlier ? earlier.notes.filter(({kind}) => kind === 'doubt') : [];
    return [
        make('p.answer', {}, ...withCode(scan.answer)),
        earlier && make('p.answer', {},
            `By the scan at ${sayMoment(earlier.time)}, ${earlier.lostWords}.`),
        ...[...scan.notes, ...doubts].map(({kind, heading, text}) =>
            make(`p.remark.${kind === 'free' ? 'plain' : 'weak'}`, {},
                make('b', {}, `${heading}: `), ...withCode(`${text}.`))),
    ];
}

/** @param {Page} page @param {Scan[]} scans @param {Scan[]} wholes */
function showHeader(page, scans, wholes) {
    /** @param {string} label @param {string} view */
    const link = (label, view) => button(label,
        () => page.open(view, {scope: 0, tab: view === 'lost' ? 'stacks' : 'flame'}));
    const isOffered = page.data.views.some(({name}) => name === 'holders');
    return make('header', {}, make('h2', {}, 'Memory'),
        make('span.note', {},
            `${sayBytes(totalOf(partsOf(page, scans)))} of RSS and swap`,
            scans.length > 1 && ` in ${sayCount(scans.length, 'scanned process')}`,
            !page.data.facts.onlyScans &&
                `, by the last scan${scans.length > 1 ? 's,' : ''} ${sayScanTimes(scans)}`),
        make('span.tools', {},
            isOffered && wholes.some(({lost}) => lost) && link('Lost blocks', 'lost'),
            isOffered && wholes.length > 0 && link('Holders', 'holders')));
}

/** @param {Page} page */
function drawMemory(page) {
    const scans = shownScans(page), wholes = lastScans(page, WHOLE);
    /** @param {Scan} scan */
    const wholeOf = scan => wholes.find(({pid}) => pid === scan.pid);
    /** @param {Scan} scan */
    const losesBlocks = scan => Number((wholeOf(scan) || scan).lost > 0);
    const isSure = wholes.length === scans.length && !wholes.some(({isPartial}) => isPartial);
    scans.sort((one, other) =>
        losesBlocks(other) - losesBlocks(one) || totalOf(other.parts) - totalOf(one.parts));
    byId('memory').className =
        `card ${!scans.length ? '' : scans.some(losesBlocks) ? 'bad' : isSure ? 'plain' : 'weak'}`;
    fill(byId('memory'), !scans.length ? [
        make('header', {}, make('h2', {}, 'Memory'),
            make('span.note', {}, 'The page has no scan of the selected time and process.')),
    ] : [
        showHeader(page, scans, wholes),
        ...scans.slice(0, ANSWERS_SHOWN).flatMap(scan => showFindings(scan, wholeOf(scan))),
        scans.length > ANSWERS_SHOWN && note('Choose a process at the top for the other ' +
            `${sayCount(scans.length - ANSWERS_SHOWN, 'scan')}.`),
        ...showParts(page, scans),
        page.data.omittedScans > 0 && !page.hasAllTime() &&
            note(`${sayCount(page.data.omittedScans, 'scan')} did not fit in this page, so the ` +
                'selected time may have a later one. Export with --from and --to to see it.'),
    ]);
}

/** @param {Page} page */
export function mountMemory(page) {
    byId('memory').hidden = !page.data.scans.length;
    if (page.data.scans.length) page.watch(['pid', 'first', 'last'], () => drawMemory(page));
}
