/* When a process is due for its next scan. It touches no process, so it can be simulated. All times
 * are since the recording's start. */
#pragma once

#include "base/base.h"

/* A process's latest scan. */
struct scan_turn {
    uint64_t found_ns; /* when the process first became a candidate */
    bool is_taken;     /* it has had one */
    uint64_t began_ns;
    uint64_t ended_ns;
    uint64_t cpu_ns;
    uint64_t memory; /* that the process had then */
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
