#include "report/csv.h"

#include <inttypes.h>

void csv_write_header(FILE *out)
{
    fputs(
        "timestamp, total-requested, max-actual, present-actual, max-single, nAllocs, nDeallocs\n",
        out);
}

void csv_write_row(FILE *out, const struct interval_row *row)
{
    const struct period_figures *run = &row->totals->over[PERIOD_RUN];
    uint64_t milliseconds = row->aggregator->spans[PERIOD_RUN].end_ns / NS_PER_MS;

    fprintf(out, "%" PRIu64 ", %" PRId64 ", %" PRIu64 ", %" PRId64 ", ", milliseconds,
            run->allocated.requested, run->peak_actual, row->totals->live.actual);
    fprintf(out, "%" PRIu64 ", %" PRId64 ", %" PRId64 "\n", run->largest_request,
            run->allocated.blocks, run->freed.blocks);
}
