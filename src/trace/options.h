/* What a run is to trace. */
#pragma once

#include "model/epoch.h"
#include "trace/plan/plan.h"
#include "trace/trigger/trigger.h"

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
    bool has_one_target; /* no other process will be attached to */
    bool scans;          /* another thread scans the processes */
    bool follow;         /* trace children too */
    double budget;       /* the slowdown allowed: 0.02 for 2% */
    uint64_t sample_bytes;
    struct named_functions allocator; /* borrowed */
    struct cut_options cuts;
    const struct debug_search *debug_search; /* borrowed */
};
