/* Tells the stacks whose blocks are old and still growing from pools, caches and churn. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/sums/sums.h"

/* What the search for leaks could see. */
struct leak_search {
    unsigned judged; /* processes */
    unsigned too_short;
    bool stopped; /* some of those were paused for a time */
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

/* Sets `suspicion` in the entries of the suspects. Each stack with heap stats has its entry. */
void leaks_judge(const struct aggregator *aggregator, struct profile_sums *sums,
                 struct leak_search *out);
