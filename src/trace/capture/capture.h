/* Loads the BPF programs, attaches them to processes and drains what they count. */
#pragma once

#include "trace/captured_epoch.h"
#include "trace/options.h"

#include <sys/types.h>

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

/* For the thread that scans. It lasts until `capture_close`. */
struct scan_link *capture_scan_link(struct capture *capture);

/* Takes the probes out and ends the thread. Asking for a stop or a cut stays harmless. */
void capture_end(struct capture *capture);
/* Does that too, if it was not done. */
void capture_close(struct capture *capture);
