/* The aggregator adds up epochs, live or from a recording. */
#pragma once

#include "model/catalog.h"
#include "model/deaths.h"
#include "model/epoch_range.h"
#include "model/quantity.h"

enum period {
    PERIOD_RUN,      /* since the recording's start */
    PERIOD_SELECTED, /* the filter's epochs */
    PERIOD_INTERVAL, /* the interval of the latest epoch */
    PERIOD_COUNT
};

struct events {
    int64_t count;
    int64_t value; /* nanoseconds or bytes */
};

struct period_figures {
    struct quantity allocated;
    struct quantity freed;
    struct quantity freed_stopped; /* the part of `freed` that came in `stopped_ns` */
    struct quantity temporary;
    struct quantity growth;
    uint64_t by_ending[STACK_ENDING_COUNT]; /* allocations */
    uint64_t older_frees;
    uint64_t failed_allocations;
    uint64_t largest_request;
    uint64_t peak_actual;
    uint64_t cost_ns;
    uint64_t work_ns;
    uint64_t stopped_ns; /* in which all its processes were paused */
    uint64_t windows;
    uint64_t sample_bytes;
    uint64_t events;                        /* of --event */
    struct events activity[ACTIVITY_SLOTS]; /* see `figures_activity` */
    int64_t whole_cpu_samples;              /* whose stack reached its root */
    int64_t mapped_growth;
    int64_t memory_growth; /* of anonymous RSS and swap, since each process's first reading */
    unsigned modes;        /* a bit for each enum heap_mode */
};

static inline struct events figures_activity(const struct period_figures *figures,
                                             enum metric metric)
{
    return figures->activity[metrics[metric].slot];
}

/* The figures of one pid, through all its execs, or of all processes together. */
struct process_totals {
    int32_t pid; /* 0 for all */
    struct period_figures over[PERIOD_COUNT];
    struct quantity live;      /* the running sum */
    struct quantity survivors; /* the rest of the live heap */
    struct quantity mapped;
    struct size_histogram *sizes; /* by period, or NULL; see `totals_sizes` */
    struct memory_use memory;     /* the latest that was read */
    bool outlived_memory; /* some survivors are of a process that is no longer in `memory` */
    uint32_t process;     /* the latest */
    uint32_t processes;   /* how many there were */
    uint32_t interval;    /* the latest that it took part in */
    bool ended;

    /* Scratch for the epoch that is being added. */
    uint32_t epoch;
    int64_t epoch_start;
    uint64_t epoch_peak;
    bool epoch_stopped; /* that of `all` holds until the next epoch */
};

#define MOST_SLICES 16

struct time_slice {
    struct epoch_range epochs;
    struct span span;
    uint64_t stopped_ns; /* before it */
};

/* The selected epochs so far. Its clock stands still while all processes are paused. */
struct sliced_time {
    struct time_slice slices[MOST_SLICES];
    size_t count;
    uint64_t stopped_ns;
};

struct noted_mark {
    struct mark mark; /* its label is safe to print; its stack and process may be in no catalog */
    uint32_t epoch;
    /* At the end of that epoch, in all the aggregator's processes. */
    struct quantity live;
    bool unmeasured; /* see `totals_is_unmeasured` */
    bool estimate;   /* the heap was sampled or traced in windows */
    uint64_t events; /* since the recording's start */
};

struct aggregator {
    const struct catalog *catalog;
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
    struct table heaps;  /* process id to private state */
    struct sampling sampling;
    struct id_list active_pids;  /* those that took part in the latest interval */
    uint64_t forgotten_until_ns; /* see `aggregator_forget`; 0 if nothing was */
    bool attached;               /* some heap was not traced from its start */
    bool inexact;                /* in some heap, requested sizes stand in for actual ones */

    /* Of all epochs so far. Snapshots are there whatever the filter's pid. */
    ARRAY(struct noted_mark) marks;
    size_t most_marks;      /* that are kept from earlier intervals; 0 for all */
    uint64_t dropped_marks; /* for that limit, or by `aggregator_forget` */

