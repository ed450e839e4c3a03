/* The guard is a small process that holds the links of all probes. It takes them out when they
 * would harm a target, also while memtrace itself is stopped or gets no CPU. */
#pragma once

#include "trace/guard/protocol.h"
#include "trace/kernel/kernel.h"

struct guard;

/* Must come before any thread is started. The guard ends when the calling thread does. `*out` is to
 * be stopped also after a failure. */
int guard_start(struct kernel *kernel, struct guard **out, struct error *error);
/* Takes all probes out, and waits for that. The guard may go on to delete its kept probes. */
void guard_stop(struct guard *guard);

/* The guard serves each request on its caller's CPU. This moves the caller off `cpu`, if it is
 * there and may have another. */
void guard_leave_cpu(const struct guard *guard, int cpu);

uint64_t guard_new_group(struct guard *guard);
/* Adds links to a group. Returns 0 or a negative errno: -EBUSY for a process under a debugger, and
 * -EPIPE if the guard has been killed. */
int guard_attach(struct guard *guard, struct link_group group, struct probe_link link,
                 const struct site_list *sites);
/* Adds a perf event of that thread to a group. Closing the group switches it off, although we still
 * have it too. Returns as the previous does. */
int guard_hold_watchpoint(struct guard *guard, struct link_group group, pid_t thread, int event);
/* Returns at once, since a close blocks for long after the breakpoints are gone. */
void guard_detach(struct guard *guard, uint64_t group);
/* Takes the breakpoints at these sites out of the processes that have only inherited them. */
void guard_sweep(struct guard *guard, struct kernel *kernel, const struct site_list *sites);
/* Whether some close has not returned yet. With `wait`, waits for them all. */
bool guard_is_detaching(struct guard *guard, bool wait);
/* Whether tracefs has served every attach so far that could not have multi links. */
bool guard_keeps_probes(const struct guard *guard);
/* The CPU time that it has used. */
uint64_t guard_cpu_ns(struct guard *guard);

/* Readable while there is a report. */
int guard_report_fd(const struct guard *guard);
bool guard_next_report(struct guard *guard, struct guard_report *out);
/* Whether the search for a report has found that it was killed. */
bool guard_has_ended(const struct guard *guard);
/* Waits until it has reported on all that the BPF programs have told it so far. Returns whether it
 * is still alive. */
bool guard_catch_up(struct guard *guard);
