/* When a process is due for its next scan. It touches no process, so it can be simulated. All times
 * are since the recording's start. */
#pragma once

#include "model/scan.h"

/* A process's latest scan. */
struct scan_turn {
    uint64_t found_ns; /* when the process first became a candidate */
    bool is_taken;     /* it has had one */
    uint64_t began_ns;
    uint64_t ended_ns;
    uint64_t cpu_ns;
    uint64_t memory;       /* that the process had then */
    uint64_t whole_cpu_ns; /* of its last whole scan, or 0 */
    unsigned censuses;     /* since then */
};

struct scan_calendar {
    uint64_t end_ns;  /* of the run, if each process is to have a scan just before; or 0 */
    uint64_t keep_ns; /* of the recording's history, or 0 */
    bool whole_machine;
    struct scan_turn latest; /* of any process */
    uint64_t round_ns;       /* that the latest scans of all candidates took together */
};

/* `memory` is what the process has now. UINT64_MAX if it has had its last. */
uint64_t scan_turn_due_ns(const struct scan_calendar *calendar, const struct scan_turn *turn,
                          uint64_t memory);
/* Where a whole scan would take long at this share of a CPU, several censuses come before each.
 * They cost a fraction of it, and show what grows and whose it is. */
enum scan_depth scan_turn_depth(const struct scan_turn *turn, uint64_t memory, double cpu_share);
void scan_turn_note_depth(struct scan_turn *turn, const struct scan_summary *summary);
