/* Makes probes quick to take out where there are no multi links.
 *
 * Closing the last perf event of a trace event waits for RCU grace periods, and holds up all other
 * closes meanwhile. So each site is a trace event on which a "keeper" stays open. That carries the
 * program, and sets no breakpoint since its thread has exited. A process is probed by a second perf
 * event, whose close only takes the breakpoint out. */
#pragma once

#include "trace/kernel/tracefs.h"
#include "trace/kernel/uprobes.h"

struct kept_probe;

struct kept_probes {
    struct tracefs tracefs;
    struct table by_name; /* of pointers */
    uint32_t closing;     /* batches of `kept_probes_close` that the caller has begun */
};

/* A perf event that puts a kept probe into a process. */
struct probe_use {
    struct kept_probe *probe;
    int event;
    pid_t thread;
};

struct probe_uses {
    ARRAY(struct probe_use) list;
};

/* Only the guard's main thread changes one, but for the two members that a close updates. */
struct kept_probe {
    uint64_t name;
    uint64_t offset;
    int id;
    int keeper;
    pid_t thread; /* of its latest use, as is the slot */
    uint32_t slot;
    uint32_t uses;
    uint64_t closed_ns;
    bool is_in_debuggers_way;
};

/* Returns 0 or a negative errno. */
int kept_probes_init(struct kept_probes *kept);
/* Adds a use for each site, not yet open, and makes the probes that are missing. Returns false, and
 * adds none, if that fails. */
bool kept_probes_find(struct kept_probes *kept, struct probe_link link, int file,
                      const struct link_sites *sites, struct probe_uses *out);
/* Sets the breakpoints, in order. After a failure, leaves the uses that were opened before it. */
int kept_probes_open(struct probe_uses *uses, uint32_t slot);
/* Takes the breakpoints out, in order, and empties the list. Any thread may call it. */
void kept_probes_close(struct probe_uses *uses);
void kept_probes_await_closes(const struct kept_probes *kept);
/* For one that is not in use. It takes tens of milliseconds, in which no other probe of the machine
 * goes in or out. */
void kept_probes_delete(struct kept_probes *kept, struct kept_probe *probe);

bool thread_has_exited(pid_t thread);
