/* Follows the kinds of block from scan to scan, to find those that grow and lack witnesses. */
#pragma once

#include "model/traced_blocks.h"
#include "shared.h"

/* Of one program. Leave it zero at first. */
struct growing_kinds {
    struct table trends;       /* by key; these are the kinds of the latest scan */
    struct table well_sampled; /* see `struct traced_blocks` */
};

/* Takes the kinds of a scan. `seen_share` is that of the allocations which windows see. Gives the
 * AIMED_RANGES ranges of sizes at which windows should be aimed. Returns whether any grows. */
bool growing_kinds_update(struct growing_kinds *growing, const struct traced_blocks *scanned,
                          uint64_t time_ns, double seen_share, struct size_range *sizes);

/* Since a kind last fell back. */
struct kind_growth {
    double rate; /* in bytes a second, or 0 if it does not grow */
    uint64_t witnesses;
};

/* Of a kind in the latest scan that it has taken. */
struct kind_growth growing_kinds_growth(const struct growing_kinds *growing,
                                        const struct found_kind *kind);
void growing_kinds_free(struct growing_kinds *growing);

/* An aimed window sees no frees, so it knows whose a block is only if it would have seen any other
 * of that actual size taking its address. */
bool aim_takes_every_request_for(const struct size_range *sizes, uint64_t actual);
