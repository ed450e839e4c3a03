#include "trace/drain/allocator_checks.h"

#include "allocator/detect/unknown_functions.h"
#include "trace/processes/programs.h"

#include <stdlib.h>
#include <string.h>

/* One allocator in one file, whichever processes map it. */
struct allocator_file {
    struct unknown_functions unused; /* those found in use are told once, and dropped */
    struct table users;              /* the ids of the modules whose imports have been read */
};

static struct allocator_file *file_of(struct table *files, const struct probe_plan *plan)
{
    const char *texts[] = {plan->allocator, object_name(plan->object),
                           object_build_id(plan->object)};
    uint64_t key = object_size(plan->object);

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        key = hash_bytes(texts[i], strlen(texts[i]), key);

    struct allocator_file *file = table_find(files, key);
    if (!file) {
        file = table_put(files, key);
        *file = (struct allocator_file){unknown_functions_find(plan->object, plan->allocator),
                                        TABLE_OF(bool)};
    }
    return file;
}

static void check_functions(struct table *files, const struct traced_process *process,
                            const struct probe_plan *plan)
{
    struct allocator_file *file = file_of(files, plan);
    size_t kept = 0;

    if (!file->unused.list.count)
        return;
    array_each (mapping, &process->target.layout.current) {
        const struct loaded_module *module = mapping->module;

        if (module && module->object && !table_find(&file->users, module->id)) {
            table_put(&file->users, module->id);
            unknown_functions_mark_imports(&file->unused, module->object);
        }
    }
    array_each (function, &file->unused.list) {
        if (!function->in_use) {
            file->unused.list.items[kept++] = *function;
            continue;
        }
        log_line("process %d uses %s's %s, which memtrace does not know: blocks may go unseen or "
                 "show as leaks",
                 process->target.pid, plan->allocator, function->name);
        process->context->open.losses[LOSS_UNKNOWN_FUNCTIONS]++;
        free(function->name);
    }
    file->unused.list.count = kept;
}

void allocator_checks_run(struct process_table *processes, struct table *files)
{
    if (!files->value_size)
        *files = TABLE_OF(struct allocator_file);
    array_each (process, &processes->list) {
        if (!heap_mode_has((*process)->mode, MODE_TRACES_HEAP))
            continue;
        array_each (plan, &(*process)->plans.heap.list)
            check_functions(files, *process, plan);
    }
    /* A guess in a later program of the process hides whether this one had any. */
    table_each (slot, &processes->programs) {
        struct traced_program *program = table_value(&processes->programs, slot);
        uint32_t guessed_in =
            processes->context->kernel.control->guessed_size_in[program->process->slot];

        if (!program->has_guessed_size && guessed_in >= program->id) {
            program->has_guessed_size = true;
            program_define(program);
        }
    }
}

void allocator_checks_free(struct table *files)
{
    table_each (slot, files) {
        struct allocator_file *file = table_value(files, slot);

        unknown_functions_free(&file->unused);
        table_free(&file->users);
    }
    table_free(files);
}
