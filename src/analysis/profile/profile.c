#include "analysis/profile/profile.h"
#include "analysis/leaks/child_growth.h"
#include "analysis/leaks/statement.h"
#include "analysis/leaks/thresholds.h"
#include "analysis/profile/churn_sum.h"
#include "analysis/profile/scan_sum.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

int64_t quantity_weigh(struct quantity amount, enum weight weight)
{
    if (weight == WEIGHT_BLOCKS)
        return amount.blocks;
    return weight == WEIGHT_REQUESTED ? amount.requested : amount.actual;
}

/* Whether the request counts blocks that are live at the end. */
static bool is_of_live_blocks(const struct profile_request *request)
{
    return views[request->view].has_ages && !request->of_interval;
}

static struct quantity measure_heap_stats(const struct aggregator *aggregator, size_t index,
                                          const struct heap_stats *blocks,
                                          const struct profile_request *request)
{
    const struct quantity nothing = {0};

    if (request->of_interval && blocks->interval != aggregator->interval)
        return nothing;
    if (request->of_interval)
        return request_is_growth(request) ? blocks->interval_growth : blocks->interval_allocated;
    if (views[request->view].has_ages)
        return filter_cuts_births(&aggregator->filter) ? blocks->selected : blocks->live.now;
    if (request->view != VIEW_PEAK)
        return request->view == VIEW_TEMPORARY ? blocks->temporary : blocks->allocated;

    const struct process_heap *heap =
        table_find(&aggregator->heaps, aggregator->catalog->stacks.items[index].process);
    return heap ? live_sum_at_peak(&blocks->live, &heap->reducer) : nothing;
}

static double leak_rate(const struct suspicion *suspicion)
{
    return suspicion->group.number ? suspicion->group.rate : suspicion->rate;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct profile_entry *one = left, *other = right;
    bool weak = one->suspicion.evidence == EVIDENCE_WEAK;

    if (weak != (other->suspicion.evidence == EVIDENCE_WEAK))
        return weak ? 1 : -1;
    if (leak_rate(&one->suspicion) != leak_rate(&other->suspicion))
        return leak_rate(&one->suspicion) < leak_rate(&other->suspicion) ? 1 : -1;
    if (one->suspicion.group.number != other->suspicion.group.number)
        return one->suspicion.group.number > other->suspicion.group.number ? 1 : -1;
    if (one->suspicion.rate != other->suspicion.rate)
        return one->suspicion.rate < other->suspicion.rate ? 1 : -1;
    if (one->value != other->value)
        return one->value < other->value ? 1 : -1;
    if (one->stack == other->stack)
        return one->off_cpu - other->off_cpu;
    return (one->stack > other->stack) - (one->stack < other->stack);
}

static void add_survivors(const struct aggregator *aggregator, const struct process_heap *heap,
                          struct profile_sums *sums)
{
    array_each (group, &heap->survivors) {
        struct profile_entry *sum = profile_sums_entry(sums, group->stack, false);
        double share = range_share(group->born, aggregator->filter.births);

        if (!sum)
            continue;
        quantity_add(&sum->amount, quantity_portion(group->quantity, share), 1);
        if (!heap->ended_in)
            sum->amount = quantity_within(sum->amount, heap->memory);
    }
}

static void add_activity(const struct aggregator *aggregator, size_t index, enum metric metric,
                         struct profile_sums *sums)
{
    const struct stack_stats *stats = &aggregator->stacks.items[index];
    struct events events = sums->request->of_interval ? stats->of_interval[metrics[metric].slot]
                                                      : stats->selected[metrics[metric].slot];
    struct profile_entry *sum = events.count || events.value
                                    ? profile_sums_entry(sums, index, metric == METRIC_OFF_CPU)
                                    : NULL;

    if (sum)
        quantity_add(&sum->amount, activity_quantity(&aggregator->sampling, metric, events), 1);
}

