/* The result of planning: the sites to probe in each file, and what they will miss. */
#pragma once

#include "binary/elf/object.h"
#include "shared.h"

struct probe_site {
    uint64_t offset; /* in the file */
    struct probe_cookie cookie;
    bool hot;             /* on the fast path of malloc, free, or plain new and delete */
    const char *function; /* a name of the entry point, for messages; static */
};

/* The probes for one allocator in one file. No two sites have the same offset. A file to which the
 * allocator only jumps has a plan without entries. */
struct probe_plan {
    struct object *object; /* held */
    const char *allocator; /* "glibc", "jemalloc", "custom" and so on; static */
    ARRAY(struct probe_site) sites;
    ARRAY(struct code_range) functions; /* the code of the entry points */
};

/* An entry point whose calls will all be missed, or a named function of which some may be. The user
 * must be told. Other calls that are missed count as LOSS_RETURNS. */
struct probe_gap {
    const char *allocator; /* static, as the next two */
    const char *function;
    const char *reason; /* completes "calls of FUNCTION may be missed: " */
};

struct probe_plans {
    ARRAY(struct probe_plan) list;
    ARRAY(struct probe_gap) gaps;
};

/* Adds the plan if need be, which moves the others. */
struct probe_plan *probe_plans_put(struct probe_plans *plans, struct object *object,
                                   const char *allocator);
/* Gives the site at a link-time address, which is `site` unless there is one already. Returns NULL
 * if the address is not in the file. */
struct probe_site *probe_plan_put(struct probe_plan *plan, uint64_t address,
                                  struct probe_site site);
/* Appends copies of the plans, without the gaps. */
void probe_plans_copy(struct probe_plans *to, const struct probe_plans *from);
void probe_plans_free(struct probe_plans *plans);
