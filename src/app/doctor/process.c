/* What tracing one process would find. It is only read, as an attach reads it. */
#include "app/doctor/checks.h"

#include "binary/unwind/cfi.h"
#include "process/memory.h"
#include "process/privileges.h"
#include "process/proc.h"
#include "process/search_order.h"
#include "process/traceable.h"
#include "runtime/perf_map.h"
#include "trace/trigger/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool check_identity(struct checkup *checkup, pid_t pid, struct process_status *status)
{
    struct error error;

    proc_status(pid, status);
    if (!proc_check_traceable(pid, &error))
        return true;
    checkup_fail(checkup, "process", &error);
    return false;
}

static bool shares_namespace(pid_t thread, const char *kind)
{
    char *ours = text_format("/proc/self/ns/%s", kind);
    char *theirs = text_format("/proc/%d/ns/%s", thread, kind);
    struct stat a, b;
    bool shares = stat(ours, &a) || stat(theirs, &b) || a.st_ino == b.st_ino;

    free(ours);
    free(theirs);
    return shares;
}

static void check_namespaces(struct checkup *checkup, pid_t thread, pid_t inner_pid)
{
    static const char *const kinds[] = {"mnt", "pid", "user"};
    char own[32] = "";

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!shares_namespace(thread, kinds[i]))
            snprintf(own + strlen(own), sizeof(own) - strlen(own), " %s", kinds[i]);
    if (own[0])
        checkup_say(checkup, VERDICT_OK, "namespaces", "its own:%s; it knows itself as pid %d", own,
                    inner_pid);
    else
        checkup_say(checkup, VERDICT_OK, "namespaces", "the same as memtrace's");
}

static void tell_plans(struct checkup *checkup, const struct probe_plans *plans)
{
    array_each (plan, &plans->list)
        checkup_say(checkup, VERDICT_OK, "allocator", "%s in %s, %zu probes", plan->allocator,
                    object_name(plan->object), plan->sites.count);
    array_each (gap, &plans->gaps)
        checkup_say(checkup, VERDICT_NOTE, "probe gap", "calls of %s's %s may be missed: %s",
                    gap->allocator, gap->function, gap->reason);
    if (plans->gaps.count)
        checkup_advise(checkup, "if the program uses these, try another build of the allocator");
    if (!plans->list.count) {
        checkup_say(checkup, VERDICT_FAIL, "allocator", "none found");
        checkup_advise(checkup, "keep the symbols of a static malloc, or name it with --allocator");
    }
}

static void check_mallctl(struct checkup *checkup, struct object *const *objects, size_t count,
                          bool no_moves)
{
    struct triggers none = {0};
    struct trigger_search search = {.triggers = &none,
                                    .mallctl = true,
                                    .no_moves = no_moves,
                                    .debug_search = checkup->options->debug_search};
    struct trigger_plans plans = {0};
    struct error error;

    if (trigger_plan_process(objects, count, &search, &plans, &error))
        checkup_fail(checkup, "mallctl", &error);
    array_each (plan, &plans.list)
        checkup_say(checkup, VERDICT_OK, "mallctl", "in %s: prof.dump takes a snapshot",
                    object_name(plan->object));
    trigger_plans_free(&plans);
}

static void check_allocators(struct checkup *checkup, const struct process_code *target)
{
    const bool *has = checkup->features.has;
    struct probe_options options = {
        .named = checkup->options->allocator,
        .no_moves = checkup->knows_features && !has[FEATURE_MOVED_PROBES],
    };
    ARRAY(struct object *) objects = {0};
    struct module_list modules = {0};
    struct probe_plans plans = {0};
    struct error error;

    process_code_search_order(target, &modules);
    array_each (module, &modules.list)
        *array_add(&objects) = (*module)->object;
    if (probe_plan_process(objects.items, objects.count, &options, &plans, &error))
        checkup_fail(checkup, "allocator", &error);
    else
        tell_plans(checkup, &plans);
    check_mallctl(checkup, objects.items, objects.count, options.no_moves);
    probe_plans_free(&plans);
    array_free(&objects);
    array_free(&modules.list);
}

