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
                                       const struct account *account, enum measure measure)
{
    bool in_interval = account->interval == ledger->interval;
    const struct quantity nothing = {0};
    const struct heap *heap;

    switch (measure) {
    case MEASURE_LIVE:
    case MEASURE_LEAKS:
    case MEASURE_MAPPED:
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
    case MEASURE_INTERVAL_MAPPED:
        return in_interval ? account->interval_growth : nothing;
    case MEASURE_INTERVAL_ALLOCATED:
        return in_interval ? account->interval_allocated : nothing;
    default:
        return nothing;
    }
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
    if (one->stack == other->stack)
        return one->off_cpu - other->off_cpu;
    return (one->stack > other->stack) - (one->stack < other->stack);
}

static void add_survivors(const struct ledger *ledger, const struct heap *heap,
                          struct profile_sums *sums)
{
    array_each (group, &heap->survivors) {
        struct profile_entry *sum = profile_sums_entry(sums, group->stack, false);
        double share = range_share(group->born, ledger->filter.births);

        if (!sum)
            continue;
        quantity_add(&sum->amount, quantity_portion(group->quantity, share), 1);
        if (!heap->ended_in)
            sum->amount = quantity_within(sum->amount, heap->memory);
    }
}

static void add_activity(const struct ledger *ledger, size_t index, enum activity activity,
                         struct profile_sums *sums)
{
    const struct books *books = &ledger->books.items[index];
    struct events events = measure_is_of_interval(sums->request->measure)
                               ? books->of_interval[activity]
                               : books->selected[activity];
    struct profile_entry *sum = events.count || events.value
                                    ? profile_sums_entry(sums, index, activity == ACTIVITY_OFF_CPU)
                                    : NULL;

    if (sum)
        quantity_add(&sum->amount, activity_quantity(&ledger->sampling, activity, events), 1);
}

static void add_account(const struct ledger *ledger, size_t index, const struct account *account,
                        struct profile_sums *sums)
{
    enum measure measure = sums->request->measure;
    struct profile_entry *sum = account ? profile_sums_entry(sums, index, false) : NULL;

    if (!sum)
        return;
    quantity_add(&sum->amount, measure_account(ledger, index, account, measure), 1);
    sum->estimate |= measure_has_ages(measure) && account->estimate;
}

static void add_stack(const struct ledger *ledger, size_t index, struct profile_sums *sums)
{
    enum source source = measure_source(sums->request->measure);
    const struct books *books = &ledger->books.items[index];

    if (source == SOURCE_HEAP || source == SOURCE_MAPPINGS)
        add_account(ledger, index, source == SOURCE_HEAP ? books->heap : books->mappings, sums);
    else
        add_activity(ledger, index, source == SOURCE_FAULTS ? ACTIVITY_FAULTS : ACTIVITY_CPU, sums);
    if (source == SOURCE_WALL)
        add_activity(ledger, index, ACTIVITY_OFF_CPU, sums);
}

/* What is asked for in each interval visits only the stacks that can have a figure. */
static void add_stacks(const struct ledger *ledger, struct profile_sums *sums)
{
    const struct profile_request *request = sums->request;
    enum source source = measure_source(request->measure);

    if (measure_is_of_interval(request->measure)) {
        array_each (index, &ledger->changed_stacks.list)
            add_stack(ledger, *index, sums);
    } else if (source == SOURCE_HEAP || source == SOURCE_MAPPINGS) {
        array_each (id, &ledger->holders.list) {
            const struct heap *heap = table_find(&ledger->heaps, *id);

            if (request->pid && heap->pid != request->pid)
                continue;
            array_each (index, &heap->stacks.list)
                add_stack(ledger, *index, sums);
            if (source == SOURCE_HEAP && measure_has_ages(request->measure))
                add_survivors(ledger, heap, sums);
        }
    } else {
        for (size_t index = 0; index < ledger->books.count; index++)
            add_stack(ledger, index, sums);
    }
}

static bool is_estimated(const struct ledger *ledger, enum measure measure)
{
    enum period period = measure_is_of_interval(measure) ? PERIOD_INTERVAL : PERIOD_SELECTED;
    enum source source = measure_source(measure);

    if (source == SOURCE_HEAP)
        return figures_are_estimates(&ledger->all.over[period]);
    return sources[source].is_time ||
           (source == SOURCE_FAULTS && ledger->sampling.fault_period > 1);
}

void profile_build(const struct ledger *ledger, const struct profile_request *request,
                   struct profile *out)
{
    const struct catalog *catalog = ledger->catalog;
    struct focus focus = {.pattern = request->focus,
                          .verdicts = memory_new(request->focus ? catalog->names.count + 1 : 1, 1)};
    struct profile_sums sums;

    *out = (struct profile){.catalog = catalog,
                            .weight = request->weight,
                            .source = measure_source(request->measure),
                            .split_threads = request->split_threads,
                            .estimate = is_estimated(ledger, request->measure)};
    profile_sums_init(&sums, catalog, request);
    add_stacks(ledger, &sums);
    if (request->measure == MEASURE_LEAKS)
        leaks_judge(ledger, &sums, &out->search);
    array_each (sum, &sums.entries) {
        if (request->measure == MEASURE_LEAKS && !sum->suspicion.grounds)
            continue;
        sum->value = quantity_weigh(sum->amount, request->weight);
        /* Blocks of no bytes weigh nothing, and are blocks all the same. */
        bool present = sum->value > 0 || (sum->value == 0 && sum->amount.blocks > 0);

        if ((!present && !sum->estimate) || !in_focus(&focus, catalog, sum->stack))
            continue;
        sum->estimate |= sum->amount.samples || sum->suspicion.estimate;
        out->estimate |= sum->estimate;
        if (present) {
            quantity_add(&out->total, sum->amount, 1);
            *array_add(&out->entries) = *sum;
        }
    }
    if (out->source == SOURCE_HEAP && measure_has_ages(request->measure))
        out->total.ceiling = tally_live(&ledger->all).ceiling;
    if (out->entries.count)
        qsort(out->entries.items, out->entries.count, sizeof(*out->entries.items), heaviest_first);
    array_free(&focus.calls.list);
    free(focus.verdicts);
    profile_sums_free(&sums);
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
