// The first thing in the page: why memory grows, and what to run next.
import {button, byId, fill, make, withCode} from './dom.js';
import {hasLostBlocks} from './scans.js';
import {findingsOf} from './suspects.js';

/** @typedef {import('./state.js').Page} Page */

/**
 * The command is selected too, for where the clipboard is refused.
 * @param {string} command
 */
function showCommand(command) {
    const code = make('code', {id: 'next'}, command);
    const copy = button('Copy', async () => {
        const selection = getSelection();
        if (selection) selection.selectAllChildren(code);
        try {
            await navigator.clipboard.writeText(command);
            copy.textContent = 'Copied';
        } catch (refused) {
            copy.textContent = document.execCommand('copy') ? 'Copied' : 'Press Ctrl-C';
        }
    }, {'aria-live': 'polite'});
    return make('div.command', {}, code, copy);
}

/**
 * Green is only for a run in which nothing else gives cause for doubt.
 * @param {Page} page @param {import('./data.js').Diagnosis} diagnosis
 */
function toneOf(page, {cause, confidence}) {
    const {suspects, unfreed, undecided} = findingsOf(page);
    if (!cause) return '';
    if (cause !== 'none') return confidence === 'possible' ? 'weak' : 'bad';
    return suspects.length || unfreed.blocks || undecided || hasLostBlocks(page) ||
        page.data.facts.incomplete || page.hasNotice('lost') || page.hasNotice('killed') ?
        'weak' : 'good';
}

/** @param {Page} page */
function drawDiagnosis(page) {
    const {leaks} = page.data, card = byId('diagnosis');
    const diagnosis = leaks && leaks.diagnoses.find(({pid}) => pid === page.state.pid);
    card.hidden = !diagnosis;
    if (!diagnosis) return;
    card.className = `card ${toneOf(page, diagnosis)}`;
    fill(card, [
        make('p.statement', {}, ...withCode(diagnosis.summary)),
        diagnosis.next && showCommand(diagnosis.next),
    ]);
}

/** @param {Page} page */
export function mountDiagnosis(page) {
    const remark = make('p.note', {id: 'diagnosis-time'},
        'This and the suspects are of all the time, not the selection.');
    page.watch(['pid'], () => {
        drawDiagnosis(page);
        byId('diagnosis').append(remark);
    });
    page.watch(['first', 'last'], () => remark.hidden = page.hasAllTime());
}
