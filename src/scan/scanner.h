/* Scans read a running process's heap: what is in it, what is lost and what holds the rest. */
#pragma once

#include "model/scan.h"
#include "model/traced_blocks.h"
#include "model/traced_pages.h"

#include <sys/types.h>

struct debug_search;

struct scan_progress {
    const char *stage;   /* such as "walking the heap" */
    uint64_t counted_ns; /* when the census ended, or 0 */
    uint64_t bytes_read;
    uint64_t bytes_expected; /* in all stages; a guess, which can rise */
};

/* The functions may be NULL. They run on the thread that scans. */
struct scan_options {
    enum scan_depth depth; /* the most that is wanted: SCAN_CENSUS or SCAN_WHOLE */
    uint64_t memory_limit; /* 0 for what the machine and the cgroups can spare */
    uint64_t start_ns;     /* of the recording, by `clock_now_ns` */
    /* Comes at least every few milliseconds of work, with no lock of the target's held. It may
     * sleep, and returns false to stop the scan. */
    bool (*proceed)(void *context, const struct scan_progress *progress);
    /* Comes once, near the end. Gives the traced blocks that are taken to be still in use, and that
     * were allocated before that time of `clock_now_ns`. The scan frees the list. */
    void (*traced)(void *context, uint64_t before_ns, struct traced_blocks *out);
    /* Likewise for the touches and mappings, also in a scan that is not whole. */
    void (*pages)(void *context, uint64_t before_ns, struct traced_pages *out);
    /* Shows what the scan has found of the traced blocks, unless the process has gone. */
    void (*found)(void *context, const struct traced_blocks *traced);
    void *context;
};

/* For one program of one process, on one thread at a time. It remembers where the allocator's
 * metadata is and the names that it has read, so later scans are quicker. */
struct scanner;

/* `search` may be NULL, and must otherwise outlive the scanner. */
int scanner_open(pid_t pid, const struct debug_search *search, struct scanner **out,
                 struct error *error);
/* Always gives a scan, for `scan_clear`. Its depth and notes say how far it got. Returns 0; or
 * -ESRCH if the process exited or ran another program meanwhile; or -EINTR if it was stopped. */
int scanner_run(struct scanner *scanner, const struct scan_options *options, struct scan *out);
void scanner_close(struct scanner *scanner);