    struct table scopes; /* process id << 32 | scope id to private state */
    struct table pairs;  /* likewise, for the ids of a stack that freed and one that allocated */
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
/* Epochs come in order from the first, whatever the filter, with their definitions already in the
 * catalog. Returns -EINVAL if one refers to a process or stack that is not there. */
int aggregator_add(struct aggregator *aggregator, const struct epoch *epoch);

/* Takes only the deaths among an epoch's marks, for one that lies beyond the filter's end. */
void aggregator_add_deaths(struct aggregator *aggregator, const struct epoch *epoch);

/* Lists the processes that ended up to `out->horizon` with their stacks, and the retired stacks
 * that hold nothing and have not changed since. */
void aggregator_find_stale(const struct aggregator *aggregator, struct forgotten *out);
/* Follows `catalog_forget`. The totals of the run stay, but for what those processes held. The
 * search for leaks starts from about `horizon_ns`. */
void aggregator_forget(struct aggregator *aggregator, const struct forgotten *forgotten,
                       uint64_t horizon_ns);

/* With the error that sampling leaves. */
struct quantity activity_quantity(const struct sampling *sampling, enum metric metric,
                                  struct events events);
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

/* Whether some of the figures come from a mode that does not see every call. */
bool figures_are_estimates(const struct period_figures *figures);
/* Windows know no peak, no growth, and nothing of the calls between them. */
bool figures_have_windows(const struct period_figures *figures);
/* What rates are taken over: the part of the figures' span in which recording was not stopped. */
uint64_t figures_recorded_ns(const struct period_figures *figures, struct span span);
double figures_recorded_seconds(const struct period_figures *figures, struct span span);
/* The frees of that time. */
struct quantity figures_recorded_frees(const struct period_figures *figures);
struct quantity totals_live(const struct process_totals *totals);
/* Whether its live heap waits for the first window. */
bool totals_is_unmeasured(const struct process_totals *totals);
/* The sizes of the period's allocations, or NULL if none are known. */
const struct size_histogram *totals_sizes(const struct process_totals *totals, enum period period);
/* The largest size in a class of the histogram. */
static inline uint64_t size_class_limit(size_t index)
{
    return index + 1 < SIZE_CLASSES ? 1ULL << index : UINT64_MAX;
}
/* Of a period without windows. */
struct range totals_growth_range(const struct process_totals *totals, enum period period);

/* The marks of a period's epochs, oldest first. They hold until the next epoch. */
struct mark_list {
    const struct noted_mark *items; /* for `array_each` */
    size_t count;
};

/* Each has a list of its own in reports. */
enum mark_class {
    MARKS_SNAPSHOTS,
    MARKS_OTHERS,
    MARKS_REQUESTS,
    MARK_CLASS_COUNT
};

static inline enum mark_class mark_class_of(const struct mark *mark)
{
    if (mark->snapshot)
        return MARKS_SNAPSHOTS;
    return mark->kind == MARK_REQUEST ? MARKS_REQUESTS : MARKS_OTHERS;
}

struct mark_list aggregator_marks(const struct aggregator *aggregator, enum period period);
/* NULL if the aggregator does not have it. */
const struct noted_mark *aggregator_snapshot(const struct aggregator *aggregator, uint32_t number);

/* id, name in JSON */
#define CALL_ORDERS(X)         \
    X(CALLS_BY_PEAK, "peak")   \
    X(CALLS_BY_ADDED, "added") \
    X(CALLS_BY_REQUESTED, "requested")

enum call_order {
    CALL_ORDERS(AS_ENUM) CALL_ORDER_COUNT
};

extern const struct term call_order_terms[CALL_ORDER_COUNT];

struct worst_call {
    struct scope_call call;
    uint32_t scope;
    int32_t pid;
};

struct worst_calls {
    struct worst_call items[WORST_CALLS]; /* the worst first */
    size_t count;
};

/* Of the calls that ended in a period. */
struct scope_total {
    uint32_t scope;
    uint64_t calls;
    struct call_figures figures; /* `peak` and `largest` are the highest, and the rest are sums */
    struct worst_calls worst[CALL_ORDER_COUNT];
};

struct scope_totals {
    ARRAY(struct scope_total) list;
};

/* The scopes that had calls, those that requested most first. `pid` is 0 and `scope` NULL for all.
 * PERIOD_RUN gives what PERIOD_SELECTED does. The caller frees the list. */
void aggregator_scopes(const struct aggregator *aggregator, enum period period, int32_t pid,
                       const char *scope, struct scope_totals *out);
void scope_total_add(struct scope_total *sum, const struct scope_total *term);
