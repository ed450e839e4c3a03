#include "churn.h"
#include "marks.h"
#include "posting.h"
#include "scopes.h"
#include "tally.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void ledger_init(struct ledger *ledger, const struct catalog *catalog, struct ledger_filter filter)
{
    *ledger = (struct ledger){
        .catalog = catalog,
        .filter = filter,
        .interval_ended = true,
        .keeps_history = true,
        .keeps_intervals = true,
        .tallies = TABLE_OF(struct tally),
        .heaps = TABLE_OF(struct heap),
        .scopes = TABLE_OF(struct scope_books),
        .pairs = TABLE_OF(struct pair),
    };
}

void ledger_free(struct ledger *ledger)
{
    array_each (books, &ledger->books)
        books_free(books);
    table_each (slot, &ledger->heaps)
        heap_free(table_value(&ledger->heaps, slot));
    table_each (slot, &ledger->tallies)
        tally_free(table_value(&ledger->tallies, slot));
    tally_free(&ledger->all);
    marks_drop(ledger, ledger->marks.count);
    scopes_free(ledger);
    table_free(&ledger->pairs);
    array_free(&ledger->marks);
    array_free(&ledger->books);
    array_free(&ledger->guesses.list);
    array_free(&ledger->changed_stacks.list);
    array_free(&ledger->active_pids.list);
    array_free(&ledger->holders.list);
    table_free(&ledger->tallies);
    table_free(&ledger->heaps);
}

static void tally_survivors(const struct posting *posting, struct tally *tally, int sign)
{
    quantity_add(&tally->survivors, posting->heap->surviving, sign);
    quantity_add(&posting->ledger->all.survivors, posting->heap->surviving, sign);
}

static void forget_survivors(const struct posting *posting, struct tally *tally)
{
    tally_survivors(posting, tally, -1);
    posting->heap->surviving = (struct quantity){0};
    array_each (group, &posting->heap->survivors) {
        struct books *books = &posting->ledger->books.items[group->stack];

        books->has_survived = false;
        books->epoch = posting->ledger->epoch;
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
    struct heap_slice *slice = &heap->slices[posting->ledger->timeline.count - 1];

    posting_list_holder(posting);
    if (posting->keeps_history)
        history_note_survivors(posting->ledger, heap);
    if (part->paused) {
        observe_pause(heap, &part->memory);
        return;
    }
    span.start_ns -= posting->ledger->timeline.stopped_ns;
    span.end_ns -= posting->ledger->timeline.stopped_ns;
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
    struct memory_use *last = &posting->heap->memory, *running = &posting->ledger->running_memory;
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
        posting->heap->ended_in = posting->ledger->epoch;
        return;
    }
    memory_add(running, *last, 1);
    posting->heap->was_resident = last->rss;
}

static void close_posting(struct posting *posting, struct tally *tally)
{
    posting->figures.mapped_growth = posting->mapped_growth.actual;
    quantity_add(&posting->heap->mapped, posting->mapped_growth, 1);
    quantity_add(&tally->mapped, posting->mapped_growth, 1);
    quantity_add(&posting->ledger->all.mapped, posting->mapped_growth, 1);
    quantity_add(&posting->heap->live, posting->figures.growth, 1);
    tally_survivors(posting, tally, 1);
    tally_add(posting->ledger, tally, &posting->figures);
    tally_add(posting->ledger, &posting->ledger->all, &posting->figures);
}

static void note_stopped_frees(struct ledger *ledger, struct tally *tally, struct quantity freed)
{
    struct figures figures = {.freed_stopped = freed};

    tally_add(ledger, tally, &figures);
    if (ledger->all.epoch_stopped)
        tally_add(ledger, &ledger->all, &figures);
}

static int post_process(struct ledger *ledger, const struct process_epoch *part, struct span span,
                        struct tally *tally)
{
    struct posting posting = {
        .ledger = ledger,
        .process = part->process,
        .heap = table_put(&ledger->heaps, part->process),
        .selected = ledger_is_selected(ledger),
        .cuts_births = filter_cuts_births(&ledger->filter),
        .windowed = part->mode == HEAP_WINDOWED,
        .rebased = part->rebased,
        .keeps_history = ledger->keeps_history && ledger_is_selected(ledger),
        .figures = {.cost_ns = part->cost_ns,
                    .work_ns = part->work_ns,
                    .windows = part->windows,
                    .sample_bytes = part->sample_bytes,
                    .events = part->events,
                    .older_frees = part->older_frees,
                    .failed_allocations = part->failed_allocations,
                    .largest_request = part->largest_request,
                    .modes = 1U << part->mode},
    };
    struct heap *heap = posting.heap;

