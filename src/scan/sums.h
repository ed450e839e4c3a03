/* Adds blocks up into the sums of a scan, of which only the largest are kept apart. */
#pragma once

#include "model/scan.h"
#include "scan/holders.h"
#include "scan/witnesses.h"

/* Leave it zero at first. Its labels and holders are numbered as in `labels` and `holders`. */
struct scan_sums {
    ARRAY(struct scan_sum) list;
    struct table places;
    size_t latest; /* blocks that lie together are often alike */
    struct witness_list witnesses;
};

void scan_sums_add(struct scan_sums *sums, const struct scan_sum *term);
/* Fills the scan's labels, steps, sums and witnesses. */
void scan_sums_finish(struct scan_sums *sums, const struct label_list *labels,
                      const struct holders *holders, struct scan *out);
void scan_sums_free(struct scan_sums *sums);
