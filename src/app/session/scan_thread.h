/* The scans of a trace. One thread takes them, process by process, and each joins an epoch. */
#pragma once

#include "trace/capture/scan_link.h"

struct scan_thread;

/* `keep_ns` is how much history the recording keeps, or 0 for all. */
struct scan_thread *scan_thread_new(struct scan_link *link, const struct capture_options *options,
                                    uint64_t keep_ns);
/* Starts the thread, which waits for the capture to start. */
int scan_thread_start(struct scan_thread *scans, struct error *error);
/* Gives the epoch the scans that ended in it. At the end of the run, this stops the one that is
 * under way. */
void scan_thread_deliver(struct scan_thread *scans, struct epoch *epoch);
/* Between `capture_end` and `capture_close`. It takes NULL too. */
void scan_thread_free(struct scan_thread *scans);
