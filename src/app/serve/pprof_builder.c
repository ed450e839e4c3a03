#include "app/serve/pprof_builder.h"

#include <stdlib.h>
#include <sys/param.h>

/* No stack has this id, so the encoder calls it [forgotten]. */
#define FORGOTTEN_STACK 0

struct pprof_builder pprof_builder_new(enum view view)
{
    return (struct pprof_builder){.view = view, .samples = TABLE_OF(struct pprof_sample)};
}

void pprof_builder_clear(struct pprof_builder *builder)
{
    table_free(&builder->samples);
    *builder = pprof_builder_new(builder->view);
}

/* Each count is followed by the column of its bytes or nanoseconds. */
static void add(struct pprof_builder *builder, uint32_t stack, size_t column,
                struct quantity amount, int sign, bool estimate)
{
    if (!amount.count && !amount.value)
        return;
    quantity_add(&builder->totals[column / 2], amount, 1);

    struct pprof_sample *sample = table_put(&builder->samples, stack);
    sample->stack = stack;
    sample->estimate |= estimate;
    sample->values[column] = wrapping_add(sample->values[column], amount.count, sign);
    sample->values[column + 1] = wrapping_add(sample->values[column + 1], amount.value, sign);
    builder->estimate |= estimate;
}

void pprof_builder_add_epoch(struct pprof_builder *builder, const struct aggregator *aggregator,
                             const struct epoch *epoch)
{
    const struct catalog *catalog = aggregator->catalog;
    bool of_cpu = builder->view == VIEW_CPU;

    if (!builder->has_epochs)
        builder->span.start_ns = epoch->start_ns;
    builder->span.end_ns = epoch->end_ns;
    builder->has_epochs = true;
    if (aggregator->all.epoch_stopped)
        builder->stopped_ns += epoch->end_ns - epoch->start_ns;
    array_each (part, &epoch->processes) {
        bool estimate = of_cpu || heap_mode_has(part->mode, MODE_ESTIMATES);

        builder->estimate |= estimate;
        array_each (count, &part->counts) {
            if (count->metric != (of_cpu ? METRIC_CPU : METRIC_ALLOC))
                continue;
            const struct stack *stack = catalog_stack(catalog, count->stack);
            add(builder, stack ? catalog->stacks.items[stack->alike].id : FORGOTTEN_STACK,
                of_cpu ? PPROF_EVENTS : PPROF_ALLOC_OBJECTS, count->amount, 1, estimate);
        }
    }
}

/* The aggregator keeps what a process held when it exited. On a timeline that would look like a
 * leak, so it counts only until the end of that interval. */
static bool is_gone(const struct aggregator *aggregator, const struct stack *stack)
{
    const struct process_totals *totals = aggregator_totals_of(aggregator, stack);

    return !totals || totals->process != stack->process ||
           (totals->ended && totals->interval != aggregator->interval);
}

/* Gives the total. */
static struct quantity add_view(struct pprof_builder *builder, const struct aggregator *aggregator,
                                enum view view, int sign)
{
    bool live = view == VIEW_LIVE;
    struct profile profile;

    profile_build(aggregator, &(struct profile_request){.view = view}, &profile);
    array_each (entry, &profile.entries)
        if (!live || !is_gone(aggregator, entry->stack))
            add(builder, entry->stack->id, live ? PPROF_INUSE_OBJECTS : PPROF_ALLOC_OBJECTS,
                entry->amount, sign, entry->estimate);
    builder->estimate |= profile.estimate;
    profile_free(&profile);
    return profile.total;
}

void pprof_builder_add_live(struct pprof_builder *builder, const struct aggregator *aggregator,
                            int sign)
{
    if (builder->view != VIEW_CPU)
        add_view(builder, aggregator, VIEW_LIVE, sign);
}

void pprof_builder_add_run(struct pprof_builder *builder, const struct aggregator *aggregator)
{
    const struct period_figures *run = &aggregator->all.over[PERIOD_RUN];
    struct quantity rest = run->allocated;

    quantity_add(&rest, add_view(builder, aggregator, VIEW_ALLOC, 1), -1);
    add(builder, FORGOTTEN_STACK, PPROF_ALLOC_OBJECTS, rest, 1, figures_are_estimates(run));
    pprof_builder_add_live(builder, aggregator, 1);
}

