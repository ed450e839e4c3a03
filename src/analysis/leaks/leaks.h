/* Finds why memory grows, and the stacks that are behind it. Amounts come from scans where there
 * are any, in `scanned/`, and otherwise from the traced calls alone, in `traced/`. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/leaks/verdict.h"
#include "analysis/sums/sums.h"

/* What the search for leaks could see. */
struct leak_search {
    unsigned judged; /* processes */
    unsigned too_short;
    unsigned growing;    /* of those that were judged, as the next */
    unsigned unmeasured; /* they had fewer than two scans */
    bool stopped;        /* some of those were paused for a time */
    /* The smallest leak that would show in `seconds`. Each is 0 where its mode was not used. */
    double seconds;
    double rate; /* bytes a second, whatever the mode */
    unsigned blocks;
    double bytes;
    bool windowed;
    double one_in;            /* allocations; 0 if the windows saw too few */
    bool large_blocks;        /* those of LARGE_BLOCK_BYTES or more would show however rare */
    double unexplained_rate;  /* bytes a second of RSS that the traced heap did not gain */
    double unattributed_rate; /* those that it did gain, but no suspect */
};

/* Sets `suspicion` in the entries of the suspects, and adds entries for those that have none. The
 * verdict is that of the process that grows fastest. */
void leaks_judge(const struct aggregator *aggregator, struct profile_sums *sums,
                 struct leak_search *search, struct verdict *verdict);
