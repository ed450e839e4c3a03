/* What the aggregator keeps for each stack and each process. */
#pragma once

#include "analysis/aggregator/history.h"
#include "analysis/aggregator/process_totals.h"
#include "analysis/aggregator/scan_history.h"
#include "model/cohort.h"
#include "model/live_heap.h"

struct survivor_group {
    size_t stack; /* its index */
    struct epoch_range born;
    enum evidence evidence;
    struct quantity quantity;
};

struct process_heap {
    struct quantity live;
    struct live_heap reducer; /* its peak is the highest of the selected epochs */
    struct quantity mapped;
    struct memory_use memory; /* the latest that was read */
    int32_t pid;
    uint32_t ended_in;     /* an epoch, or 0 */
    struct id_list stacks; /* indexes of those that have heap stats */
    bool is_holder;        /* listed in the aggregator as one */
    bool seen;
    bool was_resident; /* its memory has been in the aggregator's running sum */
    bool replaced;     /* by an exec */
    ARRAY(struct survivor_group) survivors; /* of its latest epoch */
    struct quantity surviving;              /* their sum */

    bool was_paused; /* ever, so that some of its blocks are untraced */

    /* Of the selected epochs in which its heap was traced, if `traced`. Times are by the clock of
     * `struct sliced_time`. */
    bool traced;
    struct span span;
    bool is_paused;
    uint64_t missed_ns;               /* of `span`: it was paused while others were recorded */
    struct memory_reading unrecorded; /* what memory gained while it was paused */
    uint64_t windowed_until_ns;
    uint64_t last_window_ns; /* the end of the latest epoch that had one */
    double window_samples;   /* allocations that windows saw */
    uint64_t sample_bytes;
    bool watched_growth;
    struct heap_slice slices[MOST_SLICES];
    struct scan_history scans;
};

/* Of a stack's blocks, or of its mappings. What every count needs comes first, to share cache
 * lines. */
struct heap_stats {
    struct quantity allocated;
    uint32_t interval;             /* the one that the interval's figures belong to */
    struct stack_history *history; /* NULL until the running sum changes in the selection */
    struct live_sum live;
    struct quantity temporary;
    struct quantity interval_growth;
    struct quantity interval_allocated;

    /* Kept only when the filter leaves out some births. */
    struct quantity selected;
    bool estimate;
    struct cohorts cohorts;
};

/* What a stack freed, and what its scope's calls left behind, in the selected epochs. */
struct call_stats {
    struct quantity freed; /* by this stack */
    struct quantity kept;
    struct quantity freed_later;
};

/* All that is kept for a stack. Most stacks of a machine are only ever sampled. */
struct stack_stats {
    struct heap_stats *heap; /* or NULL, as the next two */
    struct heap_stats *mappings;
    struct call_stats *details;
    uint32_t interval; /* the latest in which it changed */
    uint32_t epoch;    /* likewise */
    bool has_survived; /* it is among its process's survivors */
    bool was_negative; /* it is counted in LOSS_NEGATIVE */
    struct events of_interval[ACTIVITY_SLOTS];
    struct events selected[ACTIVITY_SLOTS];
};

void stack_stats_free(struct stack_stats *stats);
void process_heap_free(struct process_heap *heap);
/* These clear what is of the selected epochs. */
void stack_stats_restart(struct stack_stats *stats);
void process_heap_restart(struct process_heap *heap);

static inline bool holds_something(const struct heap_stats *stats)
{
    return stats && !live_is_empty(&stats->live.now);
}

bool filter_cuts_births(const struct epoch_filter *filter);

/* Update `selected`, and come before the change to `live`. */
void heap_stats_select_births(struct heap_stats *stats, const struct count *count, uint32_t now,
                              const struct epoch_filter *filter);
void heap_stats_select_frees(struct heap_stats *stats, const struct count *count,
                             const struct epoch_filter *filter);
void heap_stats_select_nothing(struct heap_stats *stats);