static void add_heap_stats(const struct aggregator *aggregator, size_t index,
                           const struct heap_stats *blocks, struct profile_sums *sums)
{
    bool live = is_of_live_blocks(sums->request);
    /* Over a long run, most stacks that there ever were hold nothing. */
    bool counts = live ? holds_something(blocks) : blocks != NULL;
    struct profile_entry *sum = counts ? profile_sums_entry(sums, index, false) : NULL;

    if (!sum)
        return;
    quantity_add(&sum->amount, measure_heap_stats(aggregator, index, blocks, sums->request), 1);
    sum->estimate |= live && blocks->estimate;
}

static void add_stack(const struct aggregator *aggregator, size_t index, struct profile_sums *sums)
{
    const struct view_definition *view = &views[sums->request->view];
    const struct metric_definition *metric = &metrics[view->metric];
    const struct stack_stats *stats = &aggregator->stacks.items[index];

    if (view->also)
        add_activity(aggregator, index, view->also, sums);
    if (metric->is_activity)
        add_activity(aggregator, index, view->metric, sums);
    else
        add_heap_stats(aggregator, index, metric->is_heap ? stats->heap : stats->mappings, sums);
}

/* What is asked for in each interval visits only the stacks that can have a figure. */
static void add_stacks(const struct aggregator *aggregator, struct profile_sums *sums)
{
    const struct profile_request *request = sums->request;
    enum metric metric = views[request->view].metric;

    if (request->of_interval) {
        array_each (index, &aggregator->changed_stacks.list)
            add_stack(aggregator, *index, sums);
    } else if (!metrics[metric].is_activity) {
        array_each (id, &aggregator->holders.list) {
            const struct process_heap *heap = table_find(&aggregator->heaps, *id);

            if (request->pid && heap->pid != request->pid)
                continue;
            array_each (index, &heap->stacks.list)
                add_stack(aggregator, *index, sums);
            if (metrics[metric].is_heap && is_of_live_blocks(request))
                add_survivors(aggregator, heap, sums);
        }
    } else {
        for (size_t index = 0; index < aggregator->stacks.count; index++)
            add_stack(aggregator, index, sums);
    }
}

/* What was kept by calls that ended before the selection can still be freed within it. */
static struct quantity at_most(struct quantity part, struct quantity whole)
{
    return (struct quantity){.blocks = MIN(part.blocks, whole.blocks),
                             .requested = MIN(part.requested, whole.requested),
                             .actual = MIN(part.actual, whole.actual)};
}

static void add_details(const struct aggregator *aggregator, struct profile_sums *sums)
{
    for (size_t index = 0; index < aggregator->stacks.count; index++) {
        const struct call_stats *details = aggregator->stacks.items[index].details;
        struct profile_entry *sum = details ? profile_sums_entry(sums, index, false) : NULL;

        if (sum && sums->request->view == VIEW_FREED) {
            quantity_add(&sum->amount, details->freed, 1);
        } else if (sum) {
            quantity_add(&sum->amount, details->kept, 1);
            quantity_add(&sum->freed_later, at_most(details->freed_later, details->kept), 1);
        }
    }
}

static void add_call_peak(const struct aggregator *aggregator, struct profile_sums *sums)
{
    const struct catalog *catalog = aggregator->catalog;
    const struct scope_stats *highest =
        scopes_highest(&aggregator->scopes,
                       (struct scope_query){catalog, sums->request->pid, sums->request->scope});

    if (!highest)
        return;
    array_each (share, &highest->at_peak) {
        const struct stack *stack = catalog_stack(catalog, share->stack);
        struct profile_entry *sum =
            stack ? profile_sums_entry(sums, (size_t)(stack - catalog->stacks.items), false) : NULL;

        if (sum)
            quantity_add(&sum->amount, share->amount, 1);
    }
}

static void add_scans(const struct aggregator *aggregator, struct profile_sums *sums,
                      struct profile *out)
{
    struct scan_rest rest = scan_sum(aggregator, sums);

