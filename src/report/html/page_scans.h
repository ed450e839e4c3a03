/* The scans that a page holds, in bounded memory: they thin out as the recording goes on. */
#pragma once

#include "analysis/replay.h"
#include "report/html/stack_rows.h"
#include "report/html/time_buckets.h"
#include "report/json/writer.h"

/* All zeroes is an empty one. */
struct page_scans {
    ARRAY(struct kept_scan) list; /* the oldest of each pid first */
    size_t load;                  /* about the number of their sums */
    size_t most_load;
    uint32_t grain; /* a scan gives way to a later one in the same run of 2^grain epochs */
    size_t omitted;
};

void page_scans_add(struct page_scans *scans, const struct process_definition *process,
                    uint32_t epoch, const struct scan *scan);
/* Adds all that an aggregator has, such as those that --keep has left of the dropped time. */
void page_scans_add_kept(struct page_scans *scans, const struct aggregator *aggregator);
/* Writes `scans`, `omittedScans` and `parts`, and gives their stacks rows. */
void page_scans_write(struct json *json, const struct page_scans *scans,
                      const struct replay *replay, const struct time_buckets *steps,
                      struct stack_rows *rows);
void page_scans_free(struct page_scans *scans);
