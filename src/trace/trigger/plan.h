/* Finds the instructions to probe for each trigger, in all of a process's files. */
#pragma once

#include "allocator/jemalloc/mibs.h"
#include "trace/trigger/files.h"

/* The probes in one file. No two have the same offset. */
struct trigger_plan {
    struct object *object; /* held */
    ARRAY(struct trigger_place) places;
    uint32_t triggers;       /* a bit for each that has a place here */
    struct mib_names *names; /* or NULL */
};

struct trigger_plans {
    ARRAY(struct trigger_plan) list;
};

/* Appends a plan for each file that has some place. `objects` are in the dynamic loader's search
 * order. A trigger whose LIBRARY is not among them gets no place, which is no error. One that is
 * unknown, ambiguous, inlined everywhere or unsafe is, and then nothing is appended. What will be
 * seen late or not at all is logged. */
int trigger_plan_process(struct object *const *objects, size_t count,
                         const struct trigger_search *search, struct trigger_plans *out,
                         struct error *error);
void trigger_plans_free(struct trigger_plans *plans);
