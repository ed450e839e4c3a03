/* What an aggregator keeps of the calls of scopes. */
#pragma once

#include "analysis/aggregator/process_totals.h"
#include "model/catalog.h"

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

/* Of one epoch's calls. */
struct scope_total scope_total_of(const struct scope_epoch *scope, int32_t pid);
void scope_total_add(struct scope_total *sum, const struct scope_total *term);

struct peak_share {
    uint32_t stack; /* its id */
    struct quantity amount;
};

/* Of one scope in one process. Process 0 stands for those that were forgotten. */
struct scope_stats {
    int32_t pid;
    struct scope_total selected;
    struct scope_total of_interval;
    uint32_t interval;   /* the one that `of_interval` belongs to */
    uint32_t peak_epoch; /* in which the highest of the selected calls ended */
    ARRAY(struct peak_share) at_peak;
};

/* In all of these, `scopes` maps a process id << 32 | a scope id to struct scope_stats. */

/* Comes before the counts of the process's epoch. */
void scopes_add(struct table *scopes, const struct process_definition *process,
                const struct scope_epoch *scope, struct current_epoch now);
/* Takes a METRIC_CALL_PEAK. */
void scopes_add_to_peak(struct table *scopes, const struct stack *stack, struct quantity amount,
                        uint32_t epoch);

struct scope_query {
    const struct catalog *catalog;
    int32_t pid;       /* 0 for all */
    const char *scope; /* NULL for all */
};

/* Those with the highest of the selected calls, or NULL. */
const struct scope_stats *scopes_highest(const struct table *scopes, struct scope_query query);
/* Of the selected epochs, or of one `interval` if that is not 0. */
void scopes_list(const struct table *scopes, struct scope_query query, uint32_t interval,
                 struct scope_totals *out);

void scopes_restart(struct table *scopes);
/* Follows `catalog_forget`. */
void scopes_forget(struct table *scopes, const struct catalog *catalog);
void scopes_free(struct table *scopes);
