#include "trace/capture/targets.h"

#include "process/memory.h"
#include "process/privileges.h"
#include "process/process_tree.h"
#include "process/program_cpu.h"
#include "process/search_order.h"
#include "trace/attach/trigger_probes.h"
#include "trace/events/lifecycle.h"
#include "trace/processes/mappings.h"
#include "trace/processes/plans.h"
#include "trace/processes/programs.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define MOST_LISTINGS 8
/* For each probe that comes or goes, the kernel visits every process that maps the file. */
#define MANY_PROCESSES 200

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

static uint32_t give_id(struct traced_process *process)
{
    struct control *control = process->context->kernel.control;
    uint32_t id = __atomic_add_fetch(&control->last_process_id, 1, __ATOMIC_SEQ_CST);

    __atomic_store_n(&process->state->id, id, __ATOMIC_RELEASE);
    return id;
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

    uint32_t id = give_id(process);
    process->is_named = true;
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

    struct program_name name = program_name_read(pid, process->target.thread);
    process_code_search_order(&process->target, &modules);
    array_each (module, &modules.list) {
        if (!strcmp((*module)->path, name.alias_of))
            object_set_alias((*module)->object, name.name);
    }
    result = prepare(process, what, &modules, error);
    array_free(&modules.list);
    if (result)
        program_name_free(&name);
    else
        program_begin(process, id, 1, name, false);
    return result;
}

/* Named functions and triggers are looked up in the named processes alone, and a child has them as
 * if it had been forked during the trace. Most children map the same files, and share their plans.
 */
static void prepare_child(struct traced_process *child, const struct traced_process *root)
{
    const struct capture_options *options = &child->context->options;

    if (options->allocator.list.count)
        plans_inherit(child, root);
    else if (plans_are_needed(options))
        plans_add_shared(child);
    child->state->paused = child->is_paused = root->is_paused;
    child->awaits_start = root->awaits_start;
    trigger_probes_inherit(child, root);
}

/* Once BPF knows of the child, events can name its slot. So it stays whatever goes wrong, and one
 * that has exited ends as any other does. */
static void adopt(struct process_table *processes, const struct tree_member *found)
{
    struct trace_context *context = processes->context;
    struct traced_process *root =
        *(struct traced_process **)table_find(&processes->by_pid, (uint64_t)found->root);
    struct traced_process *child;
    struct error error;
    int result = lifecycle_add(processes, found->pid, &child, &error);

    if (result == -ENOSPC)
        context->open.losses[LOSS_PROCESSES]++;
    if (result == -ENOTSUP) {
        context->open.losses[LOSS_UNPROBED]++;
        log_line("%s", error.cause);
    }
    if (result)
        return;

    uint32_t id = give_id(child);
    mappings_keep_log(child, true);
    result = process_code_read_maps(&child->target);
    if (!result && context->guard)
        result = memory_check_right(found->pid, child->target.thread, &error);
    if (!result)
        prepare_child(child, root);
    program_begin(child, id, 1, program_name_read(found->pid, child->target.thread), false);
    if (child->plans.heap.list.count || !heap_mode_has(context->options.heap, MODE_TRACES_HEAP) ||
        result == -ESRCH || result == -ENOENT)
        return;
    context->open.losses[LOSS_UNPROBED]++;
    log_line("the heap of process %d (%s) is not traced: %s", found->pid,
             program_of(child)->name.name,
             result ? strerror(-result) : "it has no known allocator");
}

/* A child can fork between a listing and its adoption. From then on, BPF sees its forks. */
void targets_adopt_children(struct process_table *processes)
{
    struct tree_members found = {0};
    struct process_tree tree;
    size_t known = 0;

    process_tree_init(&tree);
    array_each (process, &processes->list)
        process_tree_add_root(&tree, (*process)->target.pid);
    for (int listing = 0; listing < MOST_LISTINGS && known != processes->list.count; listing++) {
        known = processes->list.count;
        found.list.count = 0;
        process_tree_find_new(&tree, &found);
        array_each (child, &found.list)
            adopt(processes, child);
    }
    if (processes->list.count >= MANY_PROCESSES && processes->context->guard)
        log_line("probes for %zu processes are slow to put in and to take out; without --follow, a "
                 "trace names the child that grows",
                 processes->list.count);
    array_free(&found.list);
    process_tree_free(&tree);
}

int targets_expect(struct process_table *processes, pid_t pid, char *const *paths, size_t count,
                   struct error *error)
{
    const char *what = count ? paths[0] : "the command";
    struct traced_process *process;
    int result = count ? program_check_cpu(what, "trace", what, error) : 0;

    result = result ?: lifecycle_add(processes, pid, &process, error);
    if (result)
        return result;
    process->is_named = true;
    for (size_t i = 0; i < count; i++) {
        struct loaded_module *module = modules_for_path(&processes->modules, paths[i]);

        if (module && module->object) {
            if (i == 0 && program_name_is_alias(basename(paths[0]), module->path))
                object_set_alias(module->object, basename(paths[0]));
            *array_add(&process->expected.list) = module;
            continue;
        }
        module_release(module);
    }
    mappings_log_command(process);
    return prepare(process, what, &process->expected, error);
}
