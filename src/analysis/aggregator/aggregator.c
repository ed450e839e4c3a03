#include "analysis/aggregator/apply_counts.h"
#include "analysis/aggregator/churn.h"
#include "analysis/aggregator/marks.h"
#include "analysis/aggregator/process_totals.h"
#include "analysis/aggregator/scopes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void aggregator_init(struct aggregator *aggregator, const struct catalog *catalog,
                     struct epoch_filter filter)
{
    *aggregator = (struct aggregator){
        .catalog = catalog,
        .filter = filter,
        .interval_ended = true,
        .keeps_history = true,
        .keeps_intervals = true,
        .by_pid = TABLE_OF(struct process_totals),
        .heaps = TABLE_OF(struct process_heap),
        .scopes = TABLE_OF(struct scope_stats),
        .pairs = TABLE_OF(struct pair),
    };
}

void aggregator_free(struct aggregator *aggregator)
{
    array_each (stats, &aggregator->stacks)
        stack_stats_free(stats);
    table_each (slot, &aggregator->heaps)
        process_heap_free(table_value(&aggregator->heaps, slot));
    table_each (slot, &aggregator->by_pid)
        totals_free(table_value(&aggregator->by_pid, slot));
    totals_free(&aggregator->all);
    marks_drop(aggregator, aggregator->marks.count);
    scopes_free(aggregator);
    table_free(&aggregator->pairs);
    array_free(&aggregator->marks);
    array_free(&aggregator->stacks);
    array_free(&aggregator->index_cache.list);
    array_free(&aggregator->changed_stacks.list);
    array_free(&aggregator->active_pids.list);
    array_free(&aggregator->holders.list);
    table_free(&aggregator->by_pid);
    table_free(&aggregator->heaps);
}

static void totals_survivors(const struct applying *applying, struct process_totals *totals,
                             int sign)
{
    quantity_add(&totals->survivors, applying->heap->surviving, sign);
    quantity_add(&applying->aggregator->all.survivors, applying->heap->surviving, sign);
}

static void forget_survivors(const struct applying *applying, struct process_totals *totals)
{
    totals_survivors(applying, totals, -1);
    applying->heap->surviving = (struct quantity){0};
    array_each (group, &applying->heap->survivors) {
        struct stack_stats *stats = &applying->aggregator->stacks.items[group->stack];

        stats->has_survived = false;
        stats->epoch = applying->aggregator->epoch;
    }
    applying->heap->survivors.count = 0;
}

static double resident(const struct memory_use *memory)
{
    return (double)memory->anonymous + (double)memory->swapped;
}

/* No stack can answer for what memory does meanwhile. */
static void observe_pause(struct process_heap *heap, const struct memory_use *now)
{
    heap->is_paused = true;
    if (!now->rss || !heap->memory.rss)
        return;
    heap->unrecorded.resident += resident(now) - resident(&heap->memory);
    heap->unrecorded.data += (double)now->data - (double)heap->memory.data;
}

/* Keeps what the search for leaks needs to know of the process as a whole. */
static void observe_heap(const struct applying *applying, const struct process_epoch *part,
                         struct span span)
{
    struct process_heap *heap = applying->heap;
    struct heap_slice *slice = &heap->slices[applying->aggregator->sliced.count - 1];

    apply_list_holder(applying);
    if (applying->keeps_history)
        history_note_survivors(applying->aggregator, heap);
    if (part->paused) {
        observe_pause(heap, &part->memory);
        return;
    }
    span.start_ns -= applying->aggregator->sliced.stopped_ns;
    span.end_ns -= applying->aggregator->sliced.stopped_ns;
    if (!heap->traced)
        heap->span.start_ns = span.start_ns;
    else if (heap->is_paused)
        heap->missed_ns += span.start_ns - heap->span.end_ns;
    heap->is_paused = false;
    heap->traced = true;
    heap->span.end_ns = span.end_ns;
    heap->sample_bytes = MAX(heap->sample_bytes, part->sample_bytes);
    if (applying->windowed) {
        heap->windowed_until_ns = span.end_ns;
        if (part->windows)
            heap->last_window_ns = span.end_ns;
        slice->windows += (double)part->windows;
        slice->samples += (double)applying->figures.allocated.samples;
        heap->window_samples += (double)applying->figures.allocated.samples;
        heap->watched_growth |= part->watched_growth;
    } else {
        slice->older_frees += (double)part->older_frees;
        slice->traced_change += (double)applying->figures.growth.actual;
    }
    if (part->memory.rss)
        slice->memory =
            (struct reading){span.end_ns, resident(&part->memory) - heap->unrecorded.resident,
                             (double)part->memory.data - heap->unrecorded.data};
}

