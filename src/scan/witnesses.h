/* Adds up the witnesses of a scan, and bounds their number. */
#pragma once

#include "model/scan.h"

/* A scan keeps about this many, and one more for each kind of memory. */
#define MOST_WITNESSES 4096

/* Leave it zero at first. */
struct witness_list {
    ARRAY(struct scan_witness) list;
    struct table places;
};

/* Adds `term` to the one that agrees with it, or else as a new one. */
void witness_list_add(struct witness_list *witnesses, const struct scan_witness *term);
/* Appends them to the scan's. Where a kind of memory has too many stacks, a random sample of its
 * lesser ones stands for them all. The kind keeps its bytes, and each stack its expected share. */
void witness_list_finish(struct witness_list *witnesses, struct scan *out);
void witness_list_free(struct witness_list *witnesses);
