/* The guard is a small process that holds the links of all probes. It takes them out when they
 * would harm a target, also while memtrace itself is stopped or gets no CPU. */
#pragma once

#include "trace/kernel/kernel.h"

/* What keeps probes out of a process: name, and words that follow "process N ". */
#define OBSTACLES(X)                                                                             \
    X(OBSTACLE_NONE, "")                                                                         \
    X(OBSTACLE_PATCHED, "has patched its code in memory, as libraries that hook functions do")   \
    X(OBSTACLE_WRITABLE, "has made its code writable, and the kernel puts no breakpoint there")  \
    X(OBSTACLE_COPIED, "runs a copy of its code, as for huge pages, which cannot be probed")     \
    X(OBSTACLE_TRANSLATED, "runs under a translator of code, such as valgrind")                  \
    X(OBSTACLE_MISSING, "has lost its breakpoints, as by discarding pages of its code")          \
    X(OBSTACLE_DEBUGGER, "is under a debugger or strace, and probes clash with its breakpoints") \
    X(OBSTACLE_SHADOW_STACK, "has a shadow stack, which a probe on a call instruction corrupts") \
    X(OBSTACLE_LATE, "was being slowed while memtrace was stopped or got no CPU")                \
    X(OBSTACLE_NO_GUARD, "cannot be probed, since memtrace-guard has been killed")               \
    X(OBSTACLE_FAILED, "could not be probed")

enum obstacle {
    OBSTACLES(AS_ENUM) OBSTACLE_COUNT
};

struct guard;

/* Also times each kind of trap, on a child of our own. Must come before any thread is started, and
 * the guard ends when the calling thread does. `*out` is to be stopped also after a failure. */
int guard_start(struct kernel *kernel, struct guard **out, struct error *error);
/* Takes all probes out, and waits for that. */
void guard_stop(struct guard *guard);

/* Links that come and go together. */
struct link_group {
    uint64_t id;   /* from `guard_new_group` */
    uint32_t slot; /* of the process, or MAX_PROCESSES */
    bool is_heap;  /* the first to go when the process is slowed */
};

uint64_t guard_new_group(struct guard *guard);
/* Adds links to a group. Returns 0 or a negative errno: -EBUSY for a process under a debugger, and
 * -EPIPE if the guard has been killed. */
int guard_attach(struct guard *guard, struct link_group group, struct probe_link link,
                 const struct site_list *sites);
/* Returns at once, since a close blocks for long after the breakpoints are gone. */
void guard_detach(struct guard *guard, uint64_t group);
/* Takes the breakpoints at these sites out of the processes that have only inherited them. */
void guard_sweep(struct guard *guard, struct kernel *kernel, const struct site_list *sites);
/* Whether some close has not returned yet. With `wait`, waits for them all. */
bool guard_is_detaching(struct guard *guard, bool wait);
/* The CPU time that it has used. */
uint64_t guard_cpu_ns(struct guard *guard);

/* The guard has closed a group's links by itself. */
struct guard_report {
    uint64_t group; /* 0 if it only tells of a copy of code that was probed before */
    uint32_t slot;
    enum obstacle obstacle;
};

/* Readable while there is a report. */
int guard_report_fd(const struct guard *guard);
bool guard_next_report(struct guard *guard, struct guard_report *out);
/* Waits until it has reported on all that the BPF programs have told it so far. Returns whether it
 * is still alive. */
bool guard_catch_up(struct guard *guard);
