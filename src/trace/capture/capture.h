/* Loads the BPF programs, attaches them to processes and drains what they count. */
#pragma once

#include "trace/captured_epoch.h"
#include "trace/plan/plan.h"
#include "trace/trigger/trigger.h"

#include <sys/types.h>

#define CAPTURE_DEFAULT_MAX_BLOCKS (1U << 21)

#define CAPTURE_DEFAULT_SAMPLE_BYTES (512U << 10)

/* What starts, stops and divides the recording. */
struct cut_options {
    struct triggers triggers; /* borrowed */
    uint64_t start_event;     /* 0 for none, as the next two */
    uint64_t stop_event;
    uint64_t dump_every;
    uint64_t scope_skip;
    uint64_t snapshot_above; /* bytes; UINT64_MAX for none, as the next */
    uint64_t report_above;
    bool obey_mallctl;
    bool late_start;
};

struct capture_options {
    enum heap_mode heap;
    uint64_t interval_ns;
    uint64_t duration_ns; /* 0 for no limit */
    uint64_t min_size;    /* requests outside these bounds are ignored */
    uint64_t max_size;
    uint32_t max_blocks;
    struct sampling sampling;
    bool forgets; /* the recording drops old epochs, so idle stacks are retired */
    bool launches;
    bool follow;   /* trace children too */
    double budget; /* the slowdown allowed: 0.02 for 2% */
    uint64_t sample_bytes;
    struct named_functions allocator; /* borrowed */
    struct cut_options cuts;
    const struct debug_search *debug_search; /* borrowed */
};

struct capture;

int capture_open(const struct capture_options *options, struct capture **out, struct error *error);

/* Adds a running process. */
int capture_attach(struct capture *capture, pid_t pid, struct error *error);
/* Adds every process of a cgroup v2 subtree, or with NULL of the machine, now and later. */
int capture_attach_all(struct capture *capture, const char *cgroup, struct error *error);
/* Adds a child of ours that waits to exec. `paths` are the files that its program will map, in the
 * order that the dynamic loader searches them, the program first. */
int capture_expect(struct capture *capture, pid_t pid, char *const *paths, size_t count,
                   struct error *error);

/* Makes the probes live, prints the "memtrace: tracing" line, and starts the thread that closes
 * epochs. Gives the start in nanoseconds since 1970. */
int capture_start(struct capture *capture, uint64_t *unix_ns, struct error *error);
/* Asks for the last epoch. Safe in a signal handler. */
void capture_stop(struct capture *capture);
/* These ask for the open epoch to end now, the second with a snapshot. Likewise safe. */
void capture_cut(struct capture *capture);
void capture_snapshot(struct capture *capture);
/* Waits for the next closed epoch, which needs `captured_epoch_clear`. Returns 1, 0 after the last
 * one (the duration is over, a stop was asked for, or every target has exited), or a negative
 * errno. */
int capture_next(struct capture *capture, struct epoch *out, struct error *error);

/* Takes the probes out and ends the thread. Asking for a stop or a cut stays harmless. */
void capture_end(struct capture *capture);
/* Does that too, if it was not done. */
void capture_close(struct capture *capture);
