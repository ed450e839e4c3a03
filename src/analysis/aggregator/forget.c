#include "analysis/aggregator/forget.h"
#include "analysis/aggregator/churn.h"
#include "analysis/aggregator/slicing.h"

static bool is_stale(const struct process_heap *heap, uint32_t horizon)
{
    return heap && heap->ended_in && heap->ended_in <= horizon;
}

/* The last scans of a process stay, however old they are. `stacks` gets the ids of theirs. */
static void keep_scans(const struct aggregator *aggregator, const struct pid_scans *scans,
                       struct table *stacks, struct forgotten *out)
{
    array_each (kept, &scans->list) {
        if (kept->epoch > out->horizon ||
            is_stale(table_find(&aggregator->heaps, kept->process), out->horizon))
            continue;
        *array_add(&out->last_scans) = (struct scan_key){kept->epoch, kept->process};
        array_each (sum, &kept->scan.named) {
            table_put(stacks, sum->stack);
            table_put(stacks, sum->holder);
            table_put(stacks, sum->origin);
        }
        array_each (witness, &kept->scan.named_witnesses) {
            table_put(stacks, witness->label);
            table_put(stacks, witness->holder);
            table_put(stacks, witness->origin);
        }
    }
}

void aggregator_find_stale(const struct aggregator *aggregator, struct forgotten *out)
{
    struct table scanned = TABLE_OF(bool);

    table_each (slot, &aggregator->scans)
        keep_scans(aggregator, table_value(&aggregator->scans, slot), &scanned, out);
    table_each (slot, &aggregator->heaps)
        if (is_stale(table_value(&aggregator->heaps, slot), out->horizon))
            *array_add(&out->processes.list) = (uint32_t)table_key(&aggregator->heaps, slot);
    for (size_t i = 0; i < aggregator->stacks.count; i++) {
        const struct stack *stack = &aggregator->catalog->stacks.items[i];
        const struct stack_stats *stats = &aggregator->stacks.items[i];
        bool retired = stack->retired_in && stack->retired_in <= out->horizon &&
                       stats->epoch <= out->horizon && !stats->has_survived &&
                       !holds_something(stats->heap) && !holds_something(stats->mappings) &&
                       !table_find(&scanned, stack->id);

        if (retired || is_stale(table_find(&aggregator->heaps, stack->process), out->horizon))
            *array_add(&out->stacks.list) = stack->id;
    }
    table_free(&scanned);
}

static void take_live(struct process_totals *totals, const struct process_heap *heap)
{
    quantity_add(&totals->live, heap->live, -1);
    quantity_add(&totals->survivors, heap->surviving, -1);
    quantity_add(&totals->mapped, heap->mapped, -1);
}

static void forget_heap(struct aggregator *aggregator, uint32_t id)
{
    struct process_heap *heap = table_find(&aggregator->heaps, id);
    struct process_totals *totals = table_find(&aggregator->by_pid, (uint32_t)heap->pid);

    take_live(&aggregator->all, heap);
    if (totals)
        take_live(totals, heap);
    if (totals && totals->process == id) {
        totals_free(totals);
        table_remove(&aggregator->by_pid, (uint32_t)heap->pid);
    }
    process_heap_free(heap);
    table_remove(&aggregator->heaps, id);
}

static void renumber_list(struct id_list *stacks, const uint32_t *indexes)
{
    size_t kept = 0;

    array_each (index, &stacks->list)
        if (indexes[*index] != STACK_GONE)
            stacks->list.items[kept++] = indexes[*index];
    stacks->list.count = kept;
}

static void renumber_heap(struct process_heap *heap, const uint32_t *indexes)
{
    size_t kept = 0;

    renumber_list(&heap->stacks, indexes);
    array_each (group, &heap->survivors) {
        group->stack = indexes[group->stack];
        if (group->stack != STACK_GONE)
            heap->survivors.items[kept++] = *group;
    }
    heap->survivors.count = kept;
}

void aggregator_forget(struct aggregator *aggregator, const struct forgotten *forgotten,
                       uint64_t horizon_ns)
{
    const uint32_t *indexes = forgotten->new_indexes.list.items;
    size_t kept = 0;

    array_each (id, &forgotten->processes.list)
        forget_heap(aggregator, *id);
    for (size_t i = 0; i < aggregator->stacks.count; i++) {
        if (indexes[i] == STACK_GONE)
            stack_stats_free(&aggregator->stacks.items[i]);
        else
            aggregator->stacks.items[kept++] = aggregator->stacks.items[i];
    }
    aggregator->stacks.count = kept;
    renumber_list(&aggregator->changed_stacks, indexes);

    kept = 0;
    array_each (id, &aggregator->holders.list) {
        struct process_heap *heap = table_find(&aggregator->heaps, *id);

        if (!heap)
            continue;
        renumber_heap(heap, indexes);
        aggregator->holders.list.items[kept++] = *id;
    }
    aggregator->holders.list.count = kept;
    slicing_forget(aggregator, horizon_ns);
    marks_keep_last(&aggregator->marks,
                    marks_from(&aggregator->marks, (uint64_t)forgotten->horizon + 1).count);
    scopes_forget(&aggregator->scopes, aggregator->catalog);
    scans_forget(&aggregator->scans, aggregator->catalog);
    churn_forget(&aggregator->pairs, aggregator->catalog);
    aggregator->forgotten_until_ns = horizon_ns;
}
