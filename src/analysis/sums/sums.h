/* A profile's entries while they are added up: one for all the stacks that read alike. */
#pragma once

#include "analysis/sums/profile_entry.h"
#include "analysis/sums/stack_filter.h"

struct profile_sums {
    const struct catalog *catalog;
    const struct profile_request *request;
    struct stack_filter stack_filter;
    struct table places[2]; /* on and off CPU: the `alike` of a stack and a thread to an index in
                               `entries` */
    ARRAY(struct profile_entry) entries;
};

void profile_sums_init(struct profile_sums *sums, const struct catalog *catalog,
                       const struct profile_request *request);
void profile_sums_free(struct profile_sums *sums);
/* The entry for a stack, by its index, or NULL if the request leaves the stack out. A new entry
 * moves the others. */
struct profile_entry *profile_sums_entry(struct profile_sums *sums, size_t stack, bool off_cpu);
/* The same for the heap, but NULL if there is none yet. */
struct profile_entry *profile_sums_find(const struct profile_sums *sums, size_t stack);
