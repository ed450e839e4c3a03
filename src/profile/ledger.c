#include "account.h"
#include "tally.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* One process's part of an epoch, while it is being entered. */
struct posting {
    struct ledger *ledger;
    uint32_t process;
    struct heap *heap;
    bool selected;
    bool cuts_births;
    bool windowed;
    bool keeps_history;
    struct quantity mapped_growth;
    struct figures figures;
};

void ledger_init(struct ledger *ledger, const struct catalog *catalog, struct ledger_filter filter)
{
    *ledger = (struct ledger){
        .catalog = catalog,
        .filter = filter,
        .interval_ended = true,
        .keeps_history = true,
        .tallies = TABLE_OF(struct tally),
        .heaps = TABLE_OF(struct heap),
    };
}

void ledger_free(struct ledger *ledger)
{
    array_each (books, &ledger->books)
        books_free(books);
    table_each (slot, &ledger->heaps)
        heap_free(table_value(&ledger->heaps, slot));
    array_free(&ledger->books);
    array_free(&ledger->changed_stacks.list);
    array_free(&ledger->active_pids.list);
    array_free(&ledger->holders.list);
    table_free(&ledger->tallies);
    table_free(&ledger->heaps);
}

static struct books *open_books(struct ledger *ledger, size_t index)
{
    struct books *books = &ledger->books.items[index];

    books->epoch = ledger->epoch;
    if (books->interval != ledger->interval) {
        books->interval = ledger->interval;
        memset(books->of_interval, 0, sizeof(books->of_interval));
        *array_add(&ledger->changed_stacks.list) = (uint32_t)index;
    }
    return books;
}

static void list_holder(const struct posting *posting)
{
    if (!posting->heap->is_holder)
        *array_add(&posting->ledger->holders.list) = posting->process;
    posting->heap->is_holder = true;
}

/* Gives a stack's account of blocks or of mappings, ready to be changed. */
static struct account *open_account(const struct posting *posting, size_t index, bool of_mappings)
{
    struct books *books = open_books(posting->ledger, index);
    struct account **place = of_mappings ? &books->mappings : &books->heap;

    if (!books->heap && !books->mappings) {
        *array_add(&posting->heap->stacks.list) = (uint32_t)index;
        list_holder(posting);
    }
    if (!*place)
        *place = memory_new(1, sizeof(**place));

    struct account *account = *place;
    if (account->peak_epoch != posting->heap->peak_epoch) {
        account->peak_epoch = posting->heap->peak_epoch;
        account->at_peak = account->live;
    }
    if (account->interval != posting->ledger->interval) {
        account->interval = posting->ledger->interval;
        account->interval_growth = account->interval_allocated = (struct quantity){0};
    }
    return account;
}

/* Whatever its sign, a change of sampled blocks adds to the error of the growth, unless it undoes
 * a birth of the same period. */
static void add_growth(struct quantity *growth, struct quantity amount, int sign, bool undoes)
{
    if (sign < 0 && !undoes) {
        amount.samples = wrapping_add(0, amount.samples, -1);
        amount.variance = -amount.variance;
    }
    quantity_add(growth, amount, sign);
}

static inline void change_live(struct posting *posting, struct account *account,
                               struct epoch_range born, struct quantity amount, int sign)
{
    const struct ledger *ledger = posting->ledger;

    quantity_add(&account->live, amount, sign);
    /* Rounded weights leave a residue. */
    if (amount.samples && !account->live.samples && !account->live.actual)
        account->live = (struct quantity){0};
    add_growth(&account->interval_growth, amount, sign, born.first >= ledger->interval_first_epoch);
    quantity_add(&posting->figures.growth, amount, sign);
    if (!posting->keeps_history)
        return;
    if (!account->history)
        account->history = memory_new(1, sizeof(*account->history));
    stock_add(&account->history->slices[ledger->timeline.count - 1].change, stock_of(amount), sign);
    history_move(account->history, &ledger->timeline, born, stock_of(amount), sign);
}

static struct epoch_range births_of(const struct count *count)
{
    return (struct epoch_range){count->born_first, count->born_last};
}

static void add_births(struct posting *posting, struct account *account, const struct count *count)
{
    const struct ledger *ledger = posting->ledger;

    if (posting->cuts_births)
        account_select_births(account, count, ledger->epoch, ledger->filter.births);
    change_live(posting, account, births_of(count), quantity_of(count), 1);
}

static void add_survivors(struct heap *heap, size_t stack, const struct count *count)
{
    struct quantity quantity = quantity_of(count);
    double actual = (double)quantity.actual;

    /* Large blocks carry no weight, yet the growth paths miss some and can find one twice. Their
     * number is trusted no more than a sample's. */
    if (count->evidence == EVIDENCE_LARGE && quantity.samples > 0)
        quantity.variance = fmax(quantity.variance, actual * actual / (double)quantity.samples);
    *array_add(&heap->survivors) =
        (struct survivor_group){stack, births_of(count), count->evidence, quantity};
    quantity_add(&heap->surviving, quantity, 1);
}

