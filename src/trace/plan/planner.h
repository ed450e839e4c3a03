/* The files and entry points of a process while their probes are planned. */
#pragma once

#include "allocator/detect/builds.h"
#include "allocator/detect/resolve.h"
#include "trace/plan/probe_plans.h"

/* An entry point that may get a site. */
struct probe_candidate {
    const struct entry_binding *binding;
    struct probe_cookie cookie;
    bool hot;
    struct probe_candidate *covered_by; /* sees all calls of this one, which then needs no site */
    size_t plan;                        /* the indexes of its entry site, if it has one */
    size_t site;
    bool has_site;
};

/* The tables have addresses as their keys. */
struct planned_file {
    struct object *object;
    struct code *code; /* NULL until it is needed */
    struct allocator_build build;
    struct table entries;
    struct table allocating; /* those of the entries that do more than free */
    struct table entry_sites;
};

struct planner {
    struct decoder *decoder;
    struct planned_file *files;
    size_t file_count;
    ARRAY(struct probe_candidate) candidates;
    struct table allocating_names; /* the exported ones, as keys */
    struct probe_plans *plans;
};

/* Takes the decoder over, and borrows the rest. */
struct planner planner_new(struct object *const *objects, size_t count, struct decoder *decoder,
                           struct probe_plans *plans);
void planner_free(struct planner *planner);
struct planned_file *planner_open_file(struct planner *planner, size_t index);
void planner_add_gap(struct planner *planner, const struct entry_binding *binding,
                     const char *reason);
void planner_add_candidate(struct planner *planner, const struct entry_binding *binding);
/* Comes after the last candidate. Finds those that are aliases or thunks of others, and fills the
 * tables by which the entry points know of each other. */
void planner_relate(struct planner *planner);
