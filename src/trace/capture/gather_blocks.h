/* Gives a scan the blocks whose allocations the probes saw, and tells the capture what the scan has
 * found. The slow parts, which are reading the kernel's block table and the survivors' memory, run
 * on the thread that scans. */
#pragma once

#include "trace/capture/scan_link.h"
#include "trace/estimate/growing_kinds.h"
#include "trace/estimate/survivor_copies.h"
#include "trace/estimate/watched_objects.h"

/* For one scan. The caller sets the first six, and leaves the rest zero. */
struct block_gathering {
    struct scan_link *link;
    struct growing_kinds *growing;   /* of the process, in its scans of this depth */
    struct watched_objects *watched; /* of the process */
    enum scan_depth depth;
    /* Comes between batches. It may sleep, and returns false to stop. */
    bool (*proceed)(void *context);
    void *context;

    struct survivor_copies survivors;
    uint64_t before_ns;
    double seen_share;
};

/* Adds the blocks of the process being scanned that have been in use since before that time of
 * `clock_now_ns`, which is after `scan_link_begin`. */
void gather_traced_blocks(struct block_gathering *whole, uint64_t before_ns,
                          struct traced_blocks *out);
/* Drops the survivors that the scan has found freed, and aims the windows and watchpoints. */
void gather_take_findings(struct block_gathering *whole, const struct traced_blocks *scanned);
void gather_free(struct block_gathering *whole);
