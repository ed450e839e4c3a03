/* Reads the memory of the descendants that are not traced, since a server's master is often idle
 * while a worker grows. */
#pragma once

#include "process/process_tree.h"
#include "trace/processes/process_table.h"

/* Leave it zero at first. */
struct untraced_children {
    struct process_tree tree;
    ARRAY(struct untraced_child) list;
    double credit_ns;    /* CPU time that may be spent; a slow listing leaves a debt */
    uint64_t earned_ns;  /* up to when it has been earned, or 0 if nothing is watched */
    uint64_t listing_ns; /* when /proc should be listed again */
};

/* Finds the descendants of the processes that are traced, unless those are traced too. */
void untraced_children_start(struct untraced_children *children,
                             const struct process_table *processes);
/* Gives an epoch that has just closed the readings that have changed. With many children, each is
 * read only now and then, and those that grow fastest most often. */
void untraced_children_read(struct untraced_children *children, const struct trace_context *context,
                            struct epoch *epoch);
void untraced_children_free(struct untraced_children *children);
