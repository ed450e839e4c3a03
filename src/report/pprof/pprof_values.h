/* The figures of a pprof profile, apart from their names. */
#pragma once

#include "analysis/report_input.h"

/* The columns of a heap profile. */
enum {
    PPROF_ALLOC_OBJECTS,
    PPROF_ALLOC_SPACE,
    PPROF_INUSE_OBJECTS,
    PPROF_INUSE_SPACE,
    PPROF_COLUMNS
};

/* Those of any other: how many, and their bytes or nanoseconds. */
enum {
    PPROF_EVENTS,
    PPROF_AMOUNT
};

struct pprof_sample {
    uint32_t stack;           /* its id */
    const struct stack *part; /* in place of that, with VIEW_CHURN */
    bool off_cpu;
    bool estimate;
    int64_t values[PPROF_COLUMNS]; /* may be negative */
};

/* Figures by stack. They can be kept while the aggregator goes on, but for those of VIEW_CHURN. */
struct pprof_values {
    enum view view; /* VIEW_LIVE and VIEW_ALLOC differ only in the column that is shown first */
    enum weight weight;
    bool split_threads;
    bool estimate;
    bool is_vague[PPROF_COLUMNS / 2]; /* each pair of columns: its sizes are not known */
    bool are_shares;                  /* the vague columns are in parts per million */
    struct quantity suppressed;       /* of the last columns that had some */
    size_t suppressed_stacks;
    ARRAY(struct pprof_sample) samples;
    struct profile parts; /* holds what `part` points to */
};

/* Whether a view has the four columns of a heap profile. */
bool pprof_has_heap_columns(enum view view);
/* Takes all that an aggregator has added up for a view. The request's view does not count. */
void pprof_values_take(const struct aggregator *aggregator, enum view view,
                       const struct profile_request *request, struct pprof_values *out);
/* Turns the vague columns into shares. */
void pprof_values_make_shares(struct pprof_values *values);
void pprof_values_free(struct pprof_values *values);
