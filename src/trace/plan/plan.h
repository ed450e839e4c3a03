/* Which allocators a process uses, and which of their instructions to probe. */
#pragma once

#include "trace/plan/named_syntax.h"
#include "trace/plan/probe_plans.h"

struct probe_options {
    struct named_functions named; /* borrowed; if there are any, nothing else is probed */
    bool growth;   /* plan for the paths by which the heap grows, not for the allocator */
    bool no_moves; /* probe each function's first instruction and its returns */
};

/* Plans for the allocators that a process really uses. `objects` are its files in the order that
 * the dynamic loader searches them, the program first. An entry point that an earlier file hides
 * gets no site, and an allocator without sites no plan. Finding none is not an error: the list is
 * then empty. A named function that cannot be probed safely is one. */
int probe_plan_process(struct object *const *objects, size_t count,
                       const struct probe_options *options, struct probe_plans *out,
                       struct error *error);
