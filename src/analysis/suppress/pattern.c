#include "analysis/suppress/pattern.h"

#include <string.h>

bool pattern_matches(const char *pattern, const char *text)
{
    bool at_start = *pattern == '^';
    const char *piece = pattern + at_start, *end = piece + strlen(piece);
    bool at_end = end > piece && end[-1] == '$';
    size_t left = strlen(text);

    /* Taking each piece at its earliest place leaves the most room for the rest. */
    for (end -= at_end;; at_start = false) {
        const char *star = memchr(piece, '*', (size_t)(end - piece));
        size_t length = (size_t)((star ? star : end) - piece);

        if (length > left)
            return false;
        if (!star && at_end)
            return (!at_start || length == left) && !memcmp(text + left - length, piece, length);

        const char *found = memmem(text, at_start ? length : left, piece, length);
        if (!found || !star)
            return found != NULL;
        left -= (size_t)(found - text) + length;
        text = found + length;
        piece = star + 1;
    }
}