    forget_survivors(&posting, tally);
    if (posting.selected && !posting.windowed &&
        (!heap->peak_epoch || part->peak_actual > heap->peak_actual)) {
        heap->peak_epoch = ledger->epoch;
        heap->peak_actual = part->peak_actual;
    }
    if (scopes_add(ledger, part, tally->pid) || posting_enter(&posting, part))
        return -EINVAL;
    if (posting.selected && part->mode != HEAP_OFF)
        observe_heap(&posting, part, span);
    heap->was_paused |= part->paused;
    observe_memory(&posting, part);
    if (part->ended && heap->surviving.samples)
        tally->outlived_memory = ledger->all.outlived_memory = true;
    close_posting(&posting, tally);
    if (part->paused)
        note_stopped_frees(ledger, tally, posting.figures.freed);
    if (part->sizes) {
        tally_add_sizes(ledger, tally, part->sizes);
        tally_add_sizes(ledger, &ledger->all, part->sizes);
    }
    return 0;
}

/* An exec frees the whole heap of the program before it. */
static void greet_process(struct ledger *ledger, const struct process_definition *process,
                          struct tally *tally)
{
    struct heap *heap = table_find(&ledger->heaps, process->id);
    const struct process_definition *parent = catalog_process(ledger->catalog, process->parent);
    struct posting posting = {
        .ledger = ledger,
        .process = process->parent,
        .heap = table_find(&ledger->heaps, process->parent),
    };

    if (heap->seen)
        return;
    heap->seen = true;
    heap->pid = process->pid;
    tally->processes++;
    ledger->all.processes++;
    tally->process = MAX(tally->process, process->id);
    ledger->all.process = MAX(ledger->all.process, process->id);
    if (parent && parent->pid == process->pid && posting.heap) {
        posting.heap->replaced = true;
        forget_survivors(&posting, tally);
        posting_empty_heap(&posting);
        posting_empty_mappings(&posting);
        close_posting(&posting, tally);
    }
}

/* Leaves the ledger as if its filter had always started at the next epoch. */
static void restart_selection(struct ledger *ledger)
{
    ledger->filter.epochs.first = ledger->epoch + 1;
    ledger->timeline = (struct timeline){0};
    array_each (books, &ledger->books)
        books_restart(books);
    table_each (slot, &ledger->heaps)
        heap_restart(table_value(&ledger->heaps, slot));
    table_each (slot, &ledger->tallies)
        tally_clear(table_value(&ledger->tallies, slot), PERIOD_SELECTED);
    tally_clear(&ledger->all, PERIOD_SELECTED);
    scopes_restart(ledger);
    table_free(&ledger->pairs);
}

/* Whether it has some of the filter's processes, and all of them are paused. */
static bool is_stopped(const struct ledger *ledger, const struct epoch *epoch)
{
    bool stopped = false;

    /* A machine's epochs leave out its idle processes. */
    if (epoch->sampling.whole_machine && !ledger->filter.pid)
        return false;
    array_each (part, &epoch->processes) {
        const struct process_definition *process = catalog_process(ledger->catalog, part->process);

        if (!process || (ledger->filter.pid && ledger->filter.pid != process->pid))
            continue;
        if (!part->paused)
            return false;
        stopped = true;
    }
    return stopped;
}

