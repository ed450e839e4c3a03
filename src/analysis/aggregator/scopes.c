#include "analysis/aggregator/scopes.h"

#include <stdlib.h>
#include <sys/param.h>

#define AS_ORDER(id, text) [id] = {.name = (text)},
const struct term call_order_terms[CALL_ORDER_COUNT] = {CALL_ORDERS(AS_ORDER)};

static uint64_t key_of(uint32_t process, uint32_t scope)
{
    return (uint64_t)process << 32 | scope;
}

/* Of two that are equal, the one that ended first is the worse. */
static bool is_worse(const struct scope_call *one, const struct scope_call *other,
                     enum call_order order)
{
    const struct call_figures *own = &one->figures, *others = &other->figures;

    if (order == CALLS_BY_PEAK && own->peak != others->peak)
        return own->peak > others->peak;
    if (order == CALLS_BY_ADDED && own->added != others->added)
        return own->added > others->added;
    if (order == CALLS_BY_REQUESTED && own->requested != others->requested)
        return own->requested > others->requested;
    return one->end_ns < other->end_ns;
}

static void rank_call(struct worst_calls *worst, const struct worst_call *call,
                      enum call_order order)
{
    size_t place = worst->count;

    for (; place && is_worse(&call->call, &worst->items[place - 1].call, order); place--)
        if (place < WORST_CALLS)
            worst->items[place] = worst->items[place - 1];
    if (place < WORST_CALLS)
        worst->items[place] = *call;
    worst->count = MIN(worst->count + 1, WORST_CALLS);
}

void scope_total_add(struct scope_total *sum, const struct scope_total *term)
{
    struct call_figures *figures = &sum->figures;

    sum->scope = term->scope;
    sum->calls += term->calls;
    figures->allocations += term->figures.allocations;
    figures->frees += term->figures.frees;
    figures->requested += term->figures.requested;
    figures->added = wrapping_add(figures->added, term->figures.added, 1);
    figures->peak = MAX(figures->peak, term->figures.peak);
    figures->largest = MAX(figures->largest, term->figures.largest);
    for (int order = 0; order < CALL_ORDER_COUNT; order++)
        for (size_t i = 0; i < term->worst[order].count; i++)
            rank_call(&sum->worst[order], &term->worst[order].items[i], order);
}

struct scope_total scope_total_of(const struct scope_epoch *scope, int32_t pid)
{
    struct scope_total total = {
        .scope = scope->scope, .calls = scope->calls, .figures = scope->total};

    array_each (call, &scope->worst)
        for (int order = 0; order < CALL_ORDER_COUNT; order++)
            rank_call(&total.worst[order], &(struct worst_call){*call, scope->scope, pid}, order);
    return total;
}

void scopes_add(struct table *scopes, const struct process_definition *process,
                const struct scope_epoch *scope, struct current_epoch now)
{
    struct scope_stats *stats = table_put(scopes, key_of(process->id, scope->scope));
    struct scope_total total = scope_total_of(scope, process->pid);

    stats->pid = process->pid;
    if (stats->interval != now.interval)
        stats->of_interval = (struct scope_total){0};
    stats->interval = now.interval;
    scope_total_add(&stats->of_interval, &total);
    if (!now.is_selected)
        return;
    if (scope->total.peak > stats->selected.figures.peak) {
        stats->peak_epoch = now.number;
        stats->at_peak.count = 0;
    }
    scope_total_add(&stats->selected, &total);
}

void scopes_add_to_peak(struct table *scopes, const struct stack *stack, struct quantity amount,
                        uint32_t epoch)
{
    struct scope_stats *stats = table_find(scopes, key_of(stack->process, stack->scope));

    if (stats && stats->peak_epoch == epoch)
        *array_add(&stats->at_peak) = (struct peak_share){stack->id, amount};
}

static bool is_wanted(const struct table *scopes, size_t slot, struct scope_query query)
{
    const struct scope_stats *stats = table_value(scopes, slot);

    return (!query.pid || stats->pid == query.pid) &&
           (!query.scope ||
            catalog_scope_is(query.catalog, (uint32_t)table_key(scopes, slot), query.scope));
}

static bool went_higher(const struct scope_stats *one, const struct scope_stats *other)
{
    return is_worse(&one->selected.worst[CALLS_BY_PEAK].items->call,
                    &other->selected.worst[CALLS_BY_PEAK].items->call, CALLS_BY_PEAK);
}

const struct scope_stats *scopes_highest(const struct table *scopes, struct scope_query query)
{
    const struct scope_stats *highest = NULL;

    table_each (slot, scopes) {
        const struct scope_stats *stats = table_value(scopes, slot);

        if (is_wanted(scopes, slot, query) && stats->at_peak.count &&
            (!highest || went_higher(stats, highest)))
            highest = stats;
    }
    return highest;
}

static int most_requested_first(const void *left, const void *right)
{
    const struct scope_total *one = left, *other = right;

    if (one->figures.requested != other->figures.requested)
        return one->figures.requested < other->figures.requested ? 1 : -1;
    return (one->scope > other->scope) - (one->scope < other->scope);
}

void scopes_list(const struct table *scopes, struct scope_query query, uint32_t interval,
                 struct scope_totals *out)
{
    struct table places = TABLE_OF(size_t);

    *out = (struct scope_totals){0};
    table_each (slot, scopes) {
        const struct scope_stats *stats = table_value(scopes, slot);
        const struct scope_total *own = interval ? &stats->of_interval : &stats->selected;

        if (!own->calls || (interval && stats->interval != interval) ||
            !is_wanted(scopes, slot, query))
            continue;

        size_t *place = table_put(&places, own->scope);
        if (!*place) {
            array_add(&out->list);
            *place = out->list.count;
        }
        scope_total_add(&out->list.items[*place - 1], own);
    }
    if (out->list.count)
        qsort(out->list.items, out->list.count, sizeof(*out->list.items), most_requested_first);
    table_free(&places);
}

void scopes_restart(struct table *scopes)
{
    table_each (slot, scopes) {
        struct scope_stats *stats = table_value(scopes, slot);

        stats->selected = (struct scope_total){0};
        stats->at_peak.count = 0;
    }
}

void scopes_forget(struct table *scopes, const struct catalog *catalog)
{
    struct table kept = TABLE_OF(struct scope_stats);

    table_each (slot, scopes) {
        uint64_t key = table_key(scopes, slot);
        struct scope_stats *stats = table_value(scopes, slot);

        if (catalog_process(catalog, (uint32_t)(key >> 32))) {
            *(struct scope_stats *)table_put(&kept, key) = *stats;
            continue;
        }

        struct scope_stats *forgotten = table_put(&kept, key_of(0, (uint32_t)key));
        if (stats->selected.calls)
            scope_total_add(&forgotten->selected, &stats->selected);
        array_free(&stats->at_peak);
    }
    table_free(scopes);
    *scopes = kept;
}

void scopes_free(struct table *scopes)
{
    table_each (slot, scopes)
        array_free(&((struct scope_stats *)table_value(scopes, slot))->at_peak);
    table_free(scopes);
}
