/* Finds the descendants of some processes. Not every kernel lists a process's children, so this
 * lists /proc, and asks each process that is new there for its parent. */
#pragma once

#include "process/proc.h"

struct tree_member {
    pid_t pid;
    pid_t root; /* the nearest of its ancestors among those that were given */
    uint64_t start_ticks;
};

struct tree_members {
    ARRAY(struct tree_member) list;
};

struct process_tree {
    struct table listed; /* every process of the latest listing, by pid */
    struct table roots;
    uint32_t listings;
};

void process_tree_init(struct process_tree *tree);
void process_tree_free(struct process_tree *tree);
/* Roots are added before the first listing. No root counts as a descendant. */
void process_tree_add_root(struct process_tree *tree, pid_t pid);
/* Appends the descendants that no earlier call has given, oldest first. memtrace itself is left
 * out, with what it has started, unless that is a root. So is a process whose parent exited before
 * a listing saw both, since the kernel then gives it another. */
void process_tree_find_new(struct process_tree *tree, struct tree_members *out);
/* Whether it was in the latest listing, if only as a zombie. */
bool process_tree_has(const struct process_tree *tree, const struct tree_member *member);
