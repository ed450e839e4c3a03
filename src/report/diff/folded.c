#include "report/diff/writers.h"

#include <inttypes.h>

void diff_write_folded(FILE *out, const struct comparison *comparison, unsigned top)
{
    const struct difference *total = &comparison->total;

    (void)top;
    if (total->estimates[OLD] || total->estimates[NEW])
        log_line(
            "some figures are estimates; the other formats mark the differences " WITHIN_RANGE);
    notices_log(&comparison->notices);
    array_each (change, &comparison->changes.list) {
        for (size_t i = 0; i < change->depth; i++) {
            for (const char *at = change->frames[i].name; *at; at++)
                putc_unlocked(*at == ';' ? ':' : *at, out);
            putc_unlocked(i + 1 < change->depth ? ';' : ' ', out);
        }
        fprintf(out, "%" PRId64 " %" PRId64 "\n", change->difference.values[OLD],
                change->difference.values[NEW]);
    }
}
