#include "report/pprof/pprof_values.h"

#include <math.h>

bool pprof_has_heap_columns(enum view view)
{
    return view == VIEW_LIVE || view == VIEW_ALLOC;
}

static uint64_t key_of(const struct pprof_sample *sample)
{
    return (uint64_t)sample->stack << 1 | sample->off_cpu;
}

/* `places` gives a key's sample, from 1. */
static struct pprof_sample *sample_like(struct pprof_values *values, struct table *places,
                                        struct pprof_sample like)
{
    uint32_t alone = 0, *place = like.part ? &alone : table_put(places, key_of(&like));

    if (!*place) {
        *array_add(&values->samples) =
            (struct pprof_sample){.stack = like.stack, .part = like.part, .off_cpu = like.off_cpu};
        *place = (uint32_t)values->samples.count;
    }

    struct pprof_sample *sample = &values->samples.items[*place - 1];
    sample->estimate |= like.estimate;
    return sample;
}

/* Fills a column with counts, and the next with their bytes or nanoseconds. */
static void take_pair(const struct aggregator *aggregator, struct profile_request request,
                      int column, struct table *places, struct pprof_values *values)
{
    struct profile profile;

    /* Counting alone would keep stacks whose rounded estimates leave no bytes. */
    request.weight = request.weight == WEIGHT_REQUESTED ? WEIGHT_REQUESTED : WEIGHT_ACTUAL;
    profile_build(aggregator, &request, &profile);
    values->estimate |= profile.estimate;
    values->is_vague[column / 2] = profile_has_only_shares(&profile);
    if (profile.suppressed_stacks) {
        values->suppressed = profile.suppressed;
        values->suppressed_stacks = profile.suppressed_stacks;
    }
    array_each (entry, &profile.entries) {
        struct pprof_sample like = {.stack = entry->stack->id,
                                    .part = entry->stack->is_part ? entry->stack : NULL,
                                    .off_cpu = entry->off_cpu,
                                    .estimate = entry->estimate};
        int64_t *pair = sample_like(values, places, like)->values + column;

        pair[0] = wrapping_add(pair[0], entry->amount.blocks, 1);
        pair[1] = wrapping_add(pair[1], entry->value, 1);
    }
    if (request.view == VIEW_CHURN)
        values->parts = profile;
    else
        profile_free(&profile);
}

void pprof_values_take(const struct aggregator *aggregator, enum view view,
                       const struct profile_request *request, struct pprof_values *out)
{
    struct profile_request own = *request;
    struct table places = TABLE_OF(uint32_t);

    *out = (struct pprof_values){
        .view = view, .weight = request->weight, .split_threads = request->split_threads};
    if (pprof_has_heap_columns(view)) {
        own.view = VIEW_ALLOC;
        take_pair(aggregator, own, PPROF_ALLOC_OBJECTS, &places, out);
        own.view = VIEW_LIVE;
        take_pair(aggregator, own, PPROF_INUSE_OBJECTS, &places, out);
    } else {
        own.view = view;
        take_pair(aggregator, own, PPROF_EVENTS, &places, out);
    }
    table_free(&places);
}

void pprof_values_make_shares(struct pprof_values *values)
{
    for (int column = 0; column < PPROF_COLUMNS; column++) {
        double whole = 0;

        if (!values->is_vague[column / 2])
            continue;
        values->are_shares = true;
        array_each (sample, &values->samples)
            whole += fabs((double)sample->values[column]);
        array_each (sample, &values->samples)
            sample->values[column] = share_in_ppm((double)sample->values[column], whole);
    }
}

void pprof_values_free(struct pprof_values *values)
{
    array_free(&values->samples);
    profile_free(&values->parts);
}