static void begin_epoch(struct ledger *ledger, const struct epoch *epoch)
{
    if (ledger->follows_resets && ledger->reset_epoch && ledger->reset_epoch == ledger->epoch)
        restart_selection(ledger);

    bool was_selected = ledger->epoch && ledger_is_selected(ledger);

    ledger->epoch = epoch->number;
    ledger->sampling = epoch->sampling;
    ledger->all.epoch_stopped = is_stopped(ledger, epoch);
    if (ledger->interval_ended) {
        ledger->interval++;
        marks_trim(ledger);
        ledger->changed_stacks.list.count = ledger->active_pids.list.count = 0;
        ledger->interval_first_epoch = epoch->number;
        ledger->spans[PERIOD_INTERVAL].start_ns = epoch->start_ns;
    }
    ledger->interval_ended = epoch->ends_interval;
    ledger->spans[PERIOD_RUN].end_ns = ledger->spans[PERIOD_INTERVAL].end_ns = epoch->end_ns;
    if (ledger_is_selected(ledger)) {
        if (!was_selected)
            ledger->spans[PERIOD_SELECTED].start_ns = epoch->start_ns;
        ledger->spans[PERIOD_SELECTED].end_ns = epoch->end_ns;
        history_advance(ledger, epoch, ledger->all.epoch_stopped);
    }
    for (size_t i = 0; i < LOSS_COUNT; i++)
        ledger->losses[i] += epoch->losses[i];
    while (ledger->books.count < ledger->catalog->stacks.count)
        array_add(&ledger->books);
    while (ledger->guesses.list.count <= 2 * ledger->books.count ||
           !powerof2(ledger->guesses.list.count))
        array_add(&ledger->guesses.list);
}

/* NULL for a process that the filter leaves out. */
static struct tally *tally_of(struct ledger *ledger, const struct process_definition *process)
{
    if (ledger->filter.pid && ledger->filter.pid != process->pid)
        return NULL;

    struct tally *tally = table_put(&ledger->tallies, (uint32_t)process->pid);
    tally->pid = process->pid;
    if (tally->epoch != ledger->epoch) {
        tally->epoch = ledger->epoch;
        tally->epoch_start = tally->live.actual;
        tally->epoch_peak = 0;
        tally->epoch_stopped = true;
    }
    return tally;
}

/* Enters what depends on all of an epoch's processes. The peak of several is taken as if each had
 * reached its own at the same moment, which is an upper bound. */
static void end_epoch(struct ledger *ledger, const struct epoch *epoch, uint64_t peak)
{
    uint64_t length_ns = epoch->end_ns - epoch->start_ns;

    array_each (part, &epoch->processes) {
        const struct process_definition *process = catalog_process(ledger->catalog, part->process);
        struct tally *tally = tally_of(ledger, process);

        if (!tally)
            continue;
        greet_process(ledger, process, tally);
        tally_add(ledger, tally,
                  &(struct figures){.peak_actual = tally->epoch_peak,
                                    .stopped_ns = tally->epoch_stopped ? length_ns : 0});
        /* What is entered here is zeroed, so that a pid with two programs counts once. */
        peak += tally->epoch_peak - (uint64_t)tally->epoch_start;
        tally->epoch_peak = 0;
        tally->epoch_start = 0;
        tally->epoch_stopped = false;
        if (part->process == tally->process)
            tally->ended = part->ended;
        if (part->memory.rss)
            tally->memory = part->memory;
        if (part->mode != HEAP_OFF) {
            ledger->attached |= !process->from_start;
            ledger->inexact |= *process->allocator && !process->actual_is_exact;
        }
    }
    tally_add(ledger, &ledger->all,
              &(struct figures){.peak_actual = (int64_t)peak < 0 ? 0 : peak,
                                .stopped_ns = ledger->all.epoch_stopped ? length_ns : 0});
    if (ledger->running_memory.rss) {
        ledger->all.memory = ledger->running_memory;
        ledger->memory_epoch = ledger->epoch;
    }
}

int ledger_add(struct ledger *ledger, const struct epoch *epoch)
{
    uint64_t live_at_start = (uint64_t)ledger->all.live.actual;

    begin_epoch(ledger, epoch);
    array_each (part, &epoch->processes) {
        const struct process_definition *process = catalog_process(ledger->catalog, part->process);

        if (!process)
            return -EINVAL;
        struct tally *tally = tally_of(ledger, process);
        if (!tally)
            continue;
        tally->epoch_peak = MAX(tally->epoch_peak, part->peak_actual);
        tally->epoch_stopped &= part->paused;
        if (post_process(ledger, part, (struct span){epoch->start_ns, epoch->end_ns}, tally))
            return -EINVAL;
    }
    end_epoch(ledger, epoch, live_at_start);
    marks_add(ledger, epoch);
    return 0;
}