static void memory_add(struct memory_use *sum, struct memory_use term, int sign)
{
    uint64_t factor = (uint64_t)(int64_t)sign;

    sum->rss += factor * term.rss;
    sum->anonymous += factor * term.anonymous;
    sum->swapped += factor * term.swapped;
    sum->data += factor * term.data;
}

/* A reading stands until the next, since an idle process need not be in an epoch. */
static void observe_memory(struct applying *applying, const struct process_epoch *part)
{
    struct memory_use *last = &applying->heap->memory,
                      *running = &applying->aggregator->running_memory;
    const struct memory_use *now = &part->memory;

    if (applying->heap->ended_in)
        return;
    memory_add(running, *last, -1);
    if (now->rss && last->rss)
        applying->figures.memory_growth =
            (int64_t)(now->anonymous + now->swapped - last->anonymous - last->swapped);
    if (now->rss)
        *last = *now;
    if (part->ended) {
        applying->heap->ended_in = applying->aggregator->epoch;
        return;
    }
    memory_add(running, *last, 1);
    applying->heap->was_resident = last->rss;
}

static void finish_applying(struct applying *applying, struct process_totals *totals)
{
    applying->figures.mapped_growth = applying->mapped_growth.actual;
    quantity_add(&applying->heap->mapped, applying->mapped_growth, 1);
    quantity_add(&totals->mapped, applying->mapped_growth, 1);
    quantity_add(&applying->aggregator->all.mapped, applying->mapped_growth, 1);
    quantity_add(&applying->heap->live, applying->figures.growth, 1);
    totals_survivors(applying, totals, 1);
    totals_add(applying->aggregator, totals, &applying->figures);
    totals_add(applying->aggregator, &applying->aggregator->all, &applying->figures);
}

static void note_stopped_frees(struct aggregator *aggregator, struct process_totals *totals,
                               struct quantity freed)
{
    struct period_figures figures = {.freed_stopped = freed};

    totals_add(aggregator, totals, &figures);
    if (aggregator->all.epoch_stopped)
        totals_add(aggregator, &aggregator->all, &figures);
}

static int apply_process(struct aggregator *aggregator, const struct process_epoch *part,
                         struct span span, struct process_totals *totals)
{
    struct applying applying = {
        .aggregator = aggregator,
        .process = part->process,
        .heap = table_put(&aggregator->heaps, part->process),
        .selected = aggregator_is_selected(aggregator),
        .cuts_births = filter_cuts_births(&aggregator->filter),
        .windowed = heap_mode_has(part->mode, MODE_USES_WINDOWS),
        .rebased = part->rebased,
        .keeps_history = aggregator->keeps_history && aggregator_is_selected(aggregator),
        .figures = {.cost_ns = part->cost_ns,
                    .work_ns = part->work_ns,
                    .windows = part->windows,
                    .sample_bytes = part->sample_bytes,
                    .events = part->events,
                    .older_frees = part->older_frees,
                    .failed_allocations = part->failed_allocations,
                    .largest_request = part->largest_request,
                    .modes = HEAP_MODE_BIT(part->mode)},
    };
    struct process_heap *heap = applying.heap;

