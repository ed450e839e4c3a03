/* The figures of whole processes, and what follows from them. */
#pragma once

#include "model/epoch.h"
#include "model/epoch_range.h"

/* The runs of epochs over which the aggregator sums. */
enum period {
    PERIOD_RUN,      /* since the recording's start */
    PERIOD_SELECTED, /* the filter's epochs */
    PERIOD_INTERVAL, /* the interval of the latest epoch */
    PERIOD_COUNT
};

/* Where the epoch that is being added lies. */
struct current_epoch {
    uint32_t number;
    uint32_t interval;
    bool is_selected;
};

/* The difference, or 0 if the part is the larger. */
static inline uint64_t bounded_minus(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

struct events {
    int64_t count;
    int64_t value; /* nanoseconds or bytes */
};

static inline void events_add(struct events *sum, struct events term)
{
    sum->count = wrapping_add(sum->count, term.count, 1);
    sum->value = wrapping_add(sum->value, term.value, 1);
}

/* How many of an activity's events one sample stands for, or 0 if all of them are seen. */
uint32_t activity_period(const struct sampling *sampling, enum metric metric);
/* With the error that sampling leaves. */
struct quantity activity_quantity(const struct sampling *sampling, enum metric metric,
                                  struct events events);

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
    uint64_t scans;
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

/* Adds to each period that the epoch belongs to. */
void totals_add(struct process_totals *totals, const struct period_figures *figures,
                struct current_epoch now);
/* Likewise. It follows the epoch's `totals_add`. */
void totals_add_sizes(struct process_totals *totals, const struct size_histogram *sizes,
                      struct current_epoch now);
void totals_clear(struct process_totals *totals, enum period period);
void totals_free(struct process_totals *totals);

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