    out->suppressed = rest.suppressed;
    out->suppressed_stacks = rest.suppressed_stacks;
    out->lacks_scan = !rest.has_scan;
    out->incomplete = out->lacks_scan || rest.is_partial;
}

static void add_entries(const struct aggregator *aggregator, struct profile_sums *sums,
                        struct profile *out)
{
    enum view view = sums->request->view;

    if (view_is_of_scan(view))
        add_scans(aggregator, sums, out);
    else if (view == VIEW_CHURN || view == VIEW_CHURN_ALLOC)
        out->parts = churn_sum(aggregator, sums);
    else if (view == VIEW_FREED || out->has_freed_later)
        add_details(aggregator, sums);
    else if (view == VIEW_PEAK && sums->request->scope)
        add_call_peak(aggregator, sums);
    else
        add_stacks(aggregator, sums);
}

static void keep_entry(struct profile *profile, const struct profile_entry *entry,
                       struct suppressor *suppressor)
{
    const struct stack *holder = entry->suspicion.holder;

    if (suppressor_match(suppressor, entry->stack) ||
        (holder && suppressor_match(suppressor, holder))) {
        quantity_add(&profile->suppressed, entry->amount, 1);
        profile->suppressed_stacks++;
        return;
    }
    quantity_add(&profile->total, entry->amount, 1);
    quantity_add(&profile->freed_later, entry->freed_later, 1);
    scanned_blocks_add(&profile->scanned, entry->scanned);
    *array_add(&profile->entries) = *entry;
}

static bool is_estimated(const struct aggregator *aggregator, const struct profile_request *request)
{
    enum period period = request->of_interval ? PERIOD_INTERVAL : PERIOD_SELECTED;
    enum metric metric = views[request->view].metric;

    if (metrics[metric].is_heap)
        return figures_are_estimates(&aggregator->all.over[period]);
    return metrics[metric].is_time ||
           (metric == METRIC_FAULT && aggregator->sampling.fault_period > 1);
}

void profile_build(const struct aggregator *aggregator, const struct profile_request *request,
                   struct profile *out)
{
    const struct catalog *catalog = aggregator->catalog;
    struct profile_sums sums;
    struct verdict verdict = {0};

    *out = (struct profile){.catalog = catalog,
                            .request = *request,
                            .weight = view_weight(request->view, request->weight),
                            .metric = views[request->view].metric,
                            .split_threads = request->split_threads,
                            .has_freed_later = request->scope && request->view == VIEW_LIVE,
                            .estimate = is_estimated(aggregator, request)};
    out->incomplete = aggregator_is_incomplete(aggregator, out->metric) ||
                      (request->scope && aggregator_may_lack_scopes(aggregator));
    profile_sums_init(&sums, catalog, request);
    add_entries(aggregator, &sums, out);
    if (request->view == VIEW_LEAKS)
        leaks_judge(aggregator, &sums, &out->search, &verdict);
    array_each (sum, &sums.entries) {
        if (request->view == VIEW_LEAKS && !sum->suspicion.evidence)
            continue;
        sum->value = quantity_weigh(sum->amount, out->weight);
        /* Blocks of no bytes weigh nothing, and are blocks all the same. A total below zero has
         * been counted as LOSS_NEGATIVE, unless it is a change. */
        bool present = sum->value > 0 || (sum->value == 0 && sum->amount.blocks > 0);

        if ((!present && !sum->estimate) || !stack_filter_focuses(&sums.stack_filter, sum->stack))
            continue;
        sum->estimate |= sum->amount.samples || sum->suspicion.estimate;
        out->estimate |= sum->estimate;
        if (present)
            keep_entry(out, sum, &sums.stack_filter.suppressor);
    }
    if (metrics[out->metric].is_heap && is_of_live_blocks(request))
        out->total.ceiling = out->suppressed.ceiling = totals_live(&aggregator->all).ceiling;
    if (out->entries.count)
        qsort(out->entries.items, out->entries.count, sizeof(*out->entries.items), heaviest_first);
    if (request->view == VIEW_LEAKS) {
        out->diagnosis =
            statement_of(&(struct statement_input){aggregator,
                                                   &verdict,
                                                   &out->search,
                                                   {out->entries.items, out->entries.count},
                                                   out->incomplete});
        child_growth_diagnose(aggregator, request->pid, &out->diagnosis);
    }
    profile_sums_free(&sums);
}