static void change_mapped(struct posting *posting, struct account *account, struct quantity amount,
                          int sign)
{
    quantity_add(&account->live, amount, sign);
    quantity_add(&account->interval_growth, amount, sign);
    quantity_add(&posting->mapped_growth, amount, sign);
}

static void post_mapping(struct posting *posting, size_t index, const struct count *count)
{
    const struct ledger *ledger = posting->ledger;
    struct account *account = open_account(posting, index, true);
    bool made = count->kind == COUNT_MAPPED;

    if (posting->cuts_births && made)
        account_select_births(account, count, ledger->epoch, ledger->filter.births);
    else if (posting->cuts_births)
        account_select_frees(account, count, ledger->filter.births);
    change_mapped(posting, account, quantity_of(count), made ? 1 : -1);
}

static void post_activity(struct posting *posting, size_t index, const struct count *count)
{
    struct books *books = open_books(posting->ledger, index);
    enum activity activity = (enum activity)(count->kind - COUNT_CPU);
    struct events events = {count->amount.blocks, count->amount.actual};
    struct figures *figures = &posting->figures;

    events_add(&books->of_interval[activity], events);
    events_add(&figures->activity[activity], events);
    if (posting->selected)
        events_add(&books->selected[activity], events);
    if (activity == ACTIVITY_CPU &&
        posting->ledger->catalog->stacks.items[index].ending == STACK_WHOLE)
        figures->whole_cpu_samples = wrapping_add(figures->whole_cpu_samples, events.count, 1);
}

static void post_blocks(struct posting *posting, size_t index, const struct count *count)
{
    const struct ledger *ledger = posting->ledger;
    const struct stack *stack = &ledger->catalog->stacks.items[index];
    struct account *account = open_account(posting, index, false);
    struct quantity amount = quantity_of(count);

    switch (count->kind) {
    case COUNT_ALLOC:
        if (!posting->windowed)
            add_births(posting, account, count);
        quantity_add(&account->interval_allocated, amount, 1);
        quantity_add(&posting->figures.allocated, amount, 1);
        posting->figures.by_ending[stack->ending] += (uint64_t)amount.blocks;
        if (posting->selected)
            quantity_add(&account->allocated, amount, 1);
        break;
    case COUNT_FREE:
    case COUNT_UNTRACKED:
        if (count->kind == COUNT_FREE)
            quantity_add(&posting->figures.freed, amount, 1);
        if (posting->windowed)
            break;
        if (posting->cuts_births)
            account_select_frees(account, count, ledger->filter.births);
        change_live(posting, account, births_of(count), amount, -1);
        break;
    case COUNT_TEMPORARY:
        quantity_add(&posting->figures.temporary, amount, 1);
        if (posting->selected)
            quantity_add(&account->temporary, amount, 1);
        break;
    case COUNT_AT_PEAK:
        if (posting->heap->peak_epoch == ledger->epoch)
            quantity_add(&account->at_peak, amount, 1);
        break;
    case COUNT_BASE:
        add_births(posting, account, count);
        break;
    case COUNT_SURVIVOR:
        add_survivors(posting->heap, index, count);
        ledger->books.items[index].has_survived = true;
        break;
    default:
        break;
    }
}

static int post_count(struct posting *posting, const struct count *count)
{
    const struct catalog *catalog = posting->ledger->catalog;
    const struct stack *stack = catalog_stack(catalog, count->stack);

    if (!stack || stack->process != posting->process)
        return -EINVAL;

    size_t index = (size_t)(stack - catalog->stacks.items);
    if (count->kind == COUNT_MAPPED || count->kind == COUNT_UNMAPPED)
        post_mapping(posting, index, count);
    else if (count->kind >= COUNT_CPU && count->kind <= COUNT_FAULT)
        post_activity(posting, index, count);
    else
        post_blocks(posting, index, count);
    return 0;
}

static int post_kinds(struct posting *posting, const struct process_epoch *part, unsigned kinds)
{
    array_each (count, &part->counts)
        if (kinds >> count->kind & 1 && post_count(posting, count))
            return -EINVAL;
    return 0;
}

static void empty_heap(struct posting *posting)
{
    array_each (index, &posting->heap->stacks.list) {
        if (!posting->ledger->books.items[*index].heap)
            continue;
        struct account *account = open_account(posting, *index, false);
        if (account->live.blocks || account->live.actual || account->live.samples)
            change_live(posting, account, (struct epoch_range){0, 0}, account->live, -1);
        for (size_t slice = 0; account->history && slice < MOST_SLICES; slice++)
            account->history->slices[slice].born = (struct stock){0};
        account_select_nothing(account);
    }
}

