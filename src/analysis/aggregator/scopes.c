#include "analysis/aggregator/scopes.h"
#include "analysis/aggregator/process_totals.h"

#include <errno.h>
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

static void add_scope(struct aggregator *aggregator, struct scope_stats *stats,
                      const struct scope_epoch *scope)
{
    struct scope_total total = {
        .scope = scope->scope, .calls = scope->calls, .figures = scope->total};

    array_each (call, &scope->worst)
        for (int order = 0; order < CALL_ORDER_COUNT; order++)
            rank_call(&total.worst[order], &(struct worst_call){*call, scope->scope, stats->pid},
                      order);
    if (stats->interval != aggregator->interval)
        stats->of_interval = (struct scope_total){0};
    stats->interval = aggregator->interval;
    scope_total_add(&stats->of_interval, &total);
    if (!aggregator_is_selected(aggregator))
        return;
    if (scope->total.peak > stats->selected.figures.peak) {
        stats->peak_epoch = aggregator->epoch;
        stats->at_peak.count = 0;
    }
    scope_total_add(&stats->selected, &total);
}

int scopes_add(struct aggregator *aggregator, const struct process_epoch *part, int32_t pid)
{
    array_each (scope, &part->scopes) {
        if (!catalog_scope(aggregator->catalog, scope->scope))
            return -EINVAL;

        struct scope_stats *stats =
            table_put(&aggregator->scopes, key_of(part->process, scope->scope));
        stats->pid = pid;
        add_scope(aggregator, stats, scope);
    }
    return 0;
}

void scopes_add_to_peak(struct aggregator *aggregator, const struct stack *stack,
                        struct quantity amount)
{
    struct scope_stats *stats =
        table_find(&aggregator->scopes, key_of(stack->process, stack->scope));

    if (stats && stats->peak_epoch == aggregator->epoch)
        *array_add(&stats->at_peak) = (struct peak_share){stack->id, amount};
}

static bool is_wanted(const struct aggregator *aggregator, size_t slot, int32_t pid,
                      const char *scope)
{
    const struct scope_stats *stats = table_value(&aggregator->scopes, slot);

    return (!pid || stats->pid == pid) &&
           (!scope || catalog_scope_is(aggregator->catalog,
                                       (uint32_t)table_key(&aggregator->scopes, slot), scope));
}

static bool went_higher(const struct scope_stats *one, const struct scope_stats *other)
{
    return is_worse(&one->selected.worst[CALLS_BY_PEAK].items->call,
                    &other->selected.worst[CALLS_BY_PEAK].items->call, CALLS_BY_PEAK);
}

void scopes_sum_peak(const struct aggregator *aggregator, struct profile_sums *sums)
{
    const struct catalog *catalog = aggregator->catalog;
    const struct scope_stats *highest = NULL;

    table_each (slot, &aggregator->scopes) {
        const struct scope_stats *stats = table_value(&aggregator->scopes, slot);

        if (is_wanted(aggregator, slot, sums->request->pid, sums->request->scope) &&
            stats->at_peak.count && (!highest || went_higher(stats, highest)))
            highest = stats;
    }
    if (!highest)
        return;
    array_each (share, &highest->at_peak) {
        const struct stack *stack = catalog_stack(catalog, share->stack);
        struct profile_entry *sum =
            stack ? profile_sums_entry(sums, (size_t)(stack - catalog->stacks.items), false) : NULL;

        if (sum)
            quantity_add(&sum->amount, share->amount, 1);
    }
}

static int most_requested_first(const void *left, const void *right)
{
    const struct scope_total *one = left, *other = right;

    if (one->figures.requested != other->figures.requested)
        return one->figures.requested < other->figures.requested ? 1 : -1;
    return (one->scope > other->scope) - (one->scope < other->scope);
}

void aggregator_scopes(const struct aggregator *aggregator, enum period period, int32_t pid,
                       const char *scope, struct scope_totals *out)
{
    struct table places = TABLE_OF(size_t);

    *out = (struct scope_totals){0};
    table_each (slot, &aggregator->scopes) {
        const struct scope_stats *stats = table_value(&aggregator->scopes, slot);
        const struct scope_total *own =
            period == PERIOD_INTERVAL ? &stats->of_interval : &stats->selected;

        if (!own->calls || (period == PERIOD_INTERVAL && stats->interval != aggregator->interval) ||
            !is_wanted(aggregator, slot, pid, scope))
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

void scopes_restart(struct aggregator *aggregator)
{
    table_each (slot, &aggregator->scopes) {
        struct scope_stats *stats = table_value(&aggregator->scopes, slot);

        stats->selected = (struct scope_total){0};
        stats->at_peak.count = 0;
    }
}

void scopes_forget(struct aggregator *aggregator)
{
    struct table kept = TABLE_OF(struct scope_stats);

    table_each (slot, &aggregator->scopes) {
        uint64_t key = table_key(&aggregator->scopes, slot);
        struct scope_stats *stats = table_value(&aggregator->scopes, slot);

        if (catalog_process(aggregator->catalog, (uint32_t)(key >> 32))) {
            *(struct scope_stats *)table_put(&kept, key) = *stats;
            continue;
        }

        struct scope_stats *heir = table_put(&kept, key_of(0, (uint32_t)key));
        if (stats->selected.calls)
            scope_total_add(&heir->selected, &stats->selected);
        array_free(&stats->at_peak);
    }
    table_free(&aggregator->scopes);
    aggregator->scopes = kept;
}

void scopes_free(struct aggregator *aggregator)
{
    table_each (slot, &aggregator->scopes)
        array_free(&((struct scope_stats *)table_value(&aggregator->scopes, slot))->at_peak);
    table_free(&aggregator->scopes);
}
