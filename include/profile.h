/* The ledger adds up epochs, live or from a recording, and gives profiles: stacks with values. */
#ifndef MEMTRACE_PROFILE_H
#define MEMTRACE_PROFILE_H

#include "catalog.h"
#include "query.h"

#include <regex.h>

/* Epoch numbers, both included. Empty when `first` is above `last`. */
struct epoch_range {
    uint32_t first;
    uint32_t last;
};

#define ALL_EPOCHS ((struct epoch_range){0, UINT32_MAX})

/* A selection in terms of epochs. */
struct ledger_filter {
    struct epoch_range epochs;
    struct epoch_range births; /* of the blocks that MEASURE_LIVE counts */
    int32_t pid;               /* 0 for all */
};

#define WHOLE_RUN ((struct ledger_filter){ALL_EPOCHS, ALL_EPOCHS, 0})

enum period {
    PERIOD_RUN,      /* since the recording's start */
    PERIOD_SELECTED, /* the filter's epochs */
    PERIOD_INTERVAL, /* the interval of the latest epoch */
    PERIOD_COUNT
};

struct figures {
    struct amount allocated;
    struct amount freed;
    struct amount temporary;
    struct amount growth;
    uint64_t by_ending[STACK_ENDING_COUNT]; /* allocations */
    uint64_t older_frees;
    uint64_t failed_allocations;
    uint64_t largest_request;
    uint64_t peak_actual;
    unsigned modes; /* a bit for each enum heap_mode */
};

/* The figures of one pid, through all its execs, or of all processes together. */
struct tally {
    int32_t pid; /* 0 for all */
    struct figures over[PERIOD_COUNT];
    struct amount live;
    struct memory_use memory; /* in the latest epoch that had any */
    uint32_t process;         /* the latest */
    uint32_t processes;       /* how many there were */
    uint32_t interval;        /* the latest that it took part in */
    bool ended;

    /* Scratch for the epoch that is being added. */
    uint32_t epoch;
    int64_t epoch_start;
    uint64_t epoch_peak;
};

struct span {
    uint64_t start_ns;
    uint64_t end_ns;
};

struct ledger {
    const struct catalog *catalog;
    struct ledger_filter filter;
    uint32_t epoch;    /* the latest */
    uint32_t interval; /* likewise, from 1 */
    bool interval_ended;
    struct span spans[PERIOD_COUNT];
    uint64_t losses[LOSS_COUNT]; /* since the start: an early loss taints every later figure */
    struct tally all;
    struct table tallies;           /* pid to struct tally */
    struct table heaps;             /* process id to private state */
    ARRAY(struct account) accounts; /* by stack index */
};

void ledger_init(struct ledger *ledger, const struct catalog *catalog, struct ledger_filter filter);
void ledger_free(struct ledger *ledger);
/* Epochs come in order from the first, whatever the filter, with their definitions already in the
 * catalog. Returns -EINVAL if one refers to a process or stack that is not there. */
int ledger_add(struct ledger *ledger, const struct epoch *epoch);

/* Sums wrap around, since a recording can hold any numbers. `sign` is 1 or -1. */
static inline void amount_add(struct amount *sum, struct amount amount, int sign)
{
    uint64_t factor = (uint64_t)(int64_t)sign;

    sum->blocks = (int64_t)((uint64_t)sum->blocks + factor * (uint64_t)amount.blocks);
    sum->requested = (int64_t)((uint64_t)sum->requested + factor * (uint64_t)amount.requested);
    sum->actual = (int64_t)((uint64_t)sum->actual + factor * (uint64_t)amount.actual);
}

int64_t amount_weigh(struct amount amount, enum weight weight);
/* Whether some of the figures come from a mode that does not see every call. */
bool figures_are_estimates(const struct figures *figures);

enum measure {
    MEASURE_LIVE,
    MEASURE_ALLOCATED,
    MEASURE_AT_PEAK,
    MEASURE_TEMPORARY,
    MEASURE_INTERVAL_GROWTH,
    MEASURE_INTERVAL_ALLOCATED,
};

struct view_definition {
    const char *name;
    const char *title;
    enum measure measure;
};

extern const struct view_definition views[VIEW_COUNT];

struct profile_request {
    enum measure measure;
    enum weight weight;
    int32_t pid;          /* 0 for all that the ledger has */
    const regex_t *focus; /* or NULL */
};

struct profile_entry {
    const struct stack *stack; /* holds until the catalog grows */
    struct amount amount;
    int64_t value; /* by the weight */
    bool estimate;
};

/* Stacks that read the same are merged. The heaviest comes first. */
struct profile {
    const struct catalog *catalog;
    enum weight weight;
    struct amount total;
    bool estimate; /* some figure is one */
    ARRAY(struct profile_entry) entries;
};

void profile_build(const struct ledger *ledger, const struct profile_request *request,
                   struct profile *out);
void profile_free(struct profile *profile);
/* How many entries a limit of `top` leaves; 0 is no limit. */
size_t profile_top(const struct profile *profile, unsigned top);

/* Compiles --focus. The caller ends it with regfree. */
int focus_compile(const char *pattern, regex_t *out, struct error *error);

#endif
