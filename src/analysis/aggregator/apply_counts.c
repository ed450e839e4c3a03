#include "analysis/aggregator/apply_counts.h"
#include "analysis/aggregator/churn.h"
#include "analysis/aggregator/scopes.h"

#include <errno.h>
#include <string.h>

static inline struct books *open_books(struct aggregator *aggregator, size_t index)
{
    struct books *books = &aggregator->books.items[index];

    books->epoch = aggregator->epoch;
    if (aggregator->keeps_intervals && books->interval != aggregator->interval) {
        books->interval = aggregator->interval;
        memset(books->of_interval, 0, sizeof(books->of_interval));
        *array_add(&aggregator->changed_stacks.list) = (uint32_t)index;
    }
    return books;
}

void posting_list_holder(const struct posting *posting)
{
    if (!posting->heap->is_holder)
        *array_add(&posting->aggregator->holders.list) = posting->process;
    posting->heap->is_holder = true;
}

/* Gives a stack's account of blocks or of mappings, ready to be changed. */
static struct account *open_account(const struct posting *posting, size_t index, bool of_mappings)
{
    struct books *books = open_books(posting->aggregator, index);
    struct account **place = of_mappings ? &books->mappings : &books->heap;

    if (!books->heap && !books->mappings) {
        *array_add(&posting->heap->stacks.list) = (uint32_t)index;
        posting_list_holder(posting);
    }
    if (!*place)
        *place = memory_new(1, sizeof(**place));

