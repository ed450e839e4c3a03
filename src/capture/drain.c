/* Closes an epoch and collects its counts. */
#include "state.h"

#include <string.h>

struct drain {
    struct capture *capture;
    struct epoch *epoch;
    uint32_t number;
    uint64_t length_ns;
    bool counted; /* there can be counters to read */
};

static struct process_epoch *part_of(const struct drain *drain, const struct image *image)
{
    return image && image->position ? &drain->epoch->processes.items[image->position - 1] : NULL;
}

static void list_images(struct drain *drain)
{
    struct table *images = &drain->capture->images;

    table_each (slot, images) {
        struct image *image = table_value(images, slot);

        image->position = 0;
        image->totals = (struct epoch_totals){.peak = (uint64_t)image->live_actual};
        if (image->first_epoch > drain->number)
            continue;

        struct process_epoch *part = array_add(&drain->epoch->processes);
        image->position = drain->epoch->processes.count;
        part->process = image->id;
        const struct pace *pace = &image->process->pace;
        part->mode = pace->mode;
        part->rebased = part->mode == HEAP_WINDOWED && image->drained_mode != HEAP_WINDOWED;
        part->cost_ns = pace->cost_ns - image->drained_cost_ns;
        part->work_ns = pace->work_ns - image->drained_work_ns;
        part->windows = pace->windows - image->drained_windows;
        if (drain->capture->options.sampling.whole_machine)
            part->work_ns = drain->length_ns;
        part->watched_growth =
            image->process->state->watches_growth && !image->process->growth_failed;
        /* The program that it became has the rest. */
        if (image->id != image->process->image)
            part->cost_ns = part->work_ns = part->windows = 0;
        drain->epoch->losses[LOSS_LATE] += image->late && !image->late_is_counted;
        image->late_is_counted |= image->late;
        image->drained_mode = part->mode;
        image->drained_cost_ns = pace->cost_ns;
        image->drained_work_ns = pace->work_ns;
        image->drained_windows = pace->windows;
        drain->counted |= part->mode == HEAP_EXACT;
        part->ended = image->last_epoch && image->last_epoch <= drain->number;
    }
}

static bool take_totals(const void *key, const void *value, void *context)
{
    const struct drain *drain = context;
    uint64_t epoch_and_image = *(const uint64_t *)key;
    struct image *image = image_find(drain->capture, (uint32_t)epoch_and_image);

    if (epoch_and_image >> 32 > drain->number)
        return false;
    if (image)
        image->totals = *(const struct epoch_totals *)value;
    return true;
}

static void add_count(struct process_epoch *part, struct count count, struct bytes bytes)
{
    count.amount = (struct amount){bytes.blocks, bytes.requested, bytes.actual};
    if (bytes.blocks || bytes.requested || bytes.actual)
        *array_add(&part->counts) = count;
}

static void add_sample(const struct drain *drain, struct process_epoch *part, struct count count,
                       enum counter_kind kind, struct bytes bytes)
{
    if (kind == COUNTER_OFF_CPU)
        count.kind = COUNT_OFF_CPU;
    if (kind == COUNTER_FAULT) {
        count.kind = COUNT_FAULT;
        bytes.blocks *= drain->capture->options.sampling.fault_period;
    }
    add_count(part, count, bytes);
}

static bool take_counter(const void *key_bytes, const void *value, void *context)
{
    struct drain *drain = context;
    const struct counter_key *key = key_bytes;
    const struct counter *counter = value;

    if (key->epoch > drain->number)
        return false;

    struct known_stack *known = stacks_use(drain->capture, key->stack);
    struct image *image = known ? image_find(drain->capture, known->image) : NULL;
    struct process_epoch *part = part_of(drain, image);
    if (!part) {
        drain->epoch->losses[LOSS_COUNTS] +=
            (uint64_t)(counter->allocated.blocks + counter->freed.blocks);
        return true;
    }

    if (key->kind != COUNTER_HEAP && key->kind != COUNTER_UNTRACKED) {
        add_sample(drain, part, count_in_cohort(COUNT_CPU, known->stack, key->cohort), key->kind,
                   counter->allocated);
        return true;
    }

    struct bytes net = {
        counter->allocated.blocks - counter->freed.blocks,
        counter->allocated.requested - counter->freed.requested,
        counter->allocated.actual - counter->freed.actual,
    };
    enum count_kind gone = key->kind == COUNTER_UNTRACKED ? COUNT_UNTRACKED : COUNT_FREE;
    add_count(part, count_in_cohort(COUNT_ALLOC, known->stack, key->cohort), counter->allocated);
    add_count(part, count_in_cohort(gone, known->stack, key->cohort), counter->freed);
    add_count(part, count_in_cohort(COUNT_TEMPORARY, known->stack, key->cohort),
              counter->temporary);
    add_count(part, count_in_cohort(COUNT_AT_PEAK, known->stack, key->cohort),
              counter->peak_seen >= image->totals.peak ? counter->at_peak : net);
    known->live_blocks += net.blocks;
    image->live_blocks += net.blocks;
    image->live_actual += net.actual;
    return true;
}

/* The ring must not fill up while a large map is read. */
static void keep_up(void *context)
{
    events_handle(((struct drain *)context)->capture);
}

#define GROWTH_MEMORY_NS (10.0 * NS_PER_S)

