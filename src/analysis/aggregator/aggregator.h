/* The aggregator holds the sum of some epochs, live or from a recording, and answers questions
 * about whole processes. add_epoch.h fills it. */
#pragma once

#include "analysis/aggregator/children.h"
#include "analysis/aggregator/marks.h"
#include "analysis/aggregator/process_totals.h"
#include "analysis/aggregator/scans.h"
#include "analysis/aggregator/scopes.h"
#include "analysis/aggregator/stack_stats.h"
#include "model/deaths.h"

struct aggregator {
    const struct catalog *catalog;
    const char *recording; /* its path, for the commands that a diagnosis advises; or NULL */
    struct epoch_filter filter;
    uint32_t epoch;    /* the latest */
    uint32_t interval; /* likewise, from 1 */
    uint32_t interval_first_epoch;
    bool interval_ended;
    bool keeps_history;   /* which VIEW_LEAKS needs; it can be cleared before the first epoch */
    bool keeps_intervals; /* likewise: each stack's figures of the latest interval */
    bool follows_resets;  /* the selected period starts again after each MARK_RESET */
    uint32_t reset_epoch; /* of the latest MARK_RESET, or 0 */
    struct sliced_time sliced;
    struct span spans[PERIOD_COUNT];
    uint64_t losses[LOSS_COUNT]; /* since the start: an early loss taints every later figure */
    struct deaths deaths;
    struct process_totals all;
    struct table by_pid; /* pid to struct process_totals */
    struct table heaps;  /* process id to struct process_heap */
    struct sampling sampling;
    struct id_list active_pids;  /* those that took part in the latest interval */
    uint64_t forgotten_until_ns; /* see `aggregator_forget`; 0 if nothing was */
    bool attached;               /* some heap was not traced from its start */
    bool inexact;                /* in some heap, requested sizes stand in for actual ones */

    struct noted_marks marks;         /* with snapshots, whatever the filter's pid */
    struct table scopes;              /* see scopes.h */
    struct table scans;               /* see scans.h */
    struct table children;            /* see children.h */
    struct table pairs;               /* see churn.h */
    ARRAY(struct stack_stats) stacks; /* by stack index */
    struct id_list index_cache;       /* of a stack's index, by the low bits of its id */
    struct id_list changed_stacks;    /* indexes, in the latest interval */
    struct id_list holders;           /* ids of the processes that have a heap or mappings */
    struct memory_use running_memory; /* of the processes that have not ended */
    uint32_t memory_epoch;            /* the latest at whose end it became that of `all` */
};

void aggregator_init(struct aggregator *aggregator, const struct catalog *catalog,
                     struct epoch_filter filter);
void aggregator_free(struct aggregator *aggregator);

static inline struct current_epoch aggregator_current(const struct aggregator *aggregator)
{
    struct epoch_range selected = aggregator->filter.epochs;

    return (struct current_epoch){aggregator->epoch, aggregator->interval,
                                  aggregator->epoch >= selected.first &&
                                      aggregator->epoch <= selected.last};
}

/* As `catalog_stack`, for the thread that adds epochs. A day has tens of millions of counts, and
 * most of their time would go to hashing. */
static inline const struct stack *aggregator_find_stack(const struct aggregator *aggregator,
                                                        uint32_t id)
{
    const struct catalog *catalog = aggregator->catalog;
    uint32_t *cached =
        &aggregator->index_cache.list.items[id & (aggregator->index_cache.list.count - 1)];

    if (*cached < catalog->stacks.count && catalog->stacks.items[*cached].id == id)
        return &catalog->stacks.items[*cached];

    const struct stack *stack = catalog_stack(catalog, id);
    if (stack)
        *cached = (uint32_t)(stack - catalog->stacks.items);
    return stack;
}

/* Notes that the latest epoch refers to a stack, if there is one with this id. */
void aggregator_touch_stack(struct aggregator *aggregator, uint32_t id);

/* The slowdown as a fraction, or NAN. For a whole machine it is a fraction of one CPU. */
double aggregator_overhead(const struct aggregator *aggregator, const struct process_totals *totals,
                           enum period period);
/* False if the heap was off throughout. */
bool aggregator_has_heap(const struct aggregator *aggregator);

/* The parts of RSS, in bytes. The heap and the mappings are address space, of which some may not be
 * resident, so `rest` is 0 when they come to more than the anonymous memory. */
struct rss_parts {
    uint64_t heap;
    uint64_t mappings;
    uint64_t files;
    uint64_t rest;
    bool without_ended; /* processes that are no longer in the RSS left some heap or mappings */
};

struct rss_parts aggregator_rss_parts(const struct aggregator *aggregator,
                                      const struct process_totals *totals);

/* The last scan in the selection that reached `depth`: a pid's, or for `all` the sum of each pid's.
 * Returns false if there is none. The caller ends with `scan_summary_clear`. To see every scan,
 * look at the `scan` of each process as the epochs go by. */
static inline bool aggregator_scan_total(const struct aggregator *aggregator,
                                         const struct process_totals *totals, enum scan_depth depth,
                                         struct scan_total *out)
{
    return scans_total(&aggregator->scans, totals->pid, depth, out);
}

enum ranking {
    RANK_BY_CPU,
    RANK_BY_GROWTH
};

struct ranked {
    ARRAY(const struct process_totals *) list; /* holds until the next epoch */
};

/* The pids that have some CPU time, or that grew and still run; the highest first. */
void aggregator_rank(const struct aggregator *aggregator, enum period period, enum ranking ranking,
                     struct ranked *out);

/* The marks of a period's epochs. */
struct mark_list aggregator_marks(const struct aggregator *aggregator, enum period period);
/* NULL if the aggregator does not have it. */
const struct noted_mark *aggregator_snapshot(const struct aggregator *aggregator, uint32_t number);

/* The scopes that had calls, those that requested most first. `pid` is 0 and `scope` NULL for all.
 * PERIOD_RUN gives what PERIOD_SELECTED does. The caller frees the list. */
void aggregator_scopes(const struct aggregator *aggregator, enum period period, int32_t pid,
                       const char *scope, struct scope_totals *out);