    forget_survivors(&applying, totals);
    if (applying.selected && !applying.windowed &&
        (!heap->peak_epoch || part->peak_actual > heap->peak_actual)) {
        heap->peak_epoch = aggregator->epoch;
        heap->peak_actual = part->peak_actual;
    }
    if (scopes_add(aggregator, part, totals->pid) || apply_counts(&applying, part))
        return -EINVAL;
    if (applying.selected && heap_mode_has(part->mode, MODE_TRACES_HEAP))
        observe_heap(&applying, part, span);
    heap->was_paused |= part->paused;
    observe_memory(&applying, part);
    if (part->ended && heap->surviving.samples)
        totals->outlived_memory = aggregator->all.outlived_memory = true;
    finish_applying(&applying, totals);
    if (part->paused)
        note_stopped_frees(aggregator, totals, applying.figures.freed);
    if (part->sizes) {
        totals_add_sizes(aggregator, totals, part->sizes);
        totals_add_sizes(aggregator, &aggregator->all, part->sizes);
    }
    return 0;
}

/* An exec frees the whole heap of the program before it. */
static void note_new_process(struct aggregator *aggregator,
                             const struct process_definition *process,
                             struct process_totals *totals)
{
    struct process_heap *heap = table_find(&aggregator->heaps, process->id);
    const struct process_definition *parent = catalog_process(aggregator->catalog, process->parent);
    struct applying applying = {
        .aggregator = aggregator,
        .process = process->parent,
        .heap = table_find(&aggregator->heaps, process->parent),
    };

    if (heap->seen)
        return;
    heap->seen = true;
    heap->pid = process->pid;
    totals->processes++;
    aggregator->all.processes++;
    totals->process = MAX(totals->process, process->id);
    aggregator->all.process = MAX(aggregator->all.process, process->id);
    if (parent && parent->pid == process->pid && applying.heap) {
        applying.heap->replaced = true;
        forget_survivors(&applying, totals);
        apply_empty_heap(&applying);
        apply_empty_mappings(&applying);
        finish_applying(&applying, totals);
    }
}

/* Leaves the aggregator as if its filter had always started at the next epoch. */
static void restart_selection(struct aggregator *aggregator)
{
    aggregator->filter.epochs.first = aggregator->epoch + 1;
    aggregator->sliced = (struct sliced_time){0};
    array_each (stats, &aggregator->stacks)
        stack_stats_restart(stats);
    table_each (slot, &aggregator->heaps)
        process_heap_restart(table_value(&aggregator->heaps, slot));
    table_each (slot, &aggregator->by_pid)
        totals_clear(table_value(&aggregator->by_pid, slot), PERIOD_SELECTED);
    totals_clear(&aggregator->all, PERIOD_SELECTED);
    scopes_restart(aggregator);
    table_free(&aggregator->pairs);
}

/* Whether it has some of the filter's processes, and all of them are paused. */
static bool is_stopped(const struct aggregator *aggregator, const struct epoch *epoch)
{
    bool stopped = false;

    /* A machine's epochs leave out its idle processes. */
    if (epoch->sampling.whole_machine && !aggregator->filter.pid)
        return false;
    array_each (part, &epoch->processes) {
        const struct process_definition *process =
            catalog_process(aggregator->catalog, part->process);

        if (!process || (aggregator->filter.pid && aggregator->filter.pid != process->pid))
            continue;
        if (!part->paused)
            return false;
        stopped = true;
    }
    return stopped;
}

static void begin_epoch(struct aggregator *aggregator, const struct epoch *epoch)
{
    if (aggregator->follows_resets && aggregator->reset_epoch &&
        aggregator->reset_epoch == aggregator->epoch)
        restart_selection(aggregator);

    bool was_selected = aggregator->epoch && aggregator_is_selected(aggregator);

    aggregator->epoch = epoch->number;
    aggregator->sampling = epoch->sampling;
    aggregator->all.epoch_stopped = is_stopped(aggregator, epoch);
    if (aggregator->interval_ended) {
        aggregator->interval++;
        marks_trim(aggregator);
        aggregator->changed_stacks.list.count = aggregator->active_pids.list.count = 0;
        aggregator->interval_first_epoch = epoch->number;
        aggregator->spans[PERIOD_INTERVAL].start_ns = epoch->start_ns;
    }
    aggregator->interval_ended = epoch->ends_interval;
    aggregator->spans[PERIOD_RUN].end_ns = aggregator->spans[PERIOD_INTERVAL].end_ns =
        epoch->end_ns;
    if (aggregator_is_selected(aggregator)) {
        if (!was_selected)
            aggregator->spans[PERIOD_SELECTED].start_ns = epoch->start_ns;
        aggregator->spans[PERIOD_SELECTED].end_ns = epoch->end_ns;
        history_advance(aggregator, epoch, aggregator->all.epoch_stopped);
    }
    for (size_t i = 0; i < LOSS_COUNT; i++)
        aggregator->losses[i] += epoch->losses[i];
    while (aggregator->stacks.count < aggregator->catalog->stacks.count)
        array_add(&aggregator->stacks);
    while (aggregator->index_cache.list.count <= 2 * aggregator->stacks.count ||
           !powerof2(aggregator->index_cache.list.count))
        array_add(&aggregator->index_cache.list);
}

