#include "trace/drain/drain.h"

#include "trace/attach/links.h"
#include "trace/drain/allocator_checks.h"
#include "trace/drain/counters.h"
#include "trace/events/blocks.h"
#include "trace/events/lifecycle.h"
#include "trace/kernel/maps.h"
#include "trace/kernel/samplers.h"
#include "trace/processes/mappings.h"

void drain_free(struct drain *drain)
{
    allocator_checks_free(&drain->allocator_files);
    untraced_children_free(&drain->children);
}

/* Moves the definitions and losses that have come in into the closed epoch. */
static void take_definitions(struct drain *drain, struct epoch *out)
{
    struct trace_context *context = drain->events->context;
    struct epoch closed = context->open;
    uint64_t losses[LOSS_COUNT];

    context->open = (struct epoch){0};
    closed.sampling = context->options.sampling;
    closed.number = out->number;
    closed.start_ns = out->start_ns;
    closed.end_ns = out->end_ns;
    closed.processes = out->processes;
    closed.marks = out->marks;
    kernel_losses(&context->kernel, losses);
    for (size_t loss = 0; loss < LOSS_COUNT; loss++) {
        closed.losses[loss] += out->losses[loss] + losses[loss] - drain->reported_losses[loss];
        drain->reported_losses[loss] = losses[loss];
    }
    *out = closed;
}

static int collect(struct drain *drain, struct epoch_batch *batch, uint64_t start_ns, bool rebases,
                   struct epochs *out)
{
    struct event_reader *events = drain->events;
    size_t next_mark = 0;
    int result = 0;

    marks_sort(events->marks);
    for (uint32_t number = batch->first; !result && number <= batch->last; number++) {
        struct epoch *epoch = batch->epoch = array_add(&out->list);

        epoch->number = number;
        epoch->start_ns = start_ns;
        epoch->end_ns = events->context->last_cut_ns - events->context->start_ns;
        marks_drain(events->marks, &next_mark, epoch);
        start_ns = epoch->end_ns;
        parts_add(batch);
        result = counters_drain(batch);
        parts_complete(batch);
        if (!result && rebases && number == batch->last)
            result = blocks_rebase(events, epoch);
        take_definitions(drain, epoch);
    }
    counters_finish(batch);
    marks_forget(events->marks, next_mark);
    drain->collected_ns = clock_now_ns();
    return result;
}

/* A lost count makes the running sum wrong, so the live heap is then read from the block table. */
static bool begin_rebase(struct drain *drain)
{
    struct kernel *kernel = &drain->events->context->kernel;
    uint64_t losses[LOSS_COUNT];

    kernel_losses(kernel, losses);
    losses[LOSS_COUNTS] += drain->events->dropped_counts;
    if (losses[LOSS_COUNTS] <= drain->counts_lost_before_rebase)
        return false;
    drain->counts_lost_before_rebase = losses[LOSS_COUNTS];
    kernel->control->scanning = true;
    kernel_wait_for_writers(kernel);
    return true;
}

int drain_epochs(struct drain *drain, uint32_t snapshots, struct epochs *out)
{
    struct event_reader *events = drain->events;
    struct process_table *processes = events->processes;
    struct trace_context *context = events->context;
    struct epoch_batch batch = {.events = events, .first = context->last_drained + 1};
    uint64_t previous_cut = context->last_cut_ns;
    bool rebases = begin_rebase(drain);

    uint64_t cpu_ns = clock_thread_ns();
    links_check_all(processes);
    scheduler_note_shared_work(drain->scheduler, cpu_ns);
    scheduler_before_cut(drain->scheduler);
    cpu_ns = clock_thread_ns();
    links_count_missing(processes);
    kernel_visit_threads(&context->kernel);
    context->last_cut_ns = clock_now_ns();
    batch.last = __atomic_fetch_add(&context->kernel.control->epoch, 1, __ATOMIC_SEQ_CST);
    context->drains++;
    context->last_drained = batch.last;
    events_after_cut(events);
    allocator_checks_run(processes, &drain->allocator_files);
    while (snapshots--)
        marks_add_plain(events->marks, (struct mark){.kind = MARK_ASKED}, context->last_cut_ns,
                        batch.last);

    int result = collect(drain, &batch, previous_cut - context->start_ns, rebases, out);
    untraced_children_read(&drain->children, context, batch.epoch);
    lifecycle_forget_ended(processes);
    /* Dead blocks stay until they take up a noticeable part of the table. */
    if (!result && processes->list.count &&
        processes->dead_blocks > context->options.max_blocks / 64)
        result = blocks_remove(events, 0);
    context->wants_cut = false;
    scheduler_note_shared_work(drain->scheduler, cpu_ns);
    scheduler_after_cut(drain->scheduler);
    stacks_forget_idle(events->stacks);
    mappings_forget_old(processes, previous_cut);
    return result;
}