static struct pprof_time time_of(const struct pprof_builder *builder,
                                 const struct aggregator *aggregator, uint64_t start_unix_ns)
{
    uint64_t now = aggregator->spans[PERIOD_RUN].end_ns;
    struct span span = builder->has_epochs ? builder->span : (struct span){now, now};

    return (struct pprof_time){start_unix_ns + span.start_ns,
                               span.end_ns - span.start_ns - builder->stopped_ns};
}

static struct pprof_values values_of(const struct pprof_builder *builder)
{
    struct pprof_values values = {.view = builder->view, .estimate = builder->estimate};

    table_each (slot, &builder->samples)
        *array_add(&values.samples) = *(struct pprof_sample *)table_value(&builder->samples, slot);
    for (size_t pair = 0; pair < COUNT_OF(values.is_vague); pair++)
        values.is_vague[pair] =
            builder->view != VIEW_CPU && quantity_is_vague(builder->totals[pair]);
    pprof_values_make_shares(&values);
    return values;
}

struct pprof_bytes pprof_builder_encode(const struct pprof_builder *builder,
                                        const struct aggregator *aggregator, uint64_t start_unix_ns)
{
    struct pprof_values values = values_of(builder);
    struct pprof_bytes bytes = {0};

    pprof_encode(aggregator, &values, time_of(builder, aggregator, start_unix_ns), &bytes);
    pprof_values_free(&values);
    return bytes;
}

struct pprof_bytes pprof_builder_encode_scans(const struct aggregator *aggregator, enum view view,
                                              const struct suppressions *suppressions,
                                              uint64_t start_unix_ns)
{
    struct pprof_values values;
    struct pprof_bytes bytes = {0};
    struct scan_total total;
    size_t kept = 0;

    pprof_values_take(aggregator, view, &(struct profile_request){.suppressions = suppressions},
                      &values);
    array_each (sample, &values.samples)
        if (!is_gone(aggregator, catalog_stack(aggregator->catalog, sample->stack)))
            values.samples.items[kept++] = *sample;
    values.samples.count = kept;
    scans_total(&aggregator->scans, 0, views[view].scan_depth, &total);
    pprof_encode(aggregator, &values, (struct pprof_time){start_unix_ns + total.latest_ns, 0},
                 &bytes);
    scan_summary_clear(&total.summary);
    pprof_values_free(&values);
    return bytes;
}

/* A process in few parts makes few series on the server, and shares more of its names. */
static int by_process(const void *left, const void *right, void *catalog)
{
    uint64_t keys[2];

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct pprof_sample *sample = i ? right : left;
        const struct stack *stack = catalog_stack(catalog, sample->stack);

        keys[i] = (uint64_t)(stack ? stack->process : 0) << 32 | sample->stack;
    }
    return (keys[0] > keys[1]) - (keys[0] < keys[1]);
}

struct pprof_parts pprof_builder_encode_parts(const struct pprof_builder *builder,
                                              const struct aggregator *aggregator,
                                              uint64_t start_unix_ns, struct part_limits limits)
{
    struct pprof_values all = values_of(builder), part = all;
    size_t left = all.samples.count, most = limits.samples;
    struct pprof_parts parts = {0};

    if (left)
        qsort_r(all.samples.items, left, sizeof(*all.samples.items), by_process,
                (void *)aggregator->catalog);
    while (left || !parts.list.count) {
        size_t count = part.samples.count = MIN(left, most);
        struct pprof_bytes bytes = {0};

        pprof_encode(aggregator, &part, time_of(builder, aggregator, start_unix_ns), &bytes);
        /* Names are shared, so the size is known only once it has been made. Aim a little lower. */
        most = count * (limits.bytes - limits.bytes / 8) / bytes.list.count;
        most = MIN(MAX(most, 1), limits.samples);
        if (bytes.list.count > limits.bytes && count > 1) {
            array_free(&bytes.list);
            continue;
        }
        *array_add(&parts.list) = bytes;
        left -= count;
        if (left)
            part.samples.items += count;
    }
    pprof_values_free(&all);
    return parts;
}
