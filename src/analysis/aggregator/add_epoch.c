#include "analysis/aggregator/add_epoch.h"
#include "analysis/aggregator/apply_counts.h"
#include "analysis/aggregator/slicing.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void add_figures(struct aggregator *aggregator, struct process_totals *totals,
                        const struct period_figures *figures)
{
    if (totals->interval != aggregator->interval && totals != &aggregator->all)
        *array_add(&aggregator->active_pids.list) = (uint32_t)totals->pid;
    totals_add(totals, figures, aggregator_current(aggregator));
}

/* No stack can answer for what memory does meanwhile. */
static void observe_pause(struct process_heap *heap, const struct memory_use *now)
{
    heap->is_paused = true;
    if (!now->rss || !heap->memory.rss)
        return;
    heap->unrecorded.resident += memory_resident(now) - memory_resident(&heap->memory);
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
        slicing_note_survivors(applying->aggregator, heap);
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
    if (heap_mode_has(part->mode, MODE_USES_WINDOWS)) {
        heap->windowed_until_ns = span.end_ns;
        if (part->windows)
            heap->last_window_ns = span.end_ns;
        slice->windows += (double)part->windows;
        heap->window_samples += (double)applying->figures.allocated.samples;
        heap->watched_growth |= part->watched_growth;
    } else {
        slice->older_frees += (double)part->older_frees;
        slice->traced_change += (double)applying->figures.growth.actual;
    }
    if (part->memory.rss)
        slice->memory = (struct memory_reading){
            span.end_ns, memory_resident(&part->memory) - heap->unrecorded.resident,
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

/* Adds what the changes came to, to the process and to the totals. */
static void finish_applying(struct applying *applying, struct process_totals *totals)
{
    struct aggregator *aggregator = applying->aggregator;
    struct process_totals *both[] = {totals, &aggregator->all};

    applying->figures.mapped_growth = applying->mapped_growth.actual;
    quantity_add(&applying->heap->mapped, applying->mapped_growth, 1);
    quantity_add(&applying->heap->live, applying->figures.growth, 1);
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        quantity_add(&both[i]->mapped, applying->mapped_growth, 1);
        quantity_add(&both[i]->survivors, applying->dropped_survivors, -1);
        quantity_add(&both[i]->survivors, applying->heap->surviving, 1);
        add_figures(aggregator, both[i], &applying->figures);
    }
}

static void note_stopped_frees(struct aggregator *aggregator, struct process_totals *totals,
                               struct quantity freed)
{
    struct period_figures figures = {.freed_stopped = freed};

    add_figures(aggregator, totals, &figures);
    if (aggregator->all.epoch_stopped)
        add_figures(aggregator, &aggregator->all, &figures);
}

/* Notes that the epoch refers to a stack of the process. Returns false if it has none such. */
static bool touch_own_stack(struct aggregator *aggregator, uint32_t process, uint32_t id)
{
    const struct stack *stack = aggregator_find_stack(aggregator, id);

    if (!stack || stack->process != process)
        return false;
    aggregator->stacks.items[stack - aggregator->catalog->stacks.items].epoch = aggregator->epoch;
    return true;
}

static int add_scan(struct aggregator *aggregator, const struct process_definition *process,
                    const struct scan *scan, bool is_selected)
{
    array_each (sum, &scan->named) {
        if (!touch_own_stack(aggregator, process->id, sum->stack) ||
            (sum->holder && !touch_own_stack(aggregator, process->id, sum->holder)))
            return -EINVAL;
        aggregator_touch_stack(aggregator, sum->origin);
    }
    array_each (witness, &scan->named_witnesses)
        if (!touch_own_stack(aggregator, process->id, witness->origin) ||
            (witness->label && !touch_own_stack(aggregator, process->id, witness->label)) ||
            (witness->holder && !touch_own_stack(aggregator, process->id, witness->holder)))
            return -EINVAL;
    if (is_selected)
        scans_add(&aggregator->scans, process, aggregator->epoch, scan);
    return 0;
}

static int apply_process(struct aggregator *aggregator, const struct process_definition *process,
                         const struct process_epoch *part, struct span span,
                         struct process_totals *totals)
{
    struct current_epoch now = aggregator_current(aggregator);
    struct applying applying = {
        .aggregator = aggregator,
        .process = part->process,
        .heap = table_put(&aggregator->heaps, part->process),
        .selected = now.is_selected,
        .cuts_births = filter_cuts_births(&aggregator->filter),
        .rebased = part->rebased,
        .keeps_history = aggregator->keeps_history && now.is_selected,
        .figures = {.cost_ns = part->cost_ns,
                    .work_ns = part->work_ns,
                    .windows = part->windows,
                    .scans = part->scan != NULL,
                    .sample_bytes = part->sample_bytes,
                    .events = part->events,
                    .older_frees = part->older_frees,
                    .failed_allocations = part->failed_allocations,
                    .largest_request = part->largest_request,
                    .modes = HEAP_MODE_BIT(part->mode)},
    };
    struct process_heap *heap = applying.heap;

    array_each (scope, &part->scopes) {
        if (!catalog_scope(aggregator->catalog, scope->scope))
            return -EINVAL;
        scopes_add(&aggregator->scopes, process, scope, now);
    }
    if (apply_counts(&applying,
                     live_heap_advance(&heap->reducer, part, now.number, now.is_selected)))
        return -EINVAL;
    if (applying.selected && heap_mode_has(part->mode, MODE_TRACES_HEAP))
        observe_heap(&applying, part, span);
    if (part->scan && add_scan(aggregator, process, part->scan, now.is_selected))
        return -EINVAL;
    if (part->scan && applying.keeps_history && heap->traced)
        scan_history_add(&heap->scans, aggregator->catalog, part->scan, heap->span.start_ns);
    heap->was_paused |= part->paused;
    observe_memory(&applying, part);
    if (part->ended && heap->surviving.samples)
        totals->outlived_memory = aggregator->all.outlived_memory = true;
    finish_applying(&applying, totals);
    if (part->paused)
        note_stopped_frees(aggregator, totals, applying.figures.freed);
    if (part->sizes) {
        totals_add_sizes(totals, part->sizes, now);
        totals_add_sizes(&aggregator->all, part->sizes, now);
    }
    return 0;
}

static void note_new_process(struct aggregator *aggregator,
                             const struct process_definition *process,
                             struct process_totals *totals)
{
    struct process_heap *heap = table_find(&aggregator->heaps, process->id);

    if (heap->seen)
        return;
    heap->seen = true;
    heap->pid = process->pid;
    totals->processes++;
    aggregator->all.processes++;
    totals->process = MAX(totals->process, process->id);
    aggregator->all.process = MAX(aggregator->all.process, process->id);

    struct applying applying = {.aggregator = aggregator,
                                .process = live_heap_replaced_by(aggregator->catalog, process)};
    applying.heap = table_find(&aggregator->heaps, applying.process);
    if (applying.heap) {
        applying.heap->replaced = true;
        apply_counts(&applying, live_heap_exec());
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
    scans_free(&aggregator->scans);
    children_clear_histories(&aggregator->children);
    scopes_restart(&aggregator->scopes);
    table_free(&aggregator->pairs);
}

static bool is_left_out(const struct aggregator *aggregator, uint32_t id)
{
    const struct process_definition *process = catalog_process(aggregator->catalog, id);

    return aggregator->filter.pid && process && process->pid != aggregator->filter.pid;
}

/* Whether it has some of the filter's processes, and all of them are paused. */
static bool is_stopped(const struct aggregator *aggregator, const struct epoch *epoch)
{
    bool stopped = false;

    /* A machine's epochs leave out its idle processes. */
    if (epoch->sampling.whole_machine && !aggregator->filter.pid)
        return false;
    array_each (part, &epoch->processes) {
        if (is_left_out(aggregator, part->process))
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

    bool was_selected = aggregator->epoch && aggregator_current(aggregator).is_selected;

    aggregator->epoch = epoch->number;
    aggregator->sampling = epoch->sampling;
    aggregator->all.epoch_stopped = is_stopped(aggregator, epoch);
    if (aggregator->interval_ended) {
        aggregator->interval++;
        if (aggregator->marks.most)
            marks_keep_last(&aggregator->marks, aggregator->marks.most);
        aggregator->changed_stacks.list.count = aggregator->active_pids.list.count = 0;
        aggregator->interval_first_epoch = epoch->number;
        aggregator->spans[PERIOD_INTERVAL].start_ns = epoch->start_ns;
    }
    aggregator->interval_ended = epoch->ends_interval;
    aggregator->spans[PERIOD_RUN].end_ns = aggregator->spans[PERIOD_INTERVAL].end_ns =
        epoch->end_ns;
    if (aggregator_current(aggregator).is_selected) {
        if (!was_selected)
            aggregator->spans[PERIOD_SELECTED].start_ns = epoch->start_ns;
        aggregator->spans[PERIOD_SELECTED].end_ns = epoch->end_ns;
        slicing_advance(aggregator, epoch, aggregator->all.epoch_stopped);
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
        add_figures(aggregator, totals,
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
    add_figures(
        aggregator, &aggregator->all,
        &(struct period_figures){.peak_actual = (int64_t)peak < 0 ? 0 : peak,
                                 .stopped_ns = aggregator->all.epoch_stopped ? length_ns : 0});
    if (aggregator->running_memory.rss) {
        aggregator->all.memory = aggregator->running_memory;
        aggregator->memory_epoch = aggregator->epoch;
    }
}

static bool has_estimates(const struct aggregator *aggregator, const struct epoch *epoch)
{
    array_each (part, &epoch->processes)
        if (!is_left_out(aggregator, part->process) && heap_mode_has(part->mode, MODE_ESTIMATES))
            return true;
    return false;
}

static void note_reset(struct aggregator *aggregator, const struct mark *mark)
{
    struct process_heap *heap = table_find(&aggregator->heaps, mark->process);

    aggregator->reset_epoch = aggregator->epoch;
    if (heap)
        heap->reducer.reset_in = aggregator->epoch;
}

static void add_death(struct deaths *deaths, const struct mark *mark,
                      const struct process_definition *process)
{
    if (deaths->count == MOST_DEATHS) {
        memmove(deaths->items, deaths->items + 1, --deaths->count * sizeof(*deaths->items));
        deaths->earlier++;
    }

    struct death *death = &deaths->items[deaths->count++];
    bool has_name = process && strlen(process->name) < sizeof(death->name);
    *death = (struct death){process ? process->pid : 0, mark->result, mark->time_ns, ""};
    snprintf(death->name, sizeof(death->name), "%s", has_name ? process->name : "a process");
}

void aggregator_add_deaths(struct aggregator *aggregator, const struct epoch *epoch)
{
    array_each (mark, &epoch->marks)
        if (mark->kind == MARK_KILLED && !is_left_out(aggregator, mark->process))
            add_death(&aggregator->deaths, mark,
                      catalog_process(aggregator->catalog, mark->process));
}

/* Follows the epoch's counts. */
static void add_marks(struct aggregator *aggregator, const struct epoch *epoch)
{
    if (!epoch->marks.count)
        return;
    aggregator_add_deaths(aggregator, epoch);

    struct noted_mark noted = {.epoch = aggregator->epoch,
                               .live = totals_live(&aggregator->all),
                               .unmeasured = totals_is_unmeasured(&aggregator->all),
                               .events = aggregator->all.over[PERIOD_RUN].events};

    noted.estimate = noted.live.samples || has_estimates(aggregator, epoch);
    array_each (mark, &epoch->marks) {
        if (!mark->snapshot && is_left_out(aggregator, mark->process))
            continue;
        if (mark->kind == MARK_RESET)
            note_reset(aggregator, mark);
        aggregator_touch_stack(aggregator, mark->stack);
        noted.mark = *mark;
        noted.mark.label = text_printable(mark->label ? mark->label : "");
        *array_add(&aggregator->marks) = noted;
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
        if (apply_process(aggregator, process, part, (struct span){epoch->start_ns, epoch->end_ns},
                          totals))
            return -EINVAL;
    }
    end_epoch(aggregator, epoch, live_at_start);
    children_add(&aggregator->children, epoch, aggregator->filter.pid);
    if (aggregator_current(aggregator).is_selected)
        children_note_levels(&aggregator->children, aggregator->sliced.count - 1, epoch->end_ns);
    add_marks(aggregator, epoch);
    return 0;
}

int aggregator_add_scans(struct aggregator *aggregator, const struct epoch *epoch)
{
    array_each (part, &epoch->processes) {
        const struct process_definition *process =
            catalog_process(aggregator->catalog, part->process);

        if (!process || (!is_left_out(aggregator, part->process) &&
                         add_scan(aggregator, process, part->scan, true)))
            return -EINVAL;
    }
    return 0;
}
