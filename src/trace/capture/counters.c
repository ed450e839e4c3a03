/* Turns the kernel's maps of figures into the counts of epochs. */
#include "trace/capture/state.h"
#include "trace/kernel/maps.h"

#include <stdlib.h>

struct keyed_totals {
    uint32_t image;
    struct epoch_totals totals;
};

struct keyed_sizes {
    uint32_t image;
    struct size_histogram sizes;
};

struct keyed_counter {
    struct counter_key key;
    struct counter counter;
};

struct deferred {
    ARRAY(struct keyed_totals) totals;
    ARRAY(struct keyed_sizes) sizes;
    ARRAY(struct keyed_counter) counters;
};

struct process_epoch *epoch_part(const struct epoch *epoch, const struct image *image)
{
    return image && image->position ? &epoch->processes.items[image->position - 1] : NULL;
}

static void add_totals(const struct drain *drain, uint32_t id, const struct epoch_totals *totals)
{
    struct image *image = image_find(drain->capture, id);

    if (image)
        image->totals = *totals;
}

static void add_sizes(const struct drain *drain, uint32_t id, const struct size_histogram *sizes)
{
    struct process_epoch *part = epoch_part(drain->epoch, image_find(drain->capture, id));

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
    count.amount = (struct amount){bytes.blocks, bytes.requested, bytes.actual};
    if (bytes.blocks || bytes.requested || bytes.actual)
        *array_add(&part->counts) = count;
}

static void add_frees(const struct drain *drain, struct process_epoch *part, struct count count,
                      uint64_t origin, const struct counter *counter)
{
    const struct known_stack *known = origin ? stacks_use(drain->capture, origin) : NULL;

    count.origin = known ? known->stack : 0;
    add_count(part, count, counter->freed);
    count.metric = METRIC_CHURN;
    add_count(part, count, counter->temporary);
}

static void add_counter(const struct drain *drain, const struct counter_key *key,
                        const struct counter *counter)
{
    struct known_stack *known = stacks_use(drain->capture, key->stack);
    struct image *image = known ? image_find(drain->capture, known->image) : NULL;
    struct process_epoch *part = epoch_part(drain->epoch, image);
    if (!part) {
        drain->epoch->losses[LOSS_COUNTS] +=
            (uint64_t)(counter->allocated.blocks + counter->freed.blocks);
        return;
    }

    if (key->metric == METRIC_FREED_BY) {
        add_frees(drain, part, count_in_cohort(METRIC_FREED_BY, known->stack, key->cohort),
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
            bytes.blocks *= drain->capture->options.sampling.fault_period;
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
              counter->peak_seen >= image->totals.peak ? counter->at_peak : net);
    known->live_blocks += net.blocks;
    image->live_blocks += net.blocks;
    image->live_actual += net.actual;
}

/* Each of the next three takes what belongs to this drain, and returns whether it did. */

static bool take_totals(const void *key, const void *value, void *context)
{
    const struct drain *drain = context;
    uint64_t epoch = *(const uint64_t *)key >> 32;
    uint32_t image = (uint32_t) * (const uint64_t *)key;

    if (epoch <= drain->first)
        add_totals(drain, image, value);
    else if (epoch <= drain->last)
        *array_add(&drain->deferred[epoch - drain->first].totals) =
            (struct keyed_totals){image, *(const struct epoch_totals *)value};
    return epoch <= drain->last;
}

static bool take_sizes(const void *key_bytes, const void *value, void *context)
{
    const struct drain *drain = context;
    const struct sizes_key *key = key_bytes;

    if (key->epoch <= drain->first)
        add_sizes(drain, key->process, value);
    else if (key->epoch <= drain->last)
        *array_add(&drain->deferred[key->epoch - drain->first].sizes) =
            (struct keyed_sizes){key->process, *(const struct size_histogram *)value};
    return key->epoch <= drain->last;
}

static bool take_counter(const void *key_bytes, const void *value, void *context)
{
    const struct drain *drain = context;
    const struct counter_key *key = key_bytes;

    if (key->epoch <= drain->first)
        add_counter(drain, key, value);
    else if (key->epoch <= drain->last)
        *array_add(&drain->deferred[key->epoch - drain->first].counters) =
            (struct keyed_counter){*key, *(const struct counter *)value};
    return key->epoch <= drain->last;
}

/* The ring must not fill up while a large map is read. */
static void keep_up(void *context)
{
    events_handle(((struct drain *)context)->capture);
}

static bool has_exact_part(const struct capture *capture)
{
    array_each (process, &capture->processes) {
        if ((*process)->pace.mode == HEAP_EXACT)
            return true;
    }
    return false;
}

static int read_maps(struct drain *drain)
{
    struct capture *capture = drain->capture;
    const struct sampling *sampling = &capture->options.sampling;
    struct map_scan totals = {sizeof(uint64_t), sizeof(struct epoch_totals), take_totals, NULL,
                              drain};
    struct map_scan sizes = {sizeof(struct sizes_key), sizeof(struct size_histogram), take_sizes,
                             NULL, drain};
    struct map_scan counters = {sizeof(struct counter_key), sizeof(struct counter), take_counter,
                                keep_up, drain};
    bool exact = has_exact_part(capture);
    size_t kept = 0;

    drain->deferred = memory_new(drain->last - drain->first + 1, sizeof(struct deferred));

    int result = kernel_scan(&capture->kernel, MAP_PROCESS_TOTALS, &totals);
    if (!result && exact)
        result = kernel_scan(&capture->kernel, MAP_SIZES, &sizes);
    if (!result && (exact || sampling->cpu != CPU_OFF || sampling->fault_period))
        result = kernel_scan(&capture->kernel, MAP_COUNTERS, &counters);
    array_each (event, &capture->spilled) {
        if (!take_counter(&event->key, &event->counter, drain))
            capture->spilled.items[kept++] = *event;
    }
    capture->spilled.count = kept;
    if (!kept)
        array_free(&capture->spilled);

    /* The maps have room again. */
    capture->kernel.control->drained = drain->last;
    capture->kernel.control->table_is_full = false;
    return result;
}

static void deferred_free(struct deferred *deferred)
{
    array_free(&deferred->totals);
    array_free(&deferred->sizes);
    array_free(&deferred->counters);
}

int counters_drain(struct drain *drain)
{
    if (drain->epoch->number == drain->first)
        return read_maps(drain);

    struct deferred *deferred = &drain->deferred[drain->epoch->number - drain->first];
    array_each (entry, &deferred->totals)
        add_totals(drain, entry->image, &entry->totals);
    array_each (entry, &deferred->sizes)
        add_sizes(drain, entry->image, &entry->sizes);
    array_each (entry, &deferred->counters)
        add_counter(drain, &entry->key, &entry->counter);
    deferred_free(deferred);
    keep_up(drain);
    return 0;
}

void counters_finish(struct drain *drain)
{
    for (uint32_t i = 0; drain->deferred && i <= drain->last - drain->first; i++)
        deferred_free(&drain->deferred[i]);
    free(drain->deferred);
}
