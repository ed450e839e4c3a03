#include "trace/processes/programs.h"

#include "process/proc.h"
#include "runtime/perf_map.h"
#include "trace/processes/plans.h"

#include <stdlib.h>

static bool sizes_are_exact(const struct traced_process *process)
{
    array_each (plan, &process->plans.heap.list) {
        array_each (site, &plan->sites) {
            if (site->cookie.size != NO_ARGUMENT && site->cookie.role != ROLE_RETURN &&
                site->cookie.role != ROLE_FREE && site->cookie.size_rule == SIZE_REQUESTED)
                return false;
        }
    }
    return true;
}

struct process_definition *program_define(const struct traced_program *program)
{
    struct process_definition *definition =
        array_add(&program->process->context->open.new_processes);

    *definition = (struct process_definition){
        .id = program->id,
        .parent = program->parent,
        .pid = program->process->target.pid,
        .name = text_copy(program->name.name),
        .alias_of = text_copy(program->name.alias_of),
        .command_line = text_copy(program->command_line),
        .cgroup = text_copy(program->cgroup),
        .allocator = program->has_no_allocator ? text_copy("") : plans_describe(program->process),
        .missing_frames = text_copy(program->runtimes.missing_frames ?: ""),
        .actual_is_exact = sizes_are_exact(program->process) && !program->has_guessed_size,
        .from_start = program->from_start,
    };
    return definition;
}

void program_describe(const struct traced_process *process)
{
    struct traced_program *program = program_of(process);

    free(program->command_line);
    free(program->cgroup);
    program->command_line = proc_text(process->target.thread, "cmdline");
    program->cgroup = proc_cgroup(process->target.thread);
    program_define(program)->perf_map = perf_map_of(process->target.thread);
}

void program_begin(struct traced_process *process, uint32_t id, uint32_t epoch,
                   struct program_name name, bool from_start)
{
    *(struct traced_program *)table_put(&process->table->programs, id) = (struct traced_program){
        .id = id,
        .parent = process->program,
        .name = name,
        .from_start = from_start,
        .process = process,
        .first_epoch = epoch,
        .began_ns = clock_now_ns(),
        .drained = process->totals,
        .stacks = {TABLE_OF(uint32_t), TABLE_OF(uint32_t), TABLE_OF(uint64_t)},
    };
    process->program = id;
    program_describe(process);
}

void program_free(struct traced_program *program)
{
    if (program->watch) {
        array_free(&program->watch->unscanned.list);
        table_free(&program->watch->lives);
        free(program->watch);
    }
    program_name_free(&program->name);
    free(program->command_line);
    free(program->cgroup);
    table_free(&program->stacks.heap);
    table_free(&program->stacks.samples);
    table_free(&program->stacks.threads);
}
