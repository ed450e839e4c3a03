#include "trace/capture/targets.h"

#include "process/memory.h"
#include "process/privileges.h"
#include "process/search_order.h"
#include "process/traceable.h"
#include "trace/attach/trigger_probes.h"
#include "trace/events/lifecycle.h"
#include "trace/processes/mappings.h"
#include "trace/processes/plans.h"
#include "trace/processes/programs.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Reorders `modules`. */
static int prepare(struct traced_process *process, const char *what, struct module_list *modules,
                   struct error *error)
{
    int result =
        plans_are_needed(&process->context->options) ? plans_add(process, modules, error) : 0;

    if (!result)
        result = trigger_probes_prepare(process, modules, error);
    if (result)
        return result;
    if (!process->plans.heap.list.count &&
        heap_mode_has(process->context->options.heap, MODE_TRACES_HEAP)) {
        error_set(error, -ENOENT, "cannot trace %s: found no allocator in it", what);
        return error_remedy(error, -ENOENT,
                            "if it is static and stripped, or has a pool of its own, name the "
                            "functions with --allocator; --heap off samples the CPU alone");
    }
    mappings_preload(process->table, modules);
    return 0;
}

int targets_attach(struct process_table *processes, pid_t pid, struct error *error)
{
    struct module_list modules = {0};
    struct traced_process *process;
    char what[32];

    if (table_find(&processes->by_pid, (uint64_t)pid))
        return 0;

    int result = lifecycle_add(processes, pid, &process, error);
    if (result)
        return result;

    uint32_t id = __atomic_add_fetch(&processes->context->kernel.control->last_process_id, 1,
                                     __ATOMIC_SEQ_CST);
    process->state->id = id;
    snprintf(what, sizeof(what), "process %d", pid);
    mappings_keep_log(process, true);
    result = process_code_read_maps(&process->target);
    if (result) {
        error_set(error, result, "cannot trace %s: %s", what, strerror(-result));
        return error_remedy(error, result, "%s",
                            result == -EACCES ? PROCESS_DENIED_REMEDY
                                              : "check that it is still running");
    }
    result = processes->context->guard ? memory_check_right(pid, process->target.thread, error) : 0;
    if (result)
        return result;
    process_code_search_order(&process->target, &modules);
    result = prepare(process, what, &modules, error);
    array_free(&modules.list);
    if (!result)
        program_begin(process, id, 1, NULL, false);
    return result;
}

int targets_expect(struct process_table *processes, pid_t pid, char *const *paths, size_t count,
                   struct error *error)
{
    const char *what = count ? paths[0] : "the command";
    struct traced_process *process;
    int result = lifecycle_add(processes, pid, &process, error);

    if (result)
        return result;
    for (size_t i = 0; i < count; i++) {
        struct loaded_module *module = modules_for_path(&processes->modules, paths[i]);

        if (module && module->object) {
            *array_add(&process->expected.list) = module;
            continue;
        }
        module_release(module);
        if (module && i == 0 && module->open_error == -ENOTSUP) {
            error_set(error, -ENOTSUP, "cannot trace %s: it is a 32-bit or foreign program", what);
            return error_remedy(error, -ENOTSUP, FOREIGN_REMEDY);
        }
    }
    mappings_log_command(process);
    return prepare(process, what, &process->expected, error);
}
