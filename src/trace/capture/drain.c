/* Closes an epoch, and collects it with those that the probes have closed before it. */
#include "trace/capture/state.h"
#include "trace/kernel/maps.h"
#include "trace/kernel/samplers.h"

#include <string.h>

/* What is known only for the rest of a drain is shared out among its epochs by their lengths. */
static uint64_t share_of(const struct drain *drain, const struct image *image, uint64_t rest)
{
    const struct epoch *epoch = drain->epoch;
    uint64_t left = drain->capture->last_cut_ns - drain->capture->start_ns - epoch->start_ns;

    if (epoch->number == drain->last || epoch->number == image->last_epoch || !left)
        return rest;
    return (uint64_t)((double)rest * (double)(epoch->end_ns - epoch->start_ns) / (double)left);
}

static void list_images(struct drain *drain)
{
    struct table *images = &drain->capture->images;

    table_each (slot, images) {
        struct image *image = table_value(images, slot);

        image->position = 0;
        image->totals = (struct epoch_totals){.peak = (uint64_t)image->live_actual};
        if (image->first_epoch > drain->epoch->number || image->has_ended)
            continue;

        struct process_epoch *part = array_add(&drain->epoch->processes);
        image->position = drain->epoch->processes.count;
        part->process = image->id;
        const struct pace *pace = &image->process->pace;
        part->mode = pace->mode;
        part->paused = image->process->is_paused;
        part->rebased = part->mode == HEAP_WINDOWED && image->drained_mode != HEAP_WINDOWED;
        part->cost_ns = share_of(drain, image, pace->cost_ns - image->drained_cost_ns);
        part->work_ns = share_of(drain, image, pace->work_ns - image->drained_work_ns);
        image->drained_cost_ns += part->cost_ns;
        image->drained_work_ns += part->work_ns;
        part->windows = pace->windows - image->drained_windows;
        if (drain->capture->options.sampling.whole_machine)
            part->work_ns = drain->epoch->end_ns - drain->epoch->start_ns;
        part->watched_growth = probes_see_growth(image->process);
        /* The program that it became has the rest. */
        if (image->id != image->process->image)
            part->cost_ns = part->work_ns = part->windows = 0;
        drain->epoch->losses[LOSS_LATE] += image->late && !image->late_is_counted;
        image->late_is_counted |= image->late;
        image->drained_mode = part->mode;

        image->drained_windows = pace->windows;
        image->has_ended = part->ended =
            image->last_epoch && image->last_epoch <= drain->epoch->number;
    }
}

#define GROWTH_MEMORY_NS (10.0 * NS_PER_S)

