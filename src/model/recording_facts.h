/* What holds for a recording as a whole. */
#pragma once

#include "model/epoch.h"

struct recording_facts {
    uint64_t start_unix_ns;
    bool finished;
    bool heap_off;          /* in every process, all the time */
    bool keeps_vague_sizes; /* format version 1 exported them, and its figures must not change */
    struct sampling sampling;
    uint32_t base_epoch;        /* it stands for those that --keep dropped; 0 if none were */
    uint32_t dropped_snapshots; /* the number of the last that went with them */
};
