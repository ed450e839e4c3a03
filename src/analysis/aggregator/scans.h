/* The last scans of each pid in the selected epochs. */
#pragma once

#include "model/catalog.h"

struct kept_scan {
    uint32_t process;
    int32_t pid;
    uint32_t epoch;
    struct scan scan; /* as out of a recording: its summary, time and named sums */
};

/* Copies what it keeps. The caller ends with `scan_clear`. */
struct kept_scan kept_scan_of(const struct process_definition *process, uint32_t epoch,
                              const struct scan *scan);

/* A scan replaces those of its pid that went no deeper, so that a census does not hide what an
 * earlier scan found to be lost. A scan of another program replaces them all. */
struct pid_scans {
    ARRAY(struct kept_scan) list; /* the oldest and deepest first; never empty */
};

/* `scans` maps a pid to its struct pid_scans. */
void scans_add(struct table *scans, const struct process_definition *process, uint32_t epoch,
               const struct scan *scan);
/* The last that reached `depth`, or NULL. It holds until the next epoch. */
const struct kept_scan *scans_last(const struct table *scans, int32_t pid, enum scan_depth depth);
/* The one whose figures stand for the pid: the last that walked its heap, or else the last. A scan
 * that an exit cut short must not hide what was known before. */
const struct kept_scan *scans_shown(const struct table *scans, int32_t pid);
/* A bit for the enum scan_depth of each that is kept. */
unsigned scans_depths(const struct table *scans);
/* Drops those of processes that have left the catalog. */
void scans_forget(struct table *scans, const struct catalog *catalog);
/* Leaves an empty table that can be used again. */
void scans_free(struct table *scans);

/* The last scans of some pids, added up. */
struct scan_total {
    struct scan_summary summary; /* see `scan_summary_add` */
    uint32_t processes;
    uint64_t oldest_ns; /* the times of those scans */
    uint64_t latest_ns;
};

/* Adds up the last scan that reached `depth`, of one pid or with 0 of each. Returns false if there
 * is none. The caller ends with `scan_summary_clear`. */
bool scans_total(const struct table *scans, int32_t pid, enum scan_depth depth,
                 struct scan_total *out);
/* The same for the scans that `scans_shown` gives. */
bool scans_total_shown(const struct table *scans, int32_t pid, struct scan_total *out);
