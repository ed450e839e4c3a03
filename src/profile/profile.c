#include "account.h"
#include "leaks.h"

#include <stdlib.h>

int64_t quantity_weigh(struct quantity amount, enum weight weight)
{
    if (weight == WEIGHT_BLOCKS)
        return amount.blocks;
    return weight == WEIGHT_REQUESTED ? amount.requested : amount.actual;
}

static struct quantity measure_account(const struct ledger *ledger, size_t index,
                                       enum measure measure)
{
    const struct account *account = &ledger->accounts.items[index];
    bool in_interval = account->interval == ledger->interval;
    const struct quantity nothing = {0};
    const struct heap *heap;

    switch (measure) {
    case MEASURE_LIVE:
    case MEASURE_LEAKS:
        return filter_cuts_births(&ledger->filter) ? account->selected : account->live;
    case MEASURE_ALLOCATED:
        return account->allocated;
    case MEASURE_TEMPORARY:
        return account->temporary;
    case MEASURE_AT_PEAK:
        heap = table_find(&ledger->heaps, ledger->catalog->stacks.items[index].process);
        if (!heap || !heap->peak_epoch)
            return nothing;
        return account->peak_epoch == heap->peak_epoch ? account->at_peak : account->live;
    case MEASURE_INTERVAL_GROWTH:
        return in_interval ? account->interval_growth : nothing;
    case MEASURE_INTERVAL_ALLOCATED:
        return in_interval ? account->interval_allocated : nothing;
    }
    return nothing;
}

/* Matches each name once, however many stacks hold it. */
struct focus {
    const regex_t *pattern;
    signed char *verdicts; /* by name: 1 matches, -1 does not, 0 not tried */
    struct calls calls;
};

static bool in_focus(struct focus *focus, const struct catalog *catalog, const struct stack *stack)
{
    if (!focus->pattern)
        return true;
    catalog_calls(catalog, stack, &focus->calls);
    array_each (call, &focus->calls.list) {
        const char *name = catalog_name(catalog, call->source.function);
        signed char *verdict = &focus->verdicts[call->source.function];

        if (!*verdict)
            *verdict = regexec(focus->pattern, name, 0, NULL, 0) ? -1 : 1;
        if (*verdict > 0)
            return true;
    }
    return false;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct profile_entry *one = left, *other = right;
    bool weak = one->suspicion.grounds == GROUNDS_WEAK;

    if (weak != (other->suspicion.grounds == GROUNDS_WEAK))
        return weak ? 1 : -1;
    if (one->suspicion.rate != other->suspicion.rate)
        return one->suspicion.rate < other->suspicion.rate ? 1 : -1;
    if (one->value != other->value)
        return one->value < other->value ? 1 : -1;
    return (one->stack > other->stack) - (one->stack < other->stack);
}

static void add_survivors(const struct ledger *ledger, struct profile_entry *sums)
{
    table_each (slot, &ledger->heaps) {
        const struct heap *heap = table_value(&ledger->heaps, slot);

        array_each (group, &heap->survivors) {
            struct profile_entry *sum = &sums[ledger->catalog->stacks.items[group->stack].alike];
            double share = range_share(group->born, ledger->filter.births);

            quantity_add(&sum->amount, quantity_portion(group->quantity, share), 1);
        }
    }
}

/* Gives an entry for each stack, with the figures of those that read alike in the first. */
static struct profile_entry *sum_alike(const struct ledger *ledger, enum measure measure)
{
    struct profile_entry *sums = memory_new(ledger->accounts.count + 1, sizeof(*sums));

    for (size_t i = 0; i < ledger->accounts.count; i++) {
        const struct stack *stack = &ledger->catalog->stacks.items[i];
        struct profile_entry *sum = &sums[stack->alike];

        sums[i].stack = stack;
        quantity_add(&sum->amount, measure_account(ledger, i, measure), 1);
        sum->estimate |= measure_has_ages(measure) && ledger->accounts.items[i].estimate;
    }
    if (measure_has_ages(measure))
        add_survivors(ledger, sums);
    return sums;
}

void profile_build(const struct ledger *ledger, const struct profile_request *request,
                   struct profile *out)
{
    const struct catalog *catalog = ledger->catalog;
    struct profile_entry *sums = sum_alike(ledger, request->measure);
    struct focus focus = {.pattern = request->focus,
                          .verdicts = memory_new(catalog->names.count + 1, 1)};
    bool of_interval = request->measure == MEASURE_INTERVAL_GROWTH ||
                       request->measure == MEASURE_INTERVAL_ALLOCATED;
    const struct figures *figures =
        &ledger->all.over[of_interval ? PERIOD_INTERVAL : PERIOD_SELECTED];
    bool sampled = figures_are_estimates(figures);

    *out = (struct profile){.catalog = catalog, .weight = request->weight, .estimate = sampled};
    if (request->measure == MEASURE_LEAKS)
        leaks_judge(ledger, request->pid, sums, &out->search);
    for (struct profile_entry *sum = sums; sum->stack; sum++) {
        if (request->measure == MEASURE_LEAKS && !sum->suspicion.grounds)
            continue;
        sum->value = quantity_weigh(sum->amount, request->weight);
        /* Blocks of no bytes weigh nothing, and are blocks all the same. */
        bool present = sum->value > 0 || (sum->value == 0 && sum->amount.blocks > 0);

        if ((!present && !sum->estimate) ||
            (request->pid && catalog_process(catalog, sum->stack->process)->pid != request->pid) ||
            !in_focus(&focus, catalog, sum->stack))
            continue;
        sum->estimate |= sum->amount.samples || sum->suspicion.estimate;
        out->estimate |= sum->estimate;
        if (present) {
            quantity_add(&out->total, sum->amount, 1);
            *array_add(&out->entries) = *sum;
        }
    }
    if (out->entries.count)
        qsort(out->entries.items, out->entries.count, sizeof(*sums), heaviest_first);
    array_free(&focus.calls.list);
    free(focus.verdicts);
    free(sums);
}

void profile_free(struct profile *profile)
{
    array_free(&profile->entries);
}

double profile_share(const struct profile *profile, const struct profile_entry *entry)
{
    double total = (double)quantity_weigh(profile->total, profile->weight);

    return total > 0 ? (double)entry->value / total : 0;
}

size_t profile_top(const struct profile *profile, unsigned top)
{
    return top && top < profile->entries.count ? top : profile->entries.count;
}
