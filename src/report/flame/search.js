// Finds frames by a text or a regular expression, for the HTML page and for SVG files alike.

const ELLIPSIS = '…';
/** An alternative that is all in brackets, as the names of many frames are. */
const BRACKETED = /(^|\|)(\[[^\]]*\])(?=\||$)/g;

/** @param {string} text */
function escaped(text) {
    return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/**
 * Gives null for what is no regular expression, and for one that even an empty name would match.
 * @param {string} text @param {boolean} ignoresCase
 */
function patternOf(text, ignoresCase) {
    try {
        const source = text.replace(BRACKETED, (_, bar, name) => bar + escaped(name));
        const pattern = new RegExp(source, ignoresCase ? 'i' : '');
        return pattern.test('') ? null : pattern;
    } catch (notOne) {
        return null;
    }
}

/**
 * Says which items hold the text. Names are full of special characters, so it counts as a regular
 * expression only if none does. Gives null for a blank text.
 * @param {string} search
 * @param {string[][]} items each as its texts in the order in which they are shown
 * @param {boolean} ignoresCase
 * @returns {{found: boolean[], isPattern: boolean} | null}
 */
export function find(search, items, ignoresCase) {
    /** @param {string} text */
    const plain = text => (ignoresCase ? text.toLowerCase() : text).replace(/\s+/g, ' ');
    /** @param {string} text */
    const stem = text => text.endsWith(ELLIPSIS) ? text.slice(0, -1) : text;
    const wanted = stem(plain(search.trim()));
    if (!wanted) return null;

    // Either of the two may have been cut short.
    const found = items.map(texts => {
        const text = plain(texts.join(' '));
        return text.includes(wanted) || text !== stem(text) && wanted.startsWith(stem(text));
    });
    const pattern = !found.includes(true) && patternOf(search.trim(), ignoresCase);
    if (!pattern) return {found, isPattern: false};
    return {found: items.map(texts => texts.some(text => pattern.test(text))), isPattern: true};
}