static void empty_mappings(struct posting *posting)
{
    array_each (index, &posting->heap->stacks.list) {
        if (!posting->ledger->books.items[*index].mappings)
            continue;
        struct account *account = open_account(posting, *index, true);
        change_mapped(posting, account, account->live, -1);
        account_select_nothing(account);
    }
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

/* Keeps what the search for leaks needs to know of the process as a whole. */
static void observe_heap(const struct posting *posting, const struct process_epoch *part,
                         struct span span)
{
    struct heap *heap = posting->heap;
    struct heap_slice *slice = &heap->slices[posting->ledger->timeline.count - 1];

    list_holder(posting);
    if (!heap->traced)
        heap->span.start_ns = span.start_ns;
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
    if (part->memory.rss) {
        slice->memory = part->memory;
        slice->memory_ns = span.end_ns;
    }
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
    if (part->ended)
        posting->heap->ended_in = posting->ledger->epoch;
    else
        memory_add(running, *last, 1);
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
        .keeps_history = ledger->keeps_history && ledger_is_selected(ledger),
        .figures = {.cost_ns = part->cost_ns,
                    .work_ns = part->work_ns,
                    .windows = part->windows,
                    .sample_bytes = part->sample_bytes,
                    .older_frees = part->older_frees,
                    .failed_allocations = part->failed_allocations,
                    .largest_request = part->largest_request,
                    .modes = 1U << part->mode},
    };
    struct heap *heap = posting.heap;
    const unsigned leaving = 1U << COUNT_FREE | 1U << COUNT_UNTRACKED | 1U << COUNT_UNMAPPED;

    forget_survivors(&posting, tally);
    if (posting.selected && !posting.windowed &&
        (!heap->peak_epoch || part->peak_actual > heap->peak_actual)) {
        heap->peak_epoch = ledger->epoch;
        heap->peak_actual = part->peak_actual;
    }
    /* Frees come second: they may be of blocks born in this epoch. */
    if (post_kinds(&posting, part, ~(leaving | 1U << COUNT_BASE)) ||
        post_kinds(&posting, part, leaving))
        return -EINVAL;
    if (part->rebased) {
        empty_heap(&posting);
        if (post_kinds(&posting, part, 1U << COUNT_BASE))
            return -EINVAL;
    }
    if (posting.selected && part->mode != HEAP_OFF)
        observe_heap(&posting, part, span);
    observe_memory(&posting, part);
    if (part->ended && heap->surviving.samples)
        tally->outlived_memory = ledger->all.outlived_memory = true;
    close_posting(&posting, tally);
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
        empty_heap(&posting);
        empty_mappings(&posting);
        close_posting(&posting, tally);
    }
}

static void begin_epoch(struct ledger *ledger, const struct epoch *epoch)
{
    bool was_selected = ledger->epoch && ledger_is_selected(ledger);

    ledger->epoch = epoch->number;
    ledger->sampling = epoch->sampling;
    if (ledger->interval_ended) {
        ledger->interval++;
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
        history_advance(ledger, epoch);
    }
    for (size_t i = 0; i < LOSS_COUNT; i++)
        ledger->losses[i] += epoch->losses[i];
    while (ledger->books.count < ledger->catalog->stacks.count)
        array_add(&ledger->books);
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
    }
    return tally;
}

/* Enters what depends on all of an epoch's processes. The peak of several is taken as if each had
 * reached its own at the same moment, which is an upper bound. */
static void end_epoch(struct ledger *ledger, const struct epoch *epoch, uint64_t peak)
{
    array_each (part, &epoch->processes) {
        const struct process_definition *process = catalog_process(ledger->catalog, part->process);
        struct tally *tally = tally_of(ledger, process);

        if (!tally)
            continue;
        greet_process(ledger, process, tally);
        tally_add(ledger, tally, &(struct figures){.peak_actual = tally->epoch_peak});
        /* What is entered here is zeroed, so that a pid with two programs counts once. */
        peak += tally->epoch_peak - (uint64_t)tally->epoch_start;
        tally->epoch_peak = 0;
        tally->epoch_start = 0;
        if (part->process == tally->process)
            tally->ended = part->ended;
        if (part->memory.rss)
            tally->memory = part->memory;
        if (part->mode != HEAP_OFF) {
            ledger->attached |= !process->from_start;
            ledger->inexact |= *process->allocator && !process->actual_is_exact;
        }
    }
    tally_add(ledger, &ledger->all, &(struct figures){.peak_actual = (int64_t)peak < 0 ? 0 : peak});
    if (ledger->running_memory.rss)
        ledger->all.memory = ledger->running_memory;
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
        if (post_process(ledger, part, (struct span){epoch->start_ns, epoch->end_ns}, tally))
            return -EINVAL;
    }
    end_epoch(ledger, epoch, live_at_start);
    return 0;
}
