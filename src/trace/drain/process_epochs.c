#include "trace/drain/process_epochs.h"

#include "process/proc.h"
#include "trace/attach/heap_probes.h"
#include "trace/events/mapped_counts.h"
#include "trace/events/sampled_calls.h"
#include "trace/schedule/cpu_bursts.h"

#define GROWTH_MEMORY_NS (10.0 * NS_PER_S)

struct process_epoch *part_of(const struct epoch *epoch, const struct traced_program *program)
{
    size_t position = program ? program->part.position : 0;

    return position ? &epoch->processes.items[position - 1] : NULL;
}

/* What is known only for the rest of a drain is shared out among its epochs by their lengths. */
static uint64_t share_of(const struct epoch_batch *batch, const struct traced_program *program,
                         uint64_t rest)
{
    const struct epoch *epoch = batch->epoch;
    uint64_t left =
        batch->events->context->last_cut_ns - batch->events->context->start_ns - epoch->start_ns;

    if (epoch->number == batch->last || epoch->number == program->last_epoch || !left)
        return rest;
    return (uint64_t)((double)rest * (double)(epoch->end_ns - epoch->start_ns) / (double)left);
}

static void add_part(const struct epoch_batch *batch, struct traced_program *program)
{
    const struct traced_process *process = program->process;
    struct epoch *epoch = batch->epoch;
    struct program_part *own = &program->part;
    struct process_epoch *part = array_add(&epoch->processes);

    own->position = epoch->processes.count;
    part->process = program->id;
    part->mode = process->mode;
    part->paused = process->is_paused;
    part->rebased = heap_mode_has(part->mode, MODE_USES_WINDOWS) && own->mode != part->mode;
    own->mode = part->mode;
    part->peak_actual = (uint64_t)program->live_actual;
    part->watched_growth = growth_probes_are_in(process);
    own->has_ended = part->ended = program->last_epoch && program->last_epoch <= epoch->number;
    epoch->losses[LOSS_LATE] += program->late && !own->late_is_counted;
    own->late_is_counted |= program->late;

    part->cost_ns = share_of(batch, program, process->totals.cost_ns - program->drained.cost_ns);
    part->work_ns = share_of(batch, program, process->totals.work_ns - program->drained.work_ns);
    part->windows = process->totals.windows - program->drained.windows;
    program->drained.cost_ns += part->cost_ns;
    program->drained.work_ns += part->work_ns;
    program->drained.windows += part->windows;
    if (process->context->options.sampling.whole_machine)
        part->work_ns = epoch->end_ns - epoch->start_ns;
    /* The program that it became has the rest. */
    if (program->id != process->program)
        part->cost_ns = part->work_ns = part->windows = 0;

    uint64_t scan_cost_ns = share_of(batch, program, program->scan_cost_ns);
    part->cost_ns += scan_cost_ns;
    program->scan_cost_ns -= scan_cost_ns;
}

/* Follows the starts and stops among the marks. */
static void note_pauses(const struct process_table *processes, const struct epoch *epoch)
{
    array_each (mark, &epoch->marks) {
        struct traced_program *program = program_by_id(processes, mark->process);
        struct process_epoch *part = part_of(epoch, program);
        bool resumes = mark->kind == MARK_START || mark->kind == MARK_RESUME;

        if (!part || (!resumes && mark->kind != MARK_STOP && mark->kind != MARK_PAUSE))
            continue;
        program->process->is_paused = !resumes;
        /* Without a cut of its own, it came in the midst of the epoch. */
        part->paused &= !resumes || mark->time_ns >= epoch->end_ns;
    }
}

void parts_add(const struct epoch_batch *batch)
{
    struct table *programs = &batch->events->processes->programs;

    table_each (slot, programs) {
        struct traced_program *program = table_value(programs, slot);

        program->part.position = 0;
        if (program->first_epoch <= batch->epoch->number && !program->part.has_ended)
            add_part(batch, program);
    }
    note_pauses(batch->events->processes, batch->epoch);
}

/* Of a whole machine's processes, most are idle, and their memory stays as it is. */
static void read_memory(const struct epoch_batch *batch, struct traced_program *program,
                        struct process_epoch *part)
{
    const struct trace_context *context = batch->events->context;
    struct process_status status;

    if (part->counts.count)
        program->active_epoch = batch->epoch->number;
    /* Growth counts from the first reading, so that is the one from when it was found. */
    if (program->memory.rss && !program->part.memory_ns) {
        part->memory = program->memory;
        program->part.memory_ns = program->began_ns;
        program->active_epoch = batch->epoch->number + 1;
        return;
    }
    if (program->last_epoch ||
        (context->options.sampling.whole_machine && program->active_epoch < batch->epoch->number) ||
        proc_status(program->process->target.thread, &status))
        return;

    if (program->part.last_memory.rss)
        status.memory = program->part.last_memory;
    if (program->part.memory_ns) {
        double grown = (double)(status.memory.anonymous + status.memory.swapped) -
                       (double)(program->memory.anonymous + program->memory.swapped);

        program->growth_rate =
            (program->growth_rate * GROWTH_MEMORY_NS + grown * NS_PER_S) /
            (GROWTH_MEMORY_NS + (double)(context->last_cut_ns - program->part.memory_ns));
    }
    part->memory = program->memory = status.memory;
    program->part.memory_ns = context->last_cut_ns;
}

void parts_read_last_memory(const struct traced_process *process)
{
    struct traced_program *program = program_of(process);
    struct process_status status;

    if (program && process_probes_stay(process) && !proc_status(process->target.thread, &status))
        program->part.last_memory = status.memory;
}

static void start_afresh(struct traced_program *program, struct process_epoch *part)
{
    size_t kept = 0;

    array_each (count, &part->counts) {
        if (count->metric != METRIC_SURVIVOR)
            part->counts.items[kept++] = *count;
    }
    part->counts.count = kept;
    part->rebased = true;
    program->live_actual = 0;
    survivors_free(program->survivors);
    program->survivors = NULL;
}

void parts_complete(const struct epoch_batch *batch)
{
    struct event_reader *events = batch->events;
    uint32_t number = batch->epoch->number;

    table_each (slot, &events->processes->programs) {
        struct traced_program *program = table_value(&events->processes->programs, slot);
        struct process_epoch *part = part_of(batch->epoch, program);

        if (!part)
            continue;
        sampled_calls_drain(program, number, part);
        mapped_counts_drain(program, number, part);
        scope_calls_drain(events->scope_calls, number, part);
        bursts_scale(program->process, part, batch->first == batch->last);
        if (program->reset_epoch == number)
            start_afresh(program, part);
        /* The cuts of a burst share one reading, which is a moment late. */
        if (number == batch->first || number == batch->last)
            read_memory(batch, program, part);
        else if (!part->ended)
            part->memory = program->memory;
    }
}
