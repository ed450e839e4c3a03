#include "trace/drain/counters.h"

#include "trace/kernel/maps.h"

#include <stdlib.h>

struct keyed_totals {
    uint32_t program;
    struct epoch_totals totals;
};

struct keyed_sizes {
    uint32_t program;
    struct size_histogram sizes;
};

struct keyed_counter {
    struct counter_key key;
    struct counter counter;
};

/* What was found for a later epoch. They are kept by their distance from the first. */
struct deferred {
    ARRAY(struct keyed_totals) totals;
    ARRAY(struct keyed_sizes) sizes;
    ARRAY(struct keyed_counter) counters;
};

static void add_totals(const struct epoch_batch *batch, uint32_t id,
                       const struct epoch_totals *totals)
{
    struct process_epoch *part = part_of(batch->epoch, program_by_id(batch->events->processes, id));

    if (!part)
        return;
    part->peak_actual = totals->peak;
    part->largest_request = totals->largest_request;
    part->older_frees = totals->older_frees;
    part->failed_allocations = totals->failed_allocations;
    part->events = totals->events;
}

static void add_sizes(const struct epoch_batch *batch, uint32_t id,
                      const struct size_histogram *sizes)
{
    struct process_epoch *part = part_of(batch->epoch, program_by_id(batch->events->processes, id));

    if (part && !part->sizes)
        part->sizes = memory_new(1, sizeof(*sizes));
    for (size_t i = 0; part && i < SIZE_CLASSES; i++) {
        part->sizes->requested[i].blocks += sizes->requested[i].blocks;
        part->sizes->requested[i].bytes += sizes->requested[i].bytes;
        part->sizes->actual[i].blocks += sizes->actual[i].blocks;
        part->sizes->actual[i].bytes += sizes->actual[i].bytes;
    }
}

static void add_count(struct process_epoch *part, struct count count, struct bytes bytes)
{
    count.amount = (struct quantity){
        .blocks = bytes.blocks, .requested = bytes.requested, .actual = bytes.actual};
    if (bytes.blocks || bytes.requested || bytes.actual)
        *array_add(&part->counts) = count;
}

static void add_frees(const struct epoch_batch *batch, struct process_epoch *part,
                      struct count count, uint64_t origin, const struct counter *counter)
{
    const struct known_stack *known = origin ? stacks_use(batch->events->stacks, origin) : NULL;

    count.origin = known ? known->stack : 0;
    add_count(part, count, counter->freed);
    count.metric = METRIC_CHURN;
    add_count(part, count, counter->temporary);
}

static void add_counter(const struct epoch_batch *batch, const struct counter_key *key,
                        const struct counter *counter)
{
    struct known_stack *known = stacks_use(batch->events->stacks, key->stack);
    struct traced_program *program =
        known ? program_by_id(batch->events->processes, known->program) : NULL;
    struct process_epoch *part = part_of(batch->epoch, program);
    if (!program || !part) {
        batch->epoch->losses[LOSS_COUNTS] +=
            (uint64_t)(counter->allocated.blocks + counter->freed.blocks);
        return;
    }

    if (key->metric == METRIC_FREED_BY) {
        add_frees(batch, part, count_in_cohort(METRIC_FREED_BY, known->stack, key->cohort),
                  key->origin, counter);
        return;
    }
    if (key->metric == METRIC_FREED_LATER) {
        add_count(part, count_in_cohort(METRIC_FREED_LATER, known->stack, key->cohort),
                  counter->freed);
        return;
    }
    if (metrics[key->metric].is_activity) {
        struct bytes bytes = counter->allocated;

        if (key->metric == METRIC_FAULT)
            bytes.blocks *= batch->events->context->options.sampling.fault_period;
        add_count(part, count_in_cohort(key->metric, known->stack, key->cohort), bytes);
        return;
    }

    struct bytes net = {
        counter->allocated.blocks - counter->freed.blocks,
        counter->allocated.requested - counter->freed.requested,
        counter->allocated.actual - counter->freed.actual,
    };
    enum metric gone = key->metric == METRIC_UNTRACKED ? METRIC_UNTRACKED : METRIC_FREE;
    add_count(part, count_in_cohort(METRIC_ALLOC, known->stack, key->cohort), counter->allocated);
    add_count(part, count_in_cohort(gone, known->stack, key->cohort), counter->freed);
    add_count(part, count_in_cohort(METRIC_TEMPORARY, known->stack, key->cohort),
              counter->temporary);
    add_count(part, count_in_cohort(METRIC_AT_PEAK, known->stack, key->cohort),
              counter->peak_seen >= part->peak_actual ? counter->at_peak : net);
    known->live_blocks += net.blocks;
    program->live_blocks += net.blocks;
    program->live_actual += net.actual;
}

