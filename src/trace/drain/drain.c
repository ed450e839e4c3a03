#include "trace/drain/drain.h"

#include "trace/attach/links.h"
#include "trace/drain/allocator_checks.h"
#include "trace/drain/blocks.h"
#include "trace/drain/counters.h"
#include "trace/events/lifecycle.h"
#include "trace/kernel/maps.h"
#include "trace/kernel/samplers.h"
#include "trace/processes/mappings.h"
#include "trace/schedule/auto_mode.h"

#include <stdlib.h>

struct drain {
    struct event_reader *events;
    struct scheduler *scheduler;
    struct table allocator_files; /* for the allocator checks */
    uint64_t reported_losses[LOSS_COUNT];
    uint64_t counts_lost_before_rebase;
    int64_t dead_blocks; /* of forgotten programs, still in the block table */
    uint64_t collected_ns;
};

struct drain *drain_new(struct event_reader *events, struct scheduler *scheduler)
{
    return memory_copy(&(struct drain){.events = events, .scheduler = scheduler},
                       sizeof(struct drain));
}

void drain_free(struct drain *drain)
{
    allocator_checks_free(&drain->allocator_files);
    free(drain);
}

uint64_t drain_collected_ns(const struct drain *drain)
{
    return drain->collected_ns;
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

static void free_program(struct traced_program *program)
{
    free(program->part);
    lifecycle_free_program(program);
}

static void free_process(struct traced_process *process)
{
    scheduler_free_process(process);
    lifecycle_free_process(process);
}

static bool keep_program(uint64_t id, void *value, void *context)
{
    struct drain *drain = context;
    struct traced_program *program = value;

    (void)id;
    if (!program->last_epoch || program->last_epoch > drain->events->context->last_drained)
        return true;
    drain->dead_blocks += program->live_blocks;
    free_program(program);
    return false;
}

/* Forgets the programs whose last epoch is drained, and the processes that have none left. */
static void forget_ended(struct drain *drain)
{
    struct process_table *processes = drain->events->processes;
    size_t kept = 0;

    array_each (process, &processes->to_update) {
        if (!(*process)->exited)
            processes->to_update.items[kept++] = *process;
    }
    processes->to_update.count = kept;
    kept = 0;
    table_filter(&processes->programs, keep_program, drain);
    array_each (process, &processes->list) {
        if ((*process)->exited && !program_of(*process))
            free_process(*process);
        else
            processes->list.items[kept++] = *process;
    }
    processes->list.count = kept;
}

void drain_forget_all(struct drain *drain)
{
    struct process_table *processes = drain->events->processes;

    array_each (process, &processes->list)
        free_process(*process);
    array_free(&processes->list);
    table_each (slot, &processes->programs)
        free_program(table_value(&processes->programs, slot));
    table_free(&processes->programs);
}

static int remove_blocks(struct drain *drain, uint32_t program)
{
    drain->dead_blocks = 0;
    return blocks_remove(drain->events, program);
}

static void switch_modes(struct drain *drain)
{
    struct process_table *processes = drain->events->processes;

    for (size_t i = 0; i < processes->list.count; i++) {
        struct traced_process *process = processes->list.items[i];

        if (!auto_mode_begin_switch(process))
            continue;
        if (!process_probes_stay(process))
            remove_blocks(drain, process->program);
        scheduler_finish_switch(drain->scheduler, process);
    }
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

    links_check_all(processes);
    scheduler_before_cut(drain->scheduler);
    links_count_missing(processes);
    kernel_visit_threads(&context->kernel);
    context->last_cut_ns = clock_now_ns();
    batch.last = __atomic_fetch_add(&context->kernel.control->epoch, 1, __ATOMIC_SEQ_CST);
    context->drains++;
    context->last_drained = batch.last;
    events->sampled_calls = 0;
    events_handle_all(events);
    events_check_processes(events);
    allocator_checks_run(processes, &drain->allocator_files);
    while (snapshots--)
        marks_add_plain(events->marks, (struct mark){.kind = MARK_ASKED}, context->last_cut_ns,
                        batch.last);

    int result = collect(drain, &batch, previous_cut - context->start_ns, rebases, out);
    forget_ended(drain);
    /* Dead blocks stay until they take up a noticeable part of the table. */
    if (!result && processes->list.count && drain->dead_blocks > context->options.max_blocks / 64)
        result = remove_blocks(drain, 0);
    context->wants_cut = false;
    switch_modes(drain);
    stacks_forget_idle(events->stacks);
    mappings_forget_old(processes, previous_cut);
    return result;
}
