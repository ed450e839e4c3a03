#include "account.h"

#include <errno.h>
#include <sys/param.h>

/* One process's part of an epoch, while it is being entered. */
struct posting {
    struct ledger *ledger;
    uint32_t process;
    struct heap *heap;
    bool selected;
    bool cuts_births;
    struct figures figures;
};

void ledger_init(struct ledger *ledger, const struct catalog *catalog, struct ledger_filter filter)
{
    *ledger = (struct ledger){
        .catalog = catalog,
        .filter = filter,
        .interval_ended = true,
        .tallies = TABLE_OF(struct tally),
        .heaps = TABLE_OF(struct heap),
    };
}

void ledger_free(struct ledger *ledger)
{
    array_each (account, &ledger->accounts)
        array_free(&account->cohorts.list);
    array_free(&ledger->accounts);
    table_free(&ledger->tallies);
    table_free(&ledger->heaps);
}

static bool is_selected(const struct ledger *ledger)
{
    return ledger->epoch >= ledger->filter.epochs.first &&
           ledger->epoch <= ledger->filter.epochs.last;
}

/* Gives a stack's account, ready to be changed. */
static struct account *open_account(const struct posting *posting, size_t index)
{
    struct account *account = &posting->ledger->accounts.items[index];

    if (account->peak_epoch != posting->heap->peak_epoch) {
        account->peak_epoch = posting->heap->peak_epoch;
        account->at_peak = account->live;
    }
    if (account->interval != posting->ledger->interval) {
        account->interval = posting->ledger->interval;
        account->interval_growth = account->interval_allocated = (struct amount){0};
    }
    return account;
}

static void change_live(struct posting *posting, struct account *account, struct amount amount,
                        int sign)
{
    amount_add(&account->live, amount, sign);
    amount_add(&account->interval_growth, amount, sign);
    amount_add(&posting->figures.growth, amount, sign);
}

static void add_births(struct posting *posting, struct account *account, const struct count *count)
{
    const struct ledger *ledger = posting->ledger;

    if (posting->cuts_births)
        account_select_births(account, count, ledger->epoch, ledger->filter.births);
    change_live(posting, account, count->amount, 1);
}

static int post_count(struct posting *posting, const struct count *count)
{
    const struct ledger *ledger = posting->ledger;
    const struct stack *stack = catalog_stack(ledger->catalog, count->stack);

    if (!stack || stack->process != posting->process)
        return -EINVAL;

    struct account *account = open_account(posting, stack - ledger->catalog->stacks.items);
    switch (count->kind) {
    case COUNT_ALLOC:
        add_births(posting, account, count);
        amount_add(&account->interval_allocated, count->amount, 1);
        amount_add(&posting->figures.allocated, count->amount, 1);
        posting->figures.by_ending[stack->ending] += (uint64_t)count->amount.blocks;
        if (posting->selected)
            amount_add(&account->allocated, count->amount, 1);
        break;
    case COUNT_FREE:
    case COUNT_UNTRACKED:
        if (posting->cuts_births)
            account_select_frees(account, count, ledger->filter.births);
        change_live(posting, account, count->amount, -1);
        if (count->kind == COUNT_FREE)
            amount_add(&posting->figures.freed, count->amount, 1);
        break;
    case COUNT_TEMPORARY:
        amount_add(&posting->figures.temporary, count->amount, 1);
        if (posting->selected)
            amount_add(&account->temporary, count->amount, 1);
        break;
    case COUNT_AT_PEAK:
        if (posting->heap->peak_epoch == ledger->epoch)
            amount_add(&account->at_peak, count->amount, 1);
        break;
    case COUNT_BASE:
        add_births(posting, account, count);
        break;
    case COUNT_SURVIVOR:
        break;
    }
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
    const struct catalog *catalog = posting->ledger->catalog;

    for (size_t i = 0; i < catalog->stacks.count; i++) {
        if (catalog->stacks.items[i].process != posting->process)
            continue;
        struct account *account = open_account(posting, i);
        change_live(posting, account, account->live, -1);
        account_select_nothing(account);
    }
}

