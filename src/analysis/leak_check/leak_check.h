/* --fail-on-leak: whether more than a limit has leaked, and why a leak could have been missed. */
#pragma once

#include "analysis/profile/profile.h"
#include "model/recording_facts.h"

enum leak_outcome {
    LEAKS_PASSED,
    LEAKS_INCONCLUSIVE, /* the limit was not passed, but a leak could have been missed */
    LEAKS_FAILED
};

struct leak {
    struct profile_entry entry;
    bool at_exit; /* otherwise it is a suspect */
};

struct leak_check {
    enum leak_outcome outcome;
    ARRAY(struct leak) leaks; /* the largest first */
    struct quantity leaked;   /* their sum, which leaves out the next three */
    struct quantity suppressed;
    struct quantity runtime;
    struct quantity undecided; /* of threads that may have been joined */
    unsigned judged;           /* processes of which only the suspects count */
    ARRAY(char *) doubts;      /* each a reason with its remedy */
};

/* The aggregator must keep its history. Of the request, the view and the weight do not count.
 * `facts` is NULL unless the aggregator was read from a recording. */
void leak_check_run(const struct aggregator *aggregator, const struct profile_request *request,
                    uint64_t limit, const struct recording_facts *facts, struct leak_check *out);
void leak_check_free(struct leak_check *check);