/* Of a whole machine's processes, most are idle, and their memory stays as it is. */
static void read_memory(const struct drain *drain, struct image *image, struct process_epoch *part)
{
    const struct capture *capture = drain->capture;
    struct process_status status;

    if (part->counts.count)
        image->active_epoch = drain->number;
    /* Growth counts from the first reading, so that is the one from when it was found. */
    if (image->memory.rss && !image->memory_ns) {
        part->memory = image->memory;
        image->memory_ns = image->began_ns;
        image->active_epoch = drain->number + 1;
        return;
    }
    if (image->last_epoch ||
        (capture->options.sampling.whole_machine && image->active_epoch < drain->number) ||
        proc_status(image->process->target.thread, &status))
        return;

    if (image->memory_ns) {
        double grown = (double)(status.memory.anonymous + status.memory.swapped) -
                       (double)(image->memory.anonymous + image->memory.swapped);

        image->growth_rate = (image->growth_rate * GROWTH_MEMORY_NS + grown * NS_PER_S) /
                             (GROWTH_MEMORY_NS + (double)(capture->last_cut_ns - image->memory_ns));
    }
    part->memory = image->memory = status.memory;
    image->memory_ns = capture->last_cut_ns;
}

static int take_counters(struct drain *drain)
{
    struct capture *capture = drain->capture;
    struct map_scan process_totals = {sizeof(uint64_t), sizeof(struct epoch_totals), take_totals,
                                      NULL, drain};
    struct map_scan counters = {sizeof(struct counter_key), sizeof(struct counter), take_counter,
                                keep_up, drain};
    size_t kept = 0;

    int result = kernel_scan(&capture->kernel, MAP_PROCESS_TOTALS, &process_totals);
    if (!result && drain->counted)
        result = kernel_scan(&capture->kernel, MAP_COUNTERS, &counters);
    array_each (event, &capture->spilled) {
        if (!take_counter(&event->key, &event->counter, drain))
            capture->spilled.items[kept++] = *event;
    }
    capture->spilled.count = kept;
    if (!kept)
        array_free(&capture->spilled);

    table_each (slot, &capture->images) {
        struct image *image = table_value(&capture->images, slot);
        struct process_epoch *part = part_of(drain, image);

        if (!part)
            continue;
        part->peak_actual = image->totals.peak;
        part->largest_request = image->totals.largest_request;
        part->older_frees = image->totals.older_frees;
        part->failed_allocations = image->totals.failed_allocations;
        sightings_drain(capture, image, drain->number, part);
        mapped_drain(image, drain->number, part);
        read_memory(drain, image, part);
    }
    return result;
}

static void drop_module(struct module *module, void *context)
{
    struct capture *capture = context;

    unwind_tables_drop(capture->tables, module);
    if (module->announced)
        *array_add(&capture->open.retired_modules) = module->id;
}

/* Moves the definitions and losses that have come in into the closed epoch. */
static void take_definitions(struct capture *capture, struct epoch *out)
{
    struct epoch closed = capture->open;
    uint64_t losses[LOSS_COUNT];

    capture->open = (struct epoch){0};
    closed.processes = out->processes;
    kernel_losses(&capture->kernel, losses);
    for (size_t loss = 0; loss < LOSS_COUNT; loss++) {
        closed.losses[loss] += out->losses[loss] + losses[loss] - capture->reported_losses[loss];
        capture->reported_losses[loss] = losses[loss];
    }
    *out = closed;
}

int drain_epoch(struct capture *capture, struct epoch *out)
{
    const struct sampling *sampling = &capture->options.sampling;
    struct drain drain = {.capture = capture,
                          .epoch = out,
                          .counted = sampling->cpu != CPU_OFF || sampling->fault_period};
    uint64_t previous_cut = capture->last_cut_ns, losses[LOSS_COUNT];

    *out = (struct epoch){0};
    kernel_losses(&capture->kernel, losses);
    losses[LOSS_COUNTS] += capture->counts_dropped;
    bool rebases = losses[LOSS_COUNTS] > capture->counts_lost_before_rebase;
    if (rebases) {
        capture->counts_lost_before_rebase = losses[LOSS_COUNTS];
        capture->kernel.control->scanning = true;
        kernel_wait_for_writers(&capture->kernel);
    }

    pacing_before_cut(capture);
    kernel_visit_threads(&capture->kernel);
    capture->last_cut_ns = clock_now_ns();
    drain.number = __atomic_fetch_add(&capture->kernel.control->epoch, 1, __ATOMIC_SEQ_CST);
    drain.length_ns = capture->last_cut_ns - previous_cut;
    capture->drains++;
    capture->last_drained = drain.number;
    capture->sightings = 0;
    events_handle_all(capture);
    processes_check(capture);
    list_images(&drain);
    int result = take_counters(&drain);
    if (!result && rebases)
        result = blocks_rebase(capture, out);

    take_definitions(capture, out);
    out->sampling = *sampling;
    out->number = drain.number;
    out->start_ns = previous_cut - capture->start_ns;
    out->end_ns = capture->last_cut_ns - capture->start_ns;

    processes_sweep(capture);
    if (!result)
        result = blocks_remove_dead(capture);
    pacing_after_cut(capture);
    stacks_sweep(capture);
    array_each (process, &capture->processes)
        layout_forget_before(&(*process)->target.layout, previous_cut);
    mappings_forget_unclaimed(capture, capture->last_cut_ns);
    mappings_delete_stale(capture);
    modules_sweep(&capture->modules, drop_module, capture);
    return result;
}