static void figures_add(struct figures *sum, const struct figures *figures)
{
    amount_add(&sum->allocated, figures->allocated, 1);
    amount_add(&sum->freed, figures->freed, 1);
    amount_add(&sum->temporary, figures->temporary, 1);
    amount_add(&sum->growth, figures->growth, 1);
    for (size_t i = 0; i < STACK_ENDING_COUNT; i++)
        sum->by_ending[i] += figures->by_ending[i];
    sum->older_frees += figures->older_frees;
    sum->failed_allocations += figures->failed_allocations;
    sum->largest_request = MAX(sum->largest_request, figures->largest_request);
    sum->peak_actual = MAX(sum->peak_actual, figures->peak_actual);
    sum->modes |= figures->modes;
}

static void tally_add(const struct ledger *ledger, struct tally *tally,
                      const struct figures *figures)
{
    if (tally->interval != ledger->interval)
        tally->over[PERIOD_INTERVAL] = (struct figures){0};
    tally->interval = ledger->interval;
    for (int period = 0; period < PERIOD_COUNT; period++)
        if (period != PERIOD_SELECTED || is_selected(ledger))
            figures_add(&tally->over[period], figures);
    amount_add(&tally->live, figures->growth, 1);
}

static void close_posting(const struct posting *posting, struct tally *tally)
{
    amount_add(&posting->heap->live, posting->figures.growth, 1);
    tally_add(posting->ledger, tally, &posting->figures);
    tally_add(posting->ledger, &posting->ledger->all, &posting->figures);
}

static int post_process(struct ledger *ledger, const struct process_epoch *part,
                        struct tally *tally)
{
    struct posting posting = {
        .ledger = ledger,
        .process = part->process,
        .heap = table_put(&ledger->heaps, part->process),
        .selected = is_selected(ledger),
        .cuts_births = filter_cuts_births(&ledger->filter),
        .figures = {.older_frees = part->older_frees,
                    .failed_allocations = part->failed_allocations,
                    .largest_request = part->largest_request,
                    .modes = 1U << part->mode},
    };
    struct heap *heap = posting.heap;
    const unsigned leaving = 1U << COUNT_FREE | 1U << COUNT_UNTRACKED;

    if (posting.selected && (!heap->peak_epoch || part->peak_actual > heap->peak_actual)) {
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
    tally->processes++;
    ledger->all.processes++;
    tally->process = MAX(tally->process, process->id);
    ledger->all.process = MAX(ledger->all.process, process->id);
    if (parent && parent->pid == process->pid && posting.heap) {
        empty_heap(&posting);
        close_posting(&posting, tally);
    }
}

static void begin_epoch(struct ledger *ledger, const struct epoch *epoch)
{
    bool was_selected = ledger->epoch && is_selected(ledger);

    ledger->epoch = epoch->number;
    if (ledger->interval_ended) {
        ledger->interval++;
        ledger->spans[PERIOD_INTERVAL].start_ns = epoch->start_ns;
    }
    ledger->interval_ended = epoch->ends_interval;
    ledger->spans[PERIOD_RUN].end_ns = ledger->spans[PERIOD_INTERVAL].end_ns = epoch->end_ns;
    if (is_selected(ledger)) {
        if (!was_selected)
            ledger->spans[PERIOD_SELECTED].start_ns = epoch->start_ns;
        ledger->spans[PERIOD_SELECTED].end_ns = epoch->end_ns;
    }
    for (size_t i = 0; i < LOSS_COUNT; i++)
        ledger->losses[i] += epoch->losses[i];
    while (ledger->accounts.count < ledger->catalog->stacks.count)
        array_add(&ledger->accounts);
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
    struct memory_use memory = {0};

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
        memory.rss += part->memory.rss;
        memory.anonymous += part->memory.anonymous;
        memory.swapped += part->memory.swapped;
        memory.data += part->memory.data;
    }
    tally_add(ledger, &ledger->all, &(struct figures){.peak_actual = (int64_t)peak < 0 ? 0 : peak});
    if (memory.rss)
        ledger->all.memory = memory;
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
        if (post_process(ledger, part, tally))
            return -EINVAL;
    }
    end_epoch(ledger, epoch, live_at_start);
    return 0;
}

bool figures_are_estimates(const struct figures *figures)
{
    return figures->modes & ~(1U << HEAP_OFF | 1U << HEAP_EXACT);
}