/* Each of the next three takes what belongs to this drain, and returns whether it did. */

static bool take_totals(const void *key, const void *value, void *context)
{
    const struct epoch_batch *batch = context;
    uint64_t epoch = *(const uint64_t *)key >> 32;
    uint32_t program = (uint32_t) * (const uint64_t *)key;

    if (epoch <= batch->first)
        add_totals(batch, program, value);
    else if (epoch <= batch->last)
        *array_add(&batch->deferred[epoch - batch->first].totals) =
            (struct keyed_totals){program, *(const struct epoch_totals *)value};
    return epoch <= batch->last;
}

static bool take_sizes(const void *key_bytes, const void *value, void *context)
{
    const struct epoch_batch *batch = context;
    const struct sizes_key *key = key_bytes;

    if (key->epoch <= batch->first)
        add_sizes(batch, key->process, value);
    else if (key->epoch <= batch->last)
        *array_add(&batch->deferred[key->epoch - batch->first].sizes) =
            (struct keyed_sizes){key->process, *(const struct size_histogram *)value};
    return key->epoch <= batch->last;
}

static bool take_counter(const void *key_bytes, const void *value, void *context)
{
    const struct epoch_batch *batch = context;
    const struct counter_key *key = key_bytes;

    if (key->epoch <= batch->first)
        add_counter(batch, key, value);
    else if (key->epoch <= batch->last)
        *array_add(&batch->deferred[key->epoch - batch->first].counters) =
            (struct keyed_counter){*key, *(const struct counter *)value};
    return key->epoch <= batch->last;
}

/* The ring must not fill up while a large map is read. */
static bool keep_up(void *context)
{
    events_handle(((struct epoch_batch *)context)->events);
    return true;
}

static bool has_exact_part(const struct event_reader *events)
{
    array_each (process, &events->processes->list) {
        if (heap_mode_has((*process)->mode, MODE_COUNTS_CALLS))
            return true;
    }
    return false;
}

static int read_maps(struct epoch_batch *batch)
{
    struct event_reader *events = batch->events;
    struct kernel *kernel = &events->context->kernel;
    const struct sampling *sampling = &events->context->options.sampling;
    struct map_scan totals = {sizeof(uint64_t), sizeof(struct epoch_totals), take_totals, NULL,
                              batch};
    struct map_scan sizes = {sizeof(struct sizes_key), sizeof(struct size_histogram), take_sizes,
                             NULL, batch};
    struct map_scan counters = {sizeof(struct counter_key), sizeof(struct counter), take_counter,
                                keep_up, batch};
    bool exact = has_exact_part(events);

    batch->deferred = memory_new(batch->last - batch->first + 1, sizeof(struct deferred));

    int result = map_scan_run(kernel->maps[MAP_PROCESS_TOTALS], &totals);
    if (!result && exact)
        result = map_scan_run(kernel->maps[MAP_SIZES], &sizes);
    if (!result && (exact || sampling->cpu != CPU_OFF || sampling->fault_period))
        result = map_scan_run(kernel->maps[MAP_COUNTERS], &counters);
    events_offer_spilled(events, take_counter, batch);

    /* The maps have room again. */
    kernel->control->drained = batch->last;
    kernel->control->table_is_full = false;
    return result;
}

static void deferred_free(struct deferred *deferred)
{
    array_free(&deferred->totals);
    array_free(&deferred->sizes);
    array_free(&deferred->counters);
}

int counters_drain(struct epoch_batch *batch)
{
    if (batch->epoch->number == batch->first)
        return read_maps(batch);

    struct deferred *deferred = &batch->deferred[batch->epoch->number - batch->first];
    array_each (entry, &deferred->totals)
        add_totals(batch, entry->program, &entry->totals);
    array_each (entry, &deferred->sizes)
        add_sizes(batch, entry->program, &entry->sizes);
    array_each (entry, &deferred->counters)
        add_counter(batch, &entry->key, &entry->counter);
    deferred_free(deferred);
    keep_up(batch);
    return 0;
}

void counters_finish(struct epoch_batch *batch)
{
    for (uint32_t i = 0; batch->deferred && i <= batch->last - batch->first; i++)
        deferred_free(&batch->deferred[i]);
    free(batch->deferred);
}
