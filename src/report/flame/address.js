// Keeps what is shown in the address's fragment, so that Back, a reload and a link all restore it.

export class Address {
    /** @param {() => void} restore is called when the browser has gone to another fragment */
    constructor(restore) {
        this.gesture = '';
        addEventListener('popstate', () => {
            this.gesture = '';
            restore();
        });
    }

    read() {
        return new URLSearchParams(location.hash.slice(1));
    }

    /**
     * Adds an entry to the history. The changes of one gesture, such as typing, share an entry.
     * @param {URLSearchParams} fields @param {string} [gesture]
     */
    write(fields, gesture = '') {
        if (`${fields}` === `${this.read()}`) return;
        try {
            if (gesture && gesture === this.gesture) history.replaceState(null, '', `#${fields}`);
            else history.pushState(null, '', `#${fields}`);
        } catch (refused) {
            // Sandboxed frames forbid it, and some browsers limit how often it is done.
        }
        this.gesture = gesture;
    }
}