static void check_file(struct checkup *checkup, struct symbolizer *symbolizer,
                       const struct loaded_module *module)
{
    static const char *const details[] = {[DETAIL_EXPORTS] = "exported names only",
                                          [DETAIL_FUNCTIONS] = "function names, no lines",
                                          [DETAIL_LINES] = "names and lines"};

    if (!module->object) {
        checkup_say(checkup, VERDICT_NOTE, "file", "%s: cannot be read: %s", module->path,
                    strerror(-module->open_error));
        checkup_advise(checkup, "its frames get no names, and need frame pointers");
        return;
    }

    struct cfi *cfi = cfi_open(module->object);
    enum symbol_detail detail = symbolizer_detail(symbolizer, module->object);
    const char *id = object_build_id(module->object);
    /* The vDSO exports all that it has. */
    bool unwinds = cfi_has_data(cfi), is_named = detail != DETAIL_EXPORTS || module->path[0] == '[';

    cfi_close(cfi);
    checkup_say(checkup, unwinds && is_named ? VERDICT_OK : VERDICT_NOTE, "file", "%s: %s, %s",
                module->path, unwinds ? "unwind data" : "no unwind data", details[detail]);
    if (!unwinds)
        checkup_advise(checkup, "its stacks need frame pointers, or -fasynchronous-unwind-tables");
    if (!is_named && !id[0]) {
        checkup_advise(checkup,
                       "keep its symbols, or link it with --build-id and keep a debug file");
    } else if (!is_named) {
        char *remedy = text_format("use --debug-dir or --debuginfod, for build id %s", id);

        checkup_advise(checkup, remedy);
        free(remedy);
    }
}

static void check_jit(struct checkup *checkup, pid_t thread)
{
    struct perf_map *map = perf_map_of(thread);
    const char *refusal = map ? perf_map_update(map) : NULL;

    if (refusal) {
        checkup_say(checkup, VERDICT_NOTE, "JIT code", "%s is not used: %s", perf_map_path(map),
                    refusal);
        checkup_advise(checkup, "remove it, and have the process write its own");
    } else if (map && perf_map_count(map)) {
        checkup_say(checkup, VERDICT_OK, "JIT code", "%zu names in %s", perf_map_count(map),
                    perf_map_path(map));
    } else {
        checkup_say(checkup, VERDICT_NOTE, "JIT code", "code outside any file, and no perf map");
        checkup_advise(checkup, "have the runtime write one, as `node --perf-basic-prof` does");
    }
    perf_map_release(map);
}

static void check_code(struct checkup *checkup, const struct process_code *target)
{
    struct symbolizer *symbolizer = symbolizer_new();
    struct table seen = TABLE_OF(bool);
    bool has_jit = false;

    symbolizer_search(symbolizer, checkup->options->debug_search);
    array_each (mapping, &target->layout.current) {
        has_jit |= !mapping->module;
        if (!mapping->module || table_find(&seen, mapping->module->id))
            continue;
        table_put(&seen, mapping->module->id);
        check_file(checkup, symbolizer, mapping->module);
    }
    if (has_jit)
        check_jit(checkup, target->thread);
    table_free(&seen);
    symbolizer_free(symbolizer);
}

void checkup_process(struct checkup *checkup, pid_t pid)
{
    char *name = proc_text(pid, "comm");
    struct process_status status;
    struct modules modules;
    struct process_code target;
    int result;

    checkup_heading(checkup, "Process %d %s", pid, name);
    free(name);
    if (!check_identity(checkup, pid, &status))
        return;
    modules_init(&modules);
    process_code_init(&target, pid, &modules);
    result = process_code_read_maps(&target);
    if (result) {
        checkup_say(checkup, VERDICT_FAIL, "mappings", "cannot be read: %s", strerror(-result));
        checkup_advise(checkup,
                       result == -EACCES ? PROCESS_DENIED_REMEDY : "check that it still runs");
    } else {
        struct error error;

        if (memory_check_right(pid, target.thread, &error)) {
            checkup_fail(checkup, "memory", &error);
        } else if (memory_is_forbidden(target.thread)) {
            checkup_say(checkup, VERDICT_NOTE, "memory",
                        "cannot be opened: exact tracing works, but windows find no leaks, and a "
                        "process that copies its code would die");
            checkup_advise(checkup, "add CAP_DAC_OVERRIDE");
        }
        check_namespaces(checkup, target.thread, status.inner_pid);
        check_allocators(checkup, &target);
        check_code(checkup, &target);
    }
    process_code_free(&target);
    modules_free(&modules);
}
