/* A process's sets of probes. A set is in whole, or is out and counted as missing: with only some
 * of its sites, calls would be seen to begin and not to end. */
#pragma once

#include "trace/processes/process_table.h"

enum link_kind {
    LINKS_HEAP,
    LINKS_GROWTH,
    LINKS_TRIGGERS,
    LINKS_MALLCTL,
    LINK_KINDS,
};

/* `parent` may be NULL. */
void links_init(struct traced_process *process, const struct traced_process *parent);
/* Its sets must have been removed. */
void links_free(struct traced_process *process);

/* An obstacle is no error: it takes the whole set out, and the user is told. */
int links_add(struct traced_process *process, enum link_kind kind, const struct site_list *sites);
int links_explain_failure(int code, const struct object *object, pid_t pid, struct error *error);
void links_remove(struct traced_process *process, enum link_kind kind);
/* Empties the set and leaves its probes in. Gives their group, for `guard_detach`, or 0. */
uint64_t links_release(struct traced_process *process, enum link_kind kind);
/* Takes the breakpoints of all its sets out of the processes that have only inherited them. */
void links_sweep(struct traced_process *process);

bool links_are_in(const struct traced_process *process, enum link_kind kind);
/* Nothing is added to a set that has an obstacle, until that is cleared. */
enum obstacle links_obstacle(const struct traced_process *process, enum link_kind kind);
void links_clear_obstacle(struct traced_process *process, enum link_kind kind);
bool links_had_obstacle(const struct traced_process *process, enum link_kind kind);
/* When to try again the sets that have met an obstacle, or 0. */
uint64_t links_retry_ns(const struct traced_process *process);
/* Whether the caller should do that now. */
bool links_begin_retry(struct traced_process *process);
void links_cancel_retry(struct traced_process *process);

/* Returns whether the set is in, with every breakpoint. If one is missing, takes the set out. */
bool links_check(struct traced_process *process, enum link_kind kind);
void links_check_process(struct traced_process *process);
void links_check_all(struct process_table *processes);
/* Counts a loss for each process that has lacked probes in the open epoch. */
void links_count_missing(struct process_table *processes);
/* Learns which sets the guard has taken out. */
void links_take_reports(struct process_table *processes);
void links_note_exec(struct traced_process *process);
/* Learns what became of its probes in its last moments. */
void links_note_exit(struct traced_process *process);

/* Names a file with triggers, which counts as probed code as the allocator does. */
void links_note_trigger_file(struct traced_process *process, const struct object *object);
/* Tells the kernel where the process has code that is probed. */
void links_publish_code(struct traced_process *process);
