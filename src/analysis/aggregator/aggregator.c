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
        .heaps = TABLE_OF(struct heap),
        .scopes = TABLE_OF(struct scope_books),
        .pairs = TABLE_OF(struct pair),
    };
}

void aggregator_free(struct aggregator *aggregator)
{
    array_each (books, &aggregator->books)
        books_free(books);
    table_each (slot, &aggregator->heaps)
        heap_free(table_value(&aggregator->heaps, slot));
    table_each (slot, &aggregator->by_pid)
        totals_free(table_value(&aggregator->by_pid, slot));
    totals_free(&aggregator->all);
    marks_drop(aggregator, aggregator->marks.count);
    scopes_free(aggregator);
    table_free(&aggregator->pairs);
    array_free(&aggregator->marks);
    array_free(&aggregator->books);
    array_free(&aggregator->guesses.list);
    array_free(&aggregator->changed_stacks.list);
    array_free(&aggregator->active_pids.list);
    array_free(&aggregator->holders.list);
    table_free(&aggregator->by_pid);
    table_free(&aggregator->heaps);
}

static void totals_survivors(const struct posting *posting, struct process_totals *totals, int sign)
{
    quantity_add(&totals->survivors, posting->heap->surviving, sign);
    quantity_add(&posting->aggregator->all.survivors, posting->heap->surviving, sign);
}

static void forget_survivors(const struct posting *posting, struct process_totals *totals)
{
    totals_survivors(posting, totals, -1);
    posting->heap->surviving = (struct quantity){0};
    array_each (group, &posting->heap->survivors) {
        struct books *books = &posting->aggregator->books.items[group->stack];

        books->has_survived = false;
        books->epoch = posting->aggregator->epoch;
    }
    posting->heap->survivors.count = 0;
}

static double resident(const struct memory_use *memory)
{
    return (double)memory->anonymous + (double)memory->swapped;
}

/* No stack can answer for what memory does meanwhile. */
static void observe_pause(struct heap *heap, const struct memory_use *now)
{
    heap->is_paused = true;
    if (!now->rss || !heap->memory.rss)
        return;
    heap->unrecorded.resident += resident(now) - resident(&heap->memory);
    heap->unrecorded.data += (double)now->data - (double)heap->memory.data;
}

/* Keeps what the search for leaks needs to know of the process as a whole. */
static void observe_heap(const struct posting *posting, const struct process_epoch *part,
                         struct span span)
{
    struct heap *heap = posting->heap;
    struct heap_slice *slice = &heap->slices[posting->aggregator->timeline.count - 1];

