#include "report/html/cells.h"

#define AS_DEFINITION(id, ...) [(id)-METRIC_COUNT] = {__VA_ARGS__},
#define AS_NAME(id, name) [id] = (name),

const char *const cell_sum_names[CELL_SUM_COUNT] = {CELL_SUMS(AS_NAME)};

struct cell_definition cell_definition_of(unsigned kind)
{
    static const struct cell_definition derived[] = {DERIVED_CELLS(AS_DEFINITION)};

    if (kind >= METRIC_COUNT)
        return derived[kind - METRIC_COUNT];
    return (struct cell_definition){metrics[kind].name, STACK_CELL};
}

bool cell_is_by_birth(unsigned kind)
{
    return kind == CELL_LIVE || kind == METRIC_MAPPED || kind == METRIC_SURVIVOR ||
           kind == CELL_FREED_COMMON || kind == CELL_FREED_ORIGIN || kind == METRIC_FREED_LATER;
}

struct cell cell_of(struct cell_key key, struct quantity amount, double extra)
{
    return (struct cell){key,
                         {(double)amount.blocks, (double)amount.requested, (double)amount.actual,
                          (double)amount.samples, amount.below, amount.above, amount.variance,
                          extra}};
}

struct cell_terms cell_terms_of(enum view view, bool scoped)
{
    static const struct cell_terms of_heap[VIEW_COUNT] = {
        [VIEW_LIVE] = {{{CELL_LIVE, SUM_HELD}, {METRIC_SURVIVOR, SUM_HELD}}, 2},
        [VIEW_PEAK] = {{{CELL_LIVE, SUM_BEFORE_HIGHEST}, {METRIC_AT_PEAK, SUM_HIGHEST}}, 2},
        [VIEW_CHURN] = {{{CELL_FREED_COMMON, SUM_BORN}}, 1},
        [VIEW_CHURN_ALLOC] = {{{CELL_FREED_ORIGIN, SUM_BORN}}, 1},
    };
    static const struct cell_term of_scope[VIEW_COUNT] = {
        [VIEW_LIVE] = {METRIC_KEPT, SUM_SELECTED},
        [VIEW_PEAK] = {METRIC_CALL_PEAK, SUM_HIGHEST_CALL},
        [VIEW_CHURN] = {METRIC_CHURN, SUM_SELECTED},
        [VIEW_CHURN_ALLOC] = {CELL_CHURN_ORIGIN, SUM_SELECTED},
    };
    const struct view_definition *own = &views[view];
    struct cell_terms terms = {0};

    if (scoped && of_scope[view].kind)
        return (struct cell_terms){{of_scope[view]}, 1};
    if (of_heap[view].count || view == VIEW_LEAKS || view_is_of_scan(view))
        return of_heap[view];
    if (own->also)
        terms.items[terms.count++] = (struct cell_term){own->also, SUM_SELECTED};
    terms.items[terms.count++] =
        (struct cell_term){own->metric, own->has_ages ? SUM_HELD : SUM_SELECTED};
    return terms;
}
