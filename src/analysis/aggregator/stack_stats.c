/* Follows which of a stack's live blocks were born within the selection. */
#include "analysis/aggregator/stack_stats.h"

#include <stdlib.h>
#include <string.h>

static void account_free(struct account *account)
{
    if (!account)
        return;
    array_free(&account->cohorts.list);
    free(account->history);
    free(account);
}

void books_free(struct books *books)
{
    account_free(books->heap);
    account_free(books->mappings);
    free(books->details);
}

void heap_free(struct heap *heap)
{
    array_free(&heap->survivors);
    array_free(&heap->stacks.list);
}

void books_restart(struct books *books)
{
    struct account *account = books->heap;

    memset(books->selected, 0, sizeof(books->selected));
    free(books->details);
    books->details = NULL;
    if (!account)
        return;
    account->allocated = account->temporary = (struct quantity){0};
    free(account->history);
    account->history = NULL;
}

void heap_restart(struct heap *heap)
{
    heap->peak_epoch = 0;
    heap->traced = heap->watched_growth = false;
    heap->window_samples = 0;
    heap->missed_ns = 0;
    heap->windowed_until_ns = heap->last_window_ns = heap->sample_bytes = 0;
    memset(heap->slices, 0, sizeof(heap->slices));
}

void aggregator_touch_stack(struct aggregator *aggregator, uint32_t id)
{
    const struct stack *stack = id ? catalog_stack(aggregator->catalog, id) : NULL;

    if (stack)
        aggregator->books.items[stack - aggregator->catalog->stacks.items].epoch =
            aggregator->epoch;
}

bool filter_cuts_births(const struct epoch_filter *filter)
{
    return filter->births.first > 1 || filter->births.last < filter->epochs.last;
}

static inline struct cohort cohort_from(const struct count *count)
{
    return (struct cohort){{count->born_first, count->born_last},
                           stock_of(quantity_of(count)).seen};
}

/* Nearly every count lies on one side of the edge, and is spared the copies of a portion. */
static inline void select_share(struct account *account, const struct count *count, double share,
                                int sign)
{
    if (share >= 1)
        quantity_add(&account->selected, quantity_of(count), sign);
    else if (share > 0)
        quantity_add(&account->selected, quantity_portion(quantity_of(count), share), sign);
}

/* Only a group of frees that lies across an edge of the births needs cohorts to split it, and a
 * group spans at most an eighth of its age. Twice that leaves room for its neighbours. */
static bool is_near(struct epoch_range born, uint64_t edge, uint32_t end)
{
    uint64_t reach = end / 4 + 1;

    return born.first <= edge + reach && edge <= born.last + reach;
}

static inline bool needs_cohorts(struct epoch_range born, const struct epoch_filter *filter)
{
    uint32_t end = filter->epochs.last;

    return (filter->births.first > 1 && is_near(born, filter->births.first, end)) ||
           (filter->births.last < end && is_near(born, filter->births.last, end));
}

void account_select_births(struct account *account, const struct count *count, uint32_t now,
                           const struct epoch_filter *filter)
{
    struct epoch_range births = filter->births;
    struct cohort cohort = cohort_from(count);
    double share = range_share(cohort.born, births);

    if (needs_cohorts(cohort.born, filter))
        cohorts_add(&account->cohorts, cohort, now, births);
    select_share(account, count, share, 1);
    account->estimate |= share > 0 && share < 1;
}

static int64_t within(int64_t value, int64_t most)
{
    if (value > most)
        value = most;
    return value < 0 ? 0 : value;
}

void account_select_frees(struct account *account, const struct count *count,
                          const struct epoch_filter *filter)
{
    struct epoch_range births = filter->births;
    struct cohort cohort = cohort_from(count);
    double share = range_share(cohort.born, births);
    double likely = needs_cohorts(cohort.born, filter)
                        ? cohorts_remove(&account->cohorts, cohort, births)
                        : share;
    struct quantity *selected = &account->selected;
    struct quantity left = account->live;

    quantity_add(&left, quantity_of(count), -1);
    if (count->estimate.samples ? !left.samples : !left.blocks && !left.actual) {
        account_select_nothing(account);
        return;
    }
    if (share > 0 && share < 1) {
        /* With all the live blocks on one side of the edge, there is nothing to guess. */
        bool one_side = !selected->blocks || selected->blocks == account->live.blocks;

        account->estimate |= !one_side;
        share = account->estimate ? likely : selected->blocks != 0;
    }
    select_share(account, count, share, -1);
    if (account->estimate) {
        selected->blocks = within(selected->blocks, left.blocks);
        selected->requested = within(selected->requested, left.requested);
        selected->actual = within(selected->actual, left.actual);
    }
}

void account_select_nothing(struct account *account)
{
    account->selected = (struct quantity){0};
    account->estimate = false;
    account->cohorts.list.count = 0;
}