/* NULL for a process that the filter leaves out. */
static struct process_totals *totals_of(struct aggregator *aggregator,
                                        const struct process_definition *process)
{
    if (aggregator->filter.pid && aggregator->filter.pid != process->pid)
        return NULL;

    struct process_totals *totals = table_put(&aggregator->by_pid, (uint32_t)process->pid);
    totals->pid = process->pid;
    if (totals->epoch != aggregator->epoch) {
        totals->epoch = aggregator->epoch;
        totals->epoch_start = totals->live.actual;
        totals->epoch_peak = 0;
        totals->epoch_stopped = true;
    }
    return totals;
}

/* Enters what depends on all of an epoch's processes. The peak of several is taken as if each had
 * reached its own at the same moment, which is an upper bound. */
static void end_epoch(struct aggregator *aggregator, const struct epoch *epoch, uint64_t peak)
{
    uint64_t length_ns = epoch->end_ns - epoch->start_ns;

    array_each (part, &epoch->processes) {
        const struct process_definition *process =
            catalog_process(aggregator->catalog, part->process);
        struct process_totals *totals = totals_of(aggregator, process);

        if (!totals)
            continue;
        note_new_process(aggregator, process, totals);
        totals_add(aggregator, totals,
                   &(struct period_figures){.peak_actual = totals->epoch_peak,
                                            .stopped_ns = totals->epoch_stopped ? length_ns : 0});
        /* What is entered here is zeroed, so that a pid with two programs counts once. */
        peak += totals->epoch_peak - (uint64_t)totals->epoch_start;
        totals->epoch_peak = 0;
        totals->epoch_start = 0;
        totals->epoch_stopped = false;
        if (part->process == totals->process)
            totals->ended = part->ended;
        if (part->memory.rss)
            totals->memory = part->memory;
        if (heap_mode_has(part->mode, MODE_TRACES_HEAP)) {
            aggregator->attached |= !process->from_start;
            aggregator->inexact |= *process->allocator && !process->actual_is_exact;
        }
    }
    totals_add(
        aggregator, &aggregator->all,
        &(struct period_figures){.peak_actual = (int64_t)peak < 0 ? 0 : peak,
                                 .stopped_ns = aggregator->all.epoch_stopped ? length_ns : 0});
    if (aggregator->running_memory.rss) {
        aggregator->all.memory = aggregator->running_memory;
        aggregator->memory_epoch = aggregator->epoch;
    }
}

int aggregator_add(struct aggregator *aggregator, const struct epoch *epoch)
{
    uint64_t live_at_start = (uint64_t)aggregator->all.live.actual;

    begin_epoch(aggregator, epoch);
    array_each (part, &epoch->processes) {
        const struct process_definition *process =
            catalog_process(aggregator->catalog, part->process);

        if (!process)
            return -EINVAL;
        struct process_totals *totals = totals_of(aggregator, process);
        if (!totals)
            continue;
        totals->epoch_peak = MAX(totals->epoch_peak, part->peak_actual);
        totals->epoch_stopped &= part->paused;
        if (apply_process(aggregator, part, (struct span){epoch->start_ns, epoch->end_ns}, totals))
            return -EINVAL;
    }
    end_epoch(aggregator, epoch, live_at_start);
    marks_add(aggregator, epoch);
    return 0;
}
