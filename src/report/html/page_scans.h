/* The scans that a page holds, whose sums take bounded memory: they thin out as the recording goes
 * on. The parts of RSS are small, and are kept of every scan. */
#pragma once

#include "analysis/replay.h"
#include "report/html/stack_rows.h"
#include "report/html/time_buckets.h"
#include "report/json/writer.h"

struct scanned_parts {
    int32_t pid;
    uint32_t process;
    uint32_t epoch;
    uint64_t time_ns;
    enum scan_depth depth;
    unsigned known; /* a bit for each part */
    uint64_t parts[MEMORY_PART_COUNT];
};

/* All zeroes is an empty one. */
struct page_scans {
    ARRAY(struct kept_scan) list; /* the oldest of each pid first */
    size_t load;                  /* about the number of their sums */
    size_t most_load;
    uint32_t grain; /* a scan gives way to a later one in the same run of 2^grain epochs */
    size_t omitted;
    ARRAY(struct scanned_parts) history;
};

void page_scans_add(struct page_scans *scans, const struct process_definition *process,
                    uint32_t epoch, const struct scan *scan);
/* Adds all that an aggregator has, such as those that --keep has left of the dropped time. */
void page_scans_add_kept(struct page_scans *scans, const struct aggregator *aggregator);
/* Writes `scans`, `omittedScans`, `parts` and `partsHistory`, and gives their stacks rows. */
void page_scans_write(struct json *json, const struct page_scans *scans,
                      const struct replay *replay, const struct time_buckets *steps,
                      struct stack_rows *rows);
void page_scans_free(struct page_scans *scans);
