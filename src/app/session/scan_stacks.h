/* Turns the sums of scans into stacks of a catalog, with label frames for types and holders. */
#pragma once

#include "model/catalog.h"

struct scan_stacks {
    struct catalog *catalog;
    struct table labels;   /* a name's number to that of its location */
    struct table ids;      /* hash of a stack's process and frames to its id */
    uint32_t made;         /* how many stacks there have been */
    struct id_list frames; /* scratch: locations, leaf first */
};

void scan_stacks_init(struct scan_stacks *stacks, struct catalog *catalog);
/* Fills in a scan's `time_ns` and `named`. The process and the epoch's stacks are in the catalog. A
 * sum whose stack is not there counts as one without a stack. */
void scan_stacks_name(struct scan_stacks *stacks, const struct epoch *epoch, uint32_t process,
                      struct scan *scan);
/* Follows `catalog_forget`. */
void scan_stacks_forget(struct scan_stacks *stacks);
void scan_stacks_free(struct scan_stacks *stacks);
