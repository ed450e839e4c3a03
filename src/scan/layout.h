/* Divides a process into zones, from its mappings, its threads and the walkers' ranges. */
#pragma once

#include "scan/hidden_registers.h"
#include "scan/walks.h"

struct scan_layout {
    struct zones zones; /* by rising address; only memory that the process may have written */
    struct zones young; /* see `scan_layout_begin` */
    uint32_t stacks;    /* of threads, also those that have exited */
    ARRAY(unsigned) hidden_registers; /* for each of the image's threads, if they were searched */
};

/* What is mapped after this counts as ZONE_YOUNG. */
void scan_layout_begin(struct scan_layout *out, const struct process_image *image);
/* Replaces the rest of `out`, which holds until the image is refreshed. `registers` is NULL if only
 * the parts of memory are wanted. */
void scan_layout_build(struct scan_layout *out, struct process_image *image, struct walks *walks,
                       struct register_search *registers);
void scan_layout_free(struct scan_layout *layout);