    struct account *account = *place;
    if (account->peak_epoch != posting->heap->peak_epoch) {
        account->peak_epoch = posting->heap->peak_epoch;
        account->at_peak = account->live;
    }
    if (posting->aggregator->keeps_intervals &&
        account->interval != posting->aggregator->interval) {
        account->interval = posting->aggregator->interval;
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

/* Inlined, the copies of `amount` vanish. */
__attribute__((always_inline)) static inline void change_live(struct posting *posting,
                                                              struct account *account,
                                                              struct epoch_range born,
                                                              struct quantity amount, int sign)
{
    const struct aggregator *aggregator = posting->aggregator;

    quantity_add(&account->live, amount, sign);
    /* Rounded weights leave a residue. */
    if (amount.samples && !account->live.samples && !account->live.actual)
        account->live = (struct quantity){0};
    if (aggregator->keeps_intervals)
        add_growth(&account->interval_growth, amount, sign,
                   born.first >= aggregator->interval_first_epoch);
    quantity_add(&posting->figures.growth, amount, sign);
    if (!posting->keeps_history)
        return;
    if (!account->history)
        account->history = memory_new(1, sizeof(*account->history));
    stock_add(&account->history->slices[aggregator->timeline.count - 1].change, stock_of(amount),
              sign);
    history_move(account->history, &aggregator->timeline, born, stock_of(amount), sign);
}

/* A profile has no place for a stack that weighs less than nothing, so this is what tells of it. */
static void note_negative(struct aggregator *aggregator, size_t index)
{
    struct books *books = &aggregator->books.items[index];

    aggregator->losses[LOSS_NEGATIVE] += !books->was_negative;
    books->was_negative = true;
}

/* Weights are rounded, so only the bytes and the samples of an estimate cancel out exactly. */
static inline bool is_negative(const struct quantity *live, bool estimate)
{
    return live->actual < 0 ||
           (estimate ? live->samples < 0 : live->blocks < 0 || live->requested < 0);
}

/* The peak is a change, and unmapping the middle of a mapping adds a piece. */
static inline bool count_is_negative(const struct count *count)
{
    const struct amount *amount = &count->amount;

    if ((amount->blocks | amount->requested | amount->actual) >= 0 ||
        count->metric == METRIC_AT_PEAK)
        return false;
    return amount->actual < 0 ||
           (count->metric != METRIC_MAPPED && count->metric != METRIC_UNMAPPED);
}

static struct epoch_range births_of(const struct count *count)
{
    return (struct epoch_range){count->born_first, count->born_last};
}

static void add_births(struct posting *posting, struct account *account, const struct count *count)
{
    const struct aggregator *aggregator = posting->aggregator;

    if (posting->cuts_births)
        account_select_births(account, count, aggregator->epoch, &aggregator->filter);
    change_live(posting, account, births_of(count), quantity_of(count), 1);
}

static void add_survivors(struct heap *heap, size_t stack, const struct count *count)
{
    struct quantity quantity = quantity_of_survivors(count);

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
    const struct aggregator *aggregator = posting->aggregator;
    struct account *account = open_account(posting, index, true);
    bool made = count->metric == METRIC_MAPPED;

    if (posting->cuts_births && made)
        account_select_births(account, count, aggregator->epoch, &aggregator->filter);
    else if (posting->cuts_births)
        account_select_frees(account, count, &aggregator->filter);
    change_mapped(posting, account, quantity_of(count), made ? 1 : -1);
    if (account->live.actual < 0)
        note_negative(posting->aggregator, index);
}

static void post_activity(struct posting *posting, size_t index, const struct count *count)
{
    struct books *books = open_books(posting->aggregator, index);
    unsigned slot = metrics[count->metric].slot;
    struct events events = {count->amount.blocks, count->amount.actual};
    struct figures *figures = &posting->figures;

    events_add(&books->of_interval[slot], events);
    events_add(&figures->activity[slot], events);
    if (posting->selected)
        events_add(&books->selected[slot], events);
    if (count->metric == METRIC_CPU &&
        posting->aggregator->catalog->stacks.items[index].ending == STACK_WHOLE)
        figures->whole_cpu_samples = wrapping_add(figures->whole_cpu_samples, events.count, 1);
}

static void post_blocks(struct posting *posting, size_t index, const struct count *count)
{
    const struct aggregator *aggregator = posting->aggregator;
    const struct stack *stack = &aggregator->catalog->stacks.items[index];
    struct account *account = open_account(posting, index, false);
    struct quantity amount = quantity_of(count);

    switch (count->metric) {
    case METRIC_ALLOC:
        if (!posting->windowed)
            add_births(posting, account, count);
        if (aggregator->keeps_intervals)
            quantity_add(&account->interval_allocated, amount, 1);
        quantity_add(&posting->figures.allocated, amount, 1);
        posting->figures.by_ending[stack->ending] += (uint64_t)amount.blocks;
        if (posting->selected)
            quantity_add(&account->allocated, amount, 1);
        break;
    case METRIC_FREE:
    case METRIC_UNTRACKED:
        if (count->metric == METRIC_FREE)
            quantity_add(&posting->figures.freed, amount, 1);
        if (posting->windowed)
            break;
        if (posting->cuts_births)
            account_select_frees(account, count, &aggregator->filter);
        change_live(posting, account, births_of(count), amount, -1);
        if (!posting->rebased && is_negative(&account->live, amount.samples))
            note_negative(posting->aggregator, index);
        break;
    case METRIC_TEMPORARY:
        quantity_add(&posting->figures.temporary, amount, 1);
        if (posting->selected)
            quantity_add(&account->temporary, amount, 1);
        break;
    case METRIC_AT_PEAK:
        if (posting->heap->peak_epoch == aggregator->epoch)
            quantity_add(&account->at_peak, amount, 1);
        break;
    case METRIC_BASE:
        add_births(posting, account, count);
        break;
    case METRIC_SURVIVOR:
        add_survivors(posting->heap, index, count);
        aggregator->books.items[index].has_survived = true;
        break;
    default:
        break;
    }
}

/* The counts of kinds that say where blocks were freed, or what a scope's call did. */
static void post_detail(const struct posting *posting, size_t index, const struct count *count)
{
    struct aggregator *aggregator = posting->aggregator;
    struct books *books = &aggregator->books.items[index];
    struct quantity amount = quantity_of(count);

    books->epoch = aggregator->epoch;
    aggregator_touch_stack(aggregator, count->origin);
    if (!posting->selected)
        return;
    if (count->metric == METRIC_FREED_BY || count->metric == METRIC_CHURN)
        churn_add(aggregator, count);
    if (!books->details)
        books->details = memory_new(1, sizeof(*books->details));
    if (count->metric == METRIC_FREED_BY)
        quantity_add(&books->details->freed, amount, 1);
    else if (count->metric == METRIC_KEPT)
        quantity_add(&books->details->kept, amount, 1);
    else if (count->metric == METRIC_FREED_LATER)
        quantity_add(
            &books->details->freed_later,
            quantity_portion(amount, range_share(births_of(count), aggregator->filter.epochs)), 1);
    else if (count->metric == METRIC_CALL_PEAK)
        scopes_add_to_peak(aggregator, &aggregator->catalog->stacks.items[index], amount);
}

/* A day has tens of millions of counts, and most of their time would go to hashing. */
static inline const struct stack *find_stack(struct aggregator *aggregator, uint32_t id)
{
    const struct catalog *catalog = aggregator->catalog;
    uint32_t *guess = &aggregator->guesses.list.items[id & (aggregator->guesses.list.count - 1)];

    if (*guess < catalog->stacks.count && catalog->stacks.items[*guess].id == id)
        return &catalog->stacks.items[*guess];

    const struct stack *stack = catalog_stack(catalog, id);
    if (stack)
        *guess = (uint32_t)(stack - catalog->stacks.items);
    return stack;
}

static int post_count(struct posting *posting, const struct count *count)
{
    const struct catalog *catalog = posting->aggregator->catalog;
    const struct stack *stack = find_stack(posting->aggregator, count->stack);

    if (!stack || stack->process != posting->process)
        return -EINVAL;

    size_t index = (size_t)(stack - catalog->stacks.items);
    uint32_t reset = posting->heap->reset_in;
    struct count since_reset;

    /* A cohort can reach back beyond a reset, but its blocks cannot. */
    if (reset && count->born_first <= reset && count->born_last > reset &&
        count->metric != METRIC_UNMAPPED) {
        since_reset = *count;
        since_reset.born_first = reset + 1;
        count = &since_reset;
    }
    if (count_is_negative(count))
        note_negative(posting->aggregator, index);
    if (count->metric >= METRIC_FREED_BY)
        post_detail(posting, index, count);
    else if (count->metric == METRIC_MAPPED || count->metric == METRIC_UNMAPPED)
        post_mapping(posting, index, count);
    else if (metrics[count->metric].is_activity)
        post_activity(posting, index, count);
    else
        post_blocks(posting, index, count);
    return 0;
}

static int post_kinds(struct posting *posting, const struct process_epoch *part, unsigned kinds)
{
    array_each (count, &part->counts)
        if (kinds >> count->metric & 1 && post_count(posting, count))
            return -EINVAL;
    return 0;
}

void posting_empty_heap(struct posting *posting)
{
    array_each (index, &posting->heap->stacks.list) {
        if (!posting->aggregator->books.items[*index].heap)
            continue;
        struct account *account = open_account(posting, *index, false);
        if (account->live.blocks || account->live.actual || account->live.samples)
            change_live(posting, account, (struct epoch_range){0, 0}, account->live, -1);
        for (size_t slice = 0; account->history && slice < MOST_SLICES; slice++)
            account->history->slices[slice].born = (struct stock){0};
        account_select_nothing(account);
    }
}

void posting_empty_mappings(struct posting *posting)
{
    array_each (index, &posting->heap->stacks.list) {
        if (!posting->aggregator->books.items[*index].mappings)
            continue;
        struct account *account = open_account(posting, *index, true);
        change_mapped(posting, account, account->live, -1);
        account_select_nothing(account);
    }
}

int posting_enter(struct posting *posting, const struct process_epoch *part)
{
    const unsigned leaving = 1U << METRIC_FREE | 1U << METRIC_UNTRACKED | 1U << METRIC_UNMAPPED;

    /* Frees come second: they may be of blocks born in this epoch. */
    if (post_kinds(posting, part, ~(leaving | 1U << METRIC_BASE)) ||
        post_kinds(posting, part, leaving))
        return -EINVAL;
    if (!part->rebased)
        return 0;
    posting_empty_heap(posting);
    return post_kinds(posting, part, 1U << METRIC_BASE);
}
