/* Takes on the processes that the user has named. */
#include "trace/capture/state.h"

#include "process/privileges.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Reorders `modules`. */
static int prepare(struct capture *capture, struct process *process, const char *what,
                   struct module_list *modules, struct error *error)
{
    int result = probes_need_plans(capture) ? probes_plan(capture, process, modules, error) : 0;

    if (!result)
        result = triggers_prepare(capture, process, modules, error);
    if (result)
        return result;
    if (!process->plans.list.count && capture->options.heap != HEAP_OFF) {
        error_set(error, -ENOENT, "cannot trace %s: found no allocator in it", what);
        return error_remedy(error, -ENOENT,
                            "if it is static and stripped, or has a pool of its own, name the "
                            "functions with --allocator; --heap off samples the CPU alone");
    }
    mappings_preload(capture, modules);
    return 0;
}

int capture_attach(struct capture *capture, pid_t pid, struct error *error)
{
    struct module_list modules = {0};
    struct process *process;
    char what[32];

    if (table_find(&capture->by_pid, (uint64_t)pid))
        return 0;

    int result = process_add(capture, pid, &process, error);
    if (result)
        return result;

    uint32_t id =
        __atomic_add_fetch(&capture->kernel.control->last_process_id, 1, __ATOMIC_SEQ_CST);
    process->state->id = id;
    snprintf(what, sizeof(what), "process %d", pid);
    mappings_keep_log(capture, process, true);
    result = process_code_read_maps(&process->target);
    if (result) {
        error_set(error, result, "cannot trace %s: %s", what, strerror(-result));
        return error_remedy(error, result, "%s",
                            result == -EACCES ? PROCESS_DENIED_REMEDY
                                              : "check that it is still running");
    }
    result = capture->guard ? memory_check_right(pid, process->target.thread, error) : 0;
    if (result)
        return result;
    process_code_search_order(&process->target, &modules);
    result = prepare(capture, process, what, &modules, error);
    array_free(&modules.list);
    if (!result)
        image_begin(capture, process, id, 1, NULL, false);
    return result;
}

int capture_expect(struct capture *capture, pid_t pid, char *const *paths, size_t count,
                   struct error *error)
{
    const char *what = count ? paths[0] : "the command";
    struct process *process;
    int result = process_add(capture, pid, &process, error);

    if (result)
        return result;
    for (size_t i = 0; i < count; i++) {
        struct loaded_module *module = modules_for_path(&capture->modules, paths[i]);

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
    maplog_watch(capture->maplog, pid,
                 capture->options.follow ? MAPLOG_NEW_CHILDREN : MAPLOG_NEW_THREADS,
                 &process->log_events);
    return prepare(capture, process, what, &process->expected, error);
}
