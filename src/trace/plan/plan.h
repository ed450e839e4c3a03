/* Which allocators a process uses, and which of their instructions to probe. */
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

/* A function that the user has named with --allocator. */
struct named_function {
    const char *text; /* as it was given; borrowed */
    char *file;       /* NULL for any file or, with an offset, the program */
    char *name;       /* as written, also if it is an offset */
    bool by_offset;
    uint64_t offset;
    enum probe_role role;
    char
        arguments[7]; /* a letter each: s size, n count, a alignment, p pointer, - of no interest */
};

struct named_functions {
    ARRAY(struct named_function) list;
};

/* Adds ROLE=[FILE:]FUNCTION[(ARGUMENT,...)]. Returns 0 or -EINVAL. */
int named_functions_add(struct named_functions *functions, const char *text, struct error *error);
void named_functions_free(struct named_functions *functions);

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
/* Appends copies of the plans, without the gaps. */
void probe_plans_copy(struct probe_plans *to, const struct probe_plans *from);
void probe_plans_free(struct probe_plans *plans);