/* Of a whole machine's processes, most are idle, and their memory stays as it is. */
static void read_memory(const struct drain *drain, struct image *image, struct process_epoch *part)
{
    const struct capture *capture = drain->capture;
    struct process_status status;

    if (part->counts.count)
        image->active_epoch = drain->epoch->number;
    /* Growth counts from the first reading, so that is the one from when it was found. */
    if (image->memory.rss && !image->memory_ns) {
        part->memory = image->memory;
        image->memory_ns = image->began_ns;
        image->active_epoch = drain->epoch->number + 1;
        return;
    }
    if (image->last_epoch ||
        (capture->options.sampling.whole_machine && image->active_epoch < drain->epoch->number) ||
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

static void start_afresh(struct image *image, struct process_epoch *part)
{
    size_t kept = 0;

    array_each (count, &part->counts) {
        if (count->metric != METRIC_SURVIVOR)
            part->counts.items[kept++] = *count;
    }
    part->counts.count = kept;
    part->rebased = true;
    image->live_actual = 0;
    survivors_free(image->survivors);
    image->survivors = NULL;
}

static void complete_parts(const struct drain *drain)
{
    struct capture *capture = drain->capture;
    uint32_t number = drain->epoch->number;

    table_each (slot, &capture->images) {
        struct image *image = table_value(&capture->images, slot);
        struct process_epoch *part = epoch_part(drain->epoch, image);

        if (!part)
            continue;
        part->peak_actual = image->totals.peak;
        part->largest_request = image->totals.largest_request;
        part->older_frees = image->totals.older_frees;
        part->failed_allocations = image->totals.failed_allocations;
        part->events = image->totals.events;
        sightings_drain(capture, image, number, part);
        mapped_drain(image, number, part);
        scope_calls_drain(capture, number, part);
        bursts_scale(image->process, part, drain->first == drain->last);
        if (image->reset_epoch == number)
            start_afresh(image, part);
        /* The cuts of a burst share one reading, which is a moment late. */
        if (number == drain->first || number == drain->last)
            read_memory(drain, image, part);
        else if (!part->ended)
            part->memory = image->memory;
    }
}

static void drop_module(struct loaded_module *module, void *context)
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
    closed.sampling = capture->options.sampling;
    closed.number = out->number;
    closed.start_ns = out->start_ns;
    closed.end_ns = out->end_ns;
    closed.processes = out->processes;
    closed.marks = out->marks;
    kernel_losses(&capture->kernel, losses);
    for (size_t loss = 0; loss < LOSS_COUNT; loss++) {
        closed.losses[loss] += out->losses[loss] + losses[loss] - capture->reported_losses[loss];
        capture->reported_losses[loss] = losses[loss];
    }
    *out = closed;
}

static int collect(struct drain *drain, uint64_t start_ns, bool rebases, struct epochs *out)
{
    struct capture *capture = drain->capture;
    size_t next_mark = 0;
    int result = 0;

    marks_sort(capture);
    for (uint32_t number = drain->first; !result && number <= drain->last; number++) {
        struct epoch *epoch = drain->epoch = array_add(&out->list);

        epoch->number = number;
        epoch->start_ns = start_ns;
        epoch->end_ns = capture->last_cut_ns - capture->start_ns;
        marks_drain(capture, &next_mark, epoch);
        start_ns = epoch->end_ns;
        list_images(drain);
        marks_note_pauses(capture, epoch);
        result = counters_drain(drain);
        complete_parts(drain);
        if (!result && rebases && number == drain->last)
            result = blocks_rebase(capture, epoch);
        take_definitions(capture, epoch);
    }
    counters_finish(drain);
    marks_forget(capture, next_mark);
    return result;
}

int drain_epochs(struct capture *capture, struct epochs *out)
{
    struct drain drain = {.capture = capture, .first = capture->last_drained + 1};
    uint64_t previous_cut = capture->last_cut_ns, losses[LOSS_COUNT];
    uint32_t asked = __atomic_exchange_n(&capture->snapshots_asked, 0, __ATOMIC_SEQ_CST);

    kernel_losses(&capture->kernel, losses);
    losses[LOSS_COUNTS] += capture->counts_dropped;
    bool rebases = losses[LOSS_COUNTS] > capture->counts_lost_before_rebase;
    if (rebases) {
        capture->counts_lost_before_rebase = losses[LOSS_COUNTS];
        capture->kernel.control->scanning = true;
        kernel_wait_for_writers(&capture->kernel);
    }

    links_check_all(capture);
    pacing_before_cut(capture);
    links_count_missing(capture);
    kernel_visit_threads(&capture->kernel);
    capture->last_cut_ns = clock_now_ns();
    drain.last = __atomic_fetch_add(&capture->kernel.control->epoch, 1, __ATOMIC_SEQ_CST);
    capture->drains++;
    capture->last_drained = drain.last;
    capture->sightings = 0;
    events_handle_all(capture);
    processes_check(capture);
    blind_spots_check(capture);
    marks_add_asked(capture, drain.last, asked);

    int result = collect(&drain, previous_cut - capture->start_ns, rebases, out);
    capture->drained_ns = clock_now_ns();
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
