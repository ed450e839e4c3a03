/* Known leaks that are to be left out, and the verdict of --fail-on-leak on the rest. */
#pragma once

#include "analysis/profile/profile.h"
#include "model/recording_facts.h"

struct suppressions;

/* Warns of each line that it does not understand. */
int suppressions_load(const char *path, struct suppressions **out, struct error *error);
/* The same for a file's contents. Warnings call it `name`. */
int suppressions_parse(const char *name, const void *bytes, size_t size, struct suppressions **out,
                       struct error *error);
/* For one stack. Any thread may ask. */
bool suppressions_match(const struct suppressions *suppressions, const struct catalog *catalog,
                        const struct stack *stack);
/* Does nothing with NULL. */
void suppressions_free(struct suppressions *suppressions);

/* For many stacks: it matches each name once. The catalog must not change meanwhile. */
struct suppressor {
    const struct suppressions *suppressions;
    const struct catalog *catalog;
    struct table verdicts;
};

/* With NULL for `suppressions`, nothing matches. */
void suppressor_init(struct suppressor *suppressor, const struct suppressions *suppressions,
                     const struct catalog *catalog);
bool suppressor_match(struct suppressor *suppressor, const struct stack *stack);
void suppressor_free(struct suppressor *suppressor);

/* Whether each of the blocks that a pid still holds is known, and will never be freed. */
bool leaks_are_counted(const struct aggregator *aggregator, const struct process_totals *totals);

enum leak_outcome {
    LEAKS_PASSED,
    LEAKS_INCONCLUSIVE, /* the limit was not passed, but a leak could have been missed */
    LEAKS_FAILED
};

/* Whether more than `limit` bytes have leaked. It gives the verdict and its reasons on stderr. The
 * aggregator must keep its history. Of the request, the measure and the weight do not count.
 * `facts` is NULL unless the aggregator was read from a recording. */
enum leak_outcome leaks_check(const struct aggregator *aggregator,
                              const struct profile_request *request, uint64_t limit,
                              const struct recording_facts *facts);
