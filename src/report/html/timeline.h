/* Sorts a replay's epochs into time buckets, from which the page adds up any run of them. */
#pragma once

#include "report/html/page_scans.h"
#include "report/html/stack_cells.h"

/* It must not move. */
struct timeline {
    struct replay *replay;
    struct stack_rows rows;
    struct time_buckets steps;  /* stacks and totals: what can be selected */
    struct time_buckets points; /* totals alone, and so finer: what is drawn */
    struct stack_cells *stack_cells;
    struct page_scans scans;
    struct table left; /* pid to the bytes, a double, that it held as it ended; 0 has all */
    uint64_t lost;     /* the sum of all losses so far */
};

/* Runs the replay, for all its views. The caller frees the timeline whatever the result. */
int timeline_run(struct timeline *timeline, struct replay *replay, struct error *error);
void timeline_free(struct timeline *timeline);