void profile_build_leaks(const struct aggregator *aggregator, int32_t pid,
                         const struct suppressions *suppressions, struct profile *out)
{
    struct profile_request request = {.view = VIEW_LEAKS, .pid = pid, .suppressions = suppressions};

    *out = (struct profile){0};
    if (aggregator_has_heap(aggregator))
        profile_build(aggregator, &request, out);
}

void profile_free(struct profile *profile)
{
    array_free(&profile->entries);
    diagnosis_clear(&profile->diagnosis);
    free(profile->parts);
    profile->parts = NULL;
}

double profile_share(const struct profile *profile, const struct profile_entry *entry)
{
    double total = (double)quantity_weigh(profile->total, profile->weight);

    return total > 0 ? (double)entry->value / total : 0;
}

bool profile_has_only_shares(const struct profile *profile)
{
    if (!metrics[profile->metric].is_heap || !quantity_is_vague(profile->total))
        return false;
    array_each (entry, &profile->entries)
        if (views[profile->request.view].has_ages && entry->amount.samples &&
            !quantity_is_vague(entry->amount) && profile_share(profile, entry) >= MINOR_SHARE)
            return false;
    return true;
}

bool profile_lacks_verdict(const struct profile *profile)
{
    return profile->request.view == VIEW_LEAKS &&
           (!profile->search.judged || profile->search.too_short);
}

const char *profile_unseen(const struct profile *profile)
{
    return metrics[profile->metric].is_scan ? "some of the heap was not read" : CALLS_UNSEEN;
}

size_t profile_top(const struct profile *profile, unsigned top)
{
    return top && top < profile->entries.count ? top : profile->entries.count;
}

size_t profile_join_suspects(const struct profile *profile, size_t first, struct profile_entry *out)
{
    const struct profile_entry *entries = profile->entries.items;
    const struct leak_group *group = &entries[first].suspicion.group;
    size_t end = first + 1;

    *out = entries[first];
    for (; group->number && end < profile->entries.count &&
           entries[end].suspicion.group.number == group->number;
         end++) {
        quantity_add(&out->amount, entries[end].amount, 1);
        out->suspicion.rate += entries[end].suspicion.rate;
    }
    if (end - first > 1 && group->rate > 0) {
        /* A focus or a suppression can have left some out. */
        double share = out->suspicion.rate / group->rate;

        out->suspicion.range = (struct range){share * group->range.low, share * group->range.high};
    }
    return end - first;
}

/* Drops the innermost of `shared` until the rest are callers in `calls` too. */
static void narrow_shared(struct calls *shared, const struct calls *calls)
{
    struct call *own = shared->list.items;
    size_t count = shared->list.count, kept = 0;

    while (kept < count && kept + 1 < calls->list.count &&
           !memcmp(&own[count - 1 - kept].source,
                   &calls->list.items[calls->list.count - 1 - kept].source, sizeof(own->source)))
        kept++;
    memmove(own, own + count - kept, kept * sizeof(*own));
    shared->list.count = kept;
}

void profiles_shared_calls(const struct profile *profiles, size_t count, struct calls *out)
{
    struct calls calls = {0};
    bool first = true;

    out->list.count = 0;
    for (const struct profile *profile = profiles; profile < profiles + count; profile++) {
        for (size_t i = 0; i < profile->entries.count && (first || out->list.count); i++) {
            const struct stack *stack = profile->entries.items[i].stack;

            if (!stack->depth)
                continue;
            if (first)
                catalog_calls(profile->catalog, stack, out);
            first = false;
            catalog_calls(profile->catalog, stack, &calls);
            narrow_shared(out, &calls);
        }
    }
    array_free(&calls.list);
}
