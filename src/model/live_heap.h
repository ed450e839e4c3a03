/* The one rule for what an epoch does to a process's live heap and to its mappings.
 *
 * The live heap is a running sum by stack, plus the survivors that the latest epoch lists.
 * Allocations add to the sum, and frees and untracked blocks take from it, except in an epoch with
 * windows, whose counts only estimate the traffic. A `rebased` epoch empties the sum at its end,
 * and starts it again from its base counts. What a process holds at its exit stays, and an exec
 * frees all of it. Mappings are a second running sum, which only an exec empties. */
#pragma once

#include "model/catalog.h"

/* What the rule remembers of a process. All zeroes is a new one. */
struct live_heap {
    uint32_t reset_in;    /* the epoch of its latest MARK_RESET, set after that epoch's changes */
    uint32_t peak_epoch;  /* the one that went highest; 0 starts the search for a peak again */
    uint64_t peak_actual; /* how high that was */
};

enum live_effect {
    LIVE_UNCHANGED,       /* the count is of no running sum */
    LIVE_CHANGE_HEAP,     /* the count goes into its stack's sum, by `sign` */
    LIVE_CHANGE_MAPPINGS, /* likewise */
    LIVE_TO_PEAK,         /* the count leads from the start of `peak_epoch` to the peak */
    LIVE_SURVIVORS,       /* the count is live until the next LIVE_DROP_SURVIVORS */
    /* These are of all the process's stacks, and have no count. */
    LIVE_DROP_SURVIVORS,
    LIVE_EMPTY_HEAP,
    LIVE_EMPTY_MAPPINGS,
};

struct live_change {
    enum live_effect effect;
    int sign;
    const struct count *count; /* holds until the next change */
};

/* Gives changes in the order in which they apply. Only `live_changes_next` looks inside. */
struct live_changes {
    const struct process_epoch *part;
    uint32_t reset_in;
    unsigned steps;   /* a bit for each that is still to come */
    unsigned metrics; /* a bit for each that the current step takes */
    size_t left;      /* counts that the current step has yet to look at */
    unsigned char effects[METRIC_COUNT];
    struct count since_reset;
};

/* The metrics that can change the live heap or the mappings, with a bit for each. */
unsigned live_heap_metrics(void);

/* Every count of the process's epoch comes once, but for a base in an epoch that is not `rebased`.
 * Only an epoch that `may_be_peak` can become the heap's `peak_epoch`. */
struct live_changes live_heap_advance(struct live_heap *heap, const struct process_epoch *part,
                                      uint32_t epoch, bool may_be_peak);
/* The process that an exec turned into this one, or 0. */
uint32_t live_heap_replaced_by(const struct catalog *catalog,
                               const struct process_definition *process);
/* What the exec does to that process. */
struct live_changes live_heap_exec(void);

/* For `live_changes_next`. Returns true if the next step is a change without a count. */
bool live_changes_step(struct live_changes *changes, struct live_change *out);

/* Returns false at the end. It is inline since a day's recording has tens of millions of counts. */
static inline bool live_changes_next(struct live_changes *changes, struct live_change *out)
{
    for (;;) {
        while (changes->left) {
            const struct count *count =
                &changes->part->counts.items[changes->part->counts.count - changes->left--];
            uint32_t reset = changes->reset_in;

            if (!(changes->metrics >> count->metric & 1))
                continue;
            /* A cohort can reach back beyond a reset, but its blocks cannot. */
            if (reset && count->born_first <= reset && count->born_last > reset &&
                metrics[count->metric].is_heap) {
                changes->since_reset = *count;
                changes->since_reset.born_first = reset + 1;
                count = &changes->since_reset;
            }
            *out = (struct live_change){(enum live_effect)changes->effects[count->metric],
                                        metrics[count->metric].sign, count};
            return true;
        }
        if (!changes->steps)
            return false;
        if (live_changes_step(changes, out))
            return true;
    }
}

/* Changes a running sum. Rounded weights would leave a residue after the last sampled block. */
static inline void live_add(struct quantity *sum, struct quantity amount, int sign)
{
    quantity_add(sum, amount, sign);
    if (amount.samples && !sum->samples && !sum->actual)
        *sum = (struct quantity){0};
}

static inline bool live_is_empty(const struct quantity *sum)
{
    return !sum->blocks && !sum->actual && !sum->samples;
}

/* A stack's running sum, and what that was at its process's peak. */
struct live_sum {
    uint32_t peak_epoch;
    struct quantity now;
    /* Saved when the sum first changes in or after `peak_epoch`. If that is not its heap's peak
     * epoch, it has not changed since, and `now` is the figure. */
    struct quantity at_peak;
};

/* Comes before each change to `now`, and before a LIVE_TO_PEAK is added to `at_peak`. */
static inline void live_sum_prepare(struct live_sum *sum, const struct live_heap *heap)
{
    if (sum->peak_epoch != heap->peak_epoch) {
        sum->peak_epoch = heap->peak_epoch;
        sum->at_peak = sum->now;
    }
}

static inline struct quantity live_sum_at_peak(const struct live_sum *sum,
                                               const struct live_heap *heap)
{
    if (!heap->peak_epoch)
        return (struct quantity){0};
    return sum->peak_epoch == heap->peak_epoch ? sum->at_peak : sum->now;
}