    posting_list_holder(posting);
    if (posting->keeps_history)
        history_note_survivors(posting->aggregator, heap);
    if (part->paused) {
        observe_pause(heap, &part->memory);
        return;
    }
    span.start_ns -= posting->aggregator->timeline.stopped_ns;
    span.end_ns -= posting->aggregator->timeline.stopped_ns;
    if (!heap->traced)
        heap->span.start_ns = span.start_ns;
    else if (heap->is_paused)
        heap->missed_ns += span.start_ns - heap->span.end_ns;
    heap->is_paused = false;
    heap->traced = true;
    heap->span.end_ns = span.end_ns;
    heap->sample_bytes = MAX(heap->sample_bytes, part->sample_bytes);
    if (posting->windowed) {
        heap->windowed_until_ns = span.end_ns;
        if (part->windows)
            heap->last_window_ns = span.end_ns;
        slice->windows += (double)part->windows;
        slice->samples += (double)posting->figures.allocated.samples;
        heap->window_samples += (double)posting->figures.allocated.samples;
        heap->watched_growth |= part->watched_growth;
    } else {
        slice->older_frees += (double)part->older_frees;
        slice->traced_change += (double)posting->figures.growth.actual;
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
static void observe_memory(struct posting *posting, const struct process_epoch *part)
{
    struct memory_use *last = &posting->heap->memory,
                      *running = &posting->aggregator->running_memory;
    const struct memory_use *now = &part->memory;

    if (posting->heap->ended_in)
        return;
    memory_add(running, *last, -1);
    if (now->rss && last->rss)
        posting->figures.memory_growth =
            (int64_t)(now->anonymous + now->swapped - last->anonymous - last->swapped);
    if (now->rss)
        *last = *now;
    if (part->ended) {
        posting->heap->ended_in = posting->aggregator->epoch;
        return;
    }
    memory_add(running, *last, 1);
    posting->heap->was_resident = last->rss;
}

static void close_posting(struct posting *posting, struct process_totals *totals)
{
    posting->figures.mapped_growth = posting->mapped_growth.actual;
    quantity_add(&posting->heap->mapped, posting->mapped_growth, 1);
    quantity_add(&totals->mapped, posting->mapped_growth, 1);
    quantity_add(&posting->aggregator->all.mapped, posting->mapped_growth, 1);
    quantity_add(&posting->heap->live, posting->figures.growth, 1);
    totals_survivors(posting, totals, 1);
    totals_add(posting->aggregator, totals, &posting->figures);
    totals_add(posting->aggregator, &posting->aggregator->all, &posting->figures);
}

static void note_stopped_frees(struct aggregator *aggregator, struct process_totals *totals,
                               struct quantity freed)
{
    struct figures figures = {.freed_stopped = freed};

    totals_add(aggregator, totals, &figures);
    if (aggregator->all.epoch_stopped)
        totals_add(aggregator, &aggregator->all, &figures);
}

static int post_process(struct aggregator *aggregator, const struct process_epoch *part,
                        struct span span, struct process_totals *totals)
{
    struct posting posting = {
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
    struct heap *heap = posting.heap;

    forget_survivors(&posting, totals);
    if (posting.selected && !posting.windowed &&
        (!heap->peak_epoch || part->peak_actual > heap->peak_actual)) {
        heap->peak_epoch = aggregator->epoch;
        heap->peak_actual = part->peak_actual;
    }
    if (scopes_add(aggregator, part, totals->pid) || posting_enter(&posting, part))
        return -EINVAL;
    if (posting.selected && heap_mode_has(part->mode, MODE_TRACES_HEAP))
        observe_heap(&posting, part, span);
    heap->was_paused |= part->paused;
    observe_memory(&posting, part);
    if (part->ended && heap->surviving.samples)
        totals->outlived_memory = aggregator->all.outlived_memory = true;
    close_posting(&posting, totals);
    if (part->paused)
        note_stopped_frees(aggregator, totals, posting.figures.freed);
    if (part->sizes) {
        totals_add_sizes(aggregator, totals, part->sizes);
        totals_add_sizes(aggregator, &aggregator->all, part->sizes);
    }
    return 0;
}

/* An exec frees the whole heap of the program before it. */
static void greet_process(struct aggregator *aggregator, const struct process_definition *process,
                          struct process_totals *totals)
{
    struct heap *heap = table_find(&aggregator->heaps, process->id);
    const struct process_definition *parent = catalog_process(aggregator->catalog, process->parent);
    struct posting posting = {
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
    if (parent && parent->pid == process->pid && posting.heap) {
        posting.heap->replaced = true;
        forget_survivors(&posting, totals);
        posting_empty_heap(&posting);
        posting_empty_mappings(&posting);
        close_posting(&posting, totals);
    }
}

/* Leaves the aggregator as if its filter had always started at the next epoch. */
static void restart_selection(struct aggregator *aggregator)
{
    aggregator->filter.epochs.first = aggregator->epoch + 1;
    aggregator->timeline = (struct timeline){0};
    array_each (books, &aggregator->books)
        books_restart(books);
    table_each (slot, &aggregator->heaps)
        heap_restart(table_value(&aggregator->heaps, slot));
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
    while (aggregator->books.count < aggregator->catalog->stacks.count)
        array_add(&aggregator->books);
    while (aggregator->guesses.list.count <= 2 * aggregator->books.count ||
           !powerof2(aggregator->guesses.list.count))
        array_add(&aggregator->guesses.list);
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
        greet_process(aggregator, process, totals);
        totals_add(aggregator, totals,
                   &(struct figures){.peak_actual = totals->epoch_peak,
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
    totals_add(aggregator, &aggregator->all,
               &(struct figures){.peak_actual = (int64_t)peak < 0 ? 0 : peak,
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
        if (post_process(aggregator, part, (struct span){epoch->start_ns, epoch->end_ns}, totals))
            return -EINVAL;
    }
    end_epoch(aggregator, epoch, live_at_start);
    marks_add(aggregator, epoch);
    return 0;
}
