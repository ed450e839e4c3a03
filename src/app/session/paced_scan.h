/* Takes one scan of a traced process, at the pace that spare CPU and the budget allow. */
#pragma once

#include "app/session/scan_pace.h"
#include "app/session/scan_turns.h"
#include "scan/scanner.h"
#include "trace/capture/scan_link.h"
#include "trace/estimate/watched_objects.h"

struct paced_scan {
    struct scan_link *link;
    struct scan_pace *pace;
    const struct debug_search *search;
    /* Sleeps that long, unless the run ends first. */
    void (*rest)(void *context, uint64_t length_ns);
    void *context;

    struct scan_candidate target;
    const struct scan_turn *turn;  /* that process's last */
    struct scanner *scanner;       /* it is opened if it is NULL */
    struct growing_kinds *growing; /* one for each enum scan_depth */
    struct watched_objects *watched;
};

/* Returns what `scanner_open` or `scanner_run` does. The caller frees `*out`, which is NULL unless
 * the result is 0 or -EINTR, and then calls `scan_link_end`. */
int paced_scan_run(struct paced_scan *scan, struct scan **out, struct error *error);
