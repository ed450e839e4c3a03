#include "app/doctor/process.h"

#include "base/units.h"
#include "binary/symbol/debug_package.h"
#include "binary/unwind/cfi.h"
#include "process/memory.h"
#include "process/privileges.h"
#include "process/proc.h"
#include "process/program_name.h"
#include "process/search_order.h"
#include "process/traceable.h"
#include "runtime/hotspot/live_jvm.h"
#include "runtime/managed.h"
#include "runtime/perf_map.h"
#include "runtime/python/python.h"
#include "scan/scanner.h"
#include "trace/trigger/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The census of a larger heap is left unfinished. */
#define CENSUS_BYTES (256U << 20)

static bool shares_namespace(pid_t thread, const char *kind)
{
    struct stat ours, theirs;

    return stat(words_of("/proc/self/ns/%s", kind).text, &ours) ||
           stat(words_of("/proc/%d/ns/%s", thread, kind).text, &theirs) ||
           ours.st_ino == theirs.st_ino;
}

static void check_namespaces(struct findings *findings, pid_t thread, pid_t inner_pid)
{
    static const char *const kinds[] = {"mnt", "pid", "user"};
    struct words own = {""};

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!shares_namespace(thread, kinds[i]))
            own = words_of("%s %s", own.text, kinds[i]);
    if (*own.text)
        findings_add(findings, GRADE_OK, "namespaces", "its own:%s; it knows itself as pid %d",
                     own.text, inner_pid);
    else
        findings_add(findings, GRADE_OK, "namespaces", "the same as memtrace's");
}

static void report_plans(struct findings *findings, const struct probe_plans *plans)
{
    array_each (plan, &plans->list)
        findings_add(findings, GRADE_OK, "allocator", "%s in %s, %zu probes", plan->allocator,
                     object_name(plan->object), plan->sites.count);
    array_each (gap, &plans->gaps)
        findings_add(findings, GRADE_NOTE, "probe gap", "calls of %s's %s may be missed: %s",
                     gap->allocator, gap->function, gap->reason);
    if (plans->gaps.count)
        findings_advise("if the program uses these, try another build of the allocator");
    if (!plans->list.count) {
        findings_add(findings, GRADE_FAIL, "allocator", "none found");
        findings_advise("keep the symbols of a static malloc, or name it with --allocator");
    }
}

static void check_mallctl(struct findings *findings, struct object *const *objects, size_t count,
                          bool no_moves)
{
    struct triggers none = {0};
    struct trigger_search search = {.triggers = &none,
                                    .mallctl = true,
                                    .no_moves = no_moves,
                                    .debug_search = &findings->arguments->debug_search};
    struct trigger_plans plans = {0};
    struct error error;

    if (trigger_plan_process(objects, count, &search, &plans, &error))
        findings_fail(findings, "mallctl", &error);
    array_each (plan, &plans.list)
        findings_add(findings, GRADE_OK, "mallctl", "in %s: prof.dump takes a snapshot",
                     object_name(plan->object));
    trigger_plans_free(&plans);
}

static void check_allocators(struct findings *findings, const struct process_code *target)
{
    const bool *has = findings->features.has;
    struct probe_options options = {
        .named = findings->arguments->allocator,
        .no_moves = findings->knows_features && !has[FEATURE_MOVED_PROBES],
    };
    ARRAY(struct object *) objects = {0};
    struct module_list modules = {0};
    struct probe_plans plans = {0};
    struct error error;

    process_code_search_order(target, &modules);
    array_each (module, &modules.list)
        *array_add(&objects) = (*module)->object;
    if (probe_plan_process(objects.items, objects.count, &options, &plans, &error))
        findings_fail(findings, "allocator", &error);
    else
        report_plans(findings, &plans);
    check_mallctl(findings, objects.items, objects.count, options.no_moves);
    probe_plans_free(&plans);
    array_free(&objects);
    array_free(&modules.list);
}

static void advise_on_names(const struct findings *findings, const char *path, const char *id)
{
    const char *flags = debug_search_flags_left(&findings->arguments->debug_search);
    char *package = debug_package_of(DPKG_LISTS, path, id);

    if (package)
        findings_advise("install %s%s%s", package, flags ? ", or use " : "", flags ?: "");
    else
        findings_advise("use %s, for build id %s", flags ?: "another debug file", id);
    free(package);
}

static void check_file(struct findings *findings, struct symbolizer *symbolizer,
                       const struct loaded_module *module)
{
    static const char *const details[] = {[DETAIL_EXPORTS] = "exported names only",
                                          [DETAIL_FUNCTIONS] = "function names, no lines",
                                          [DETAIL_LINES] = "names and lines"};

    if (!module->object) {
        findings_add(findings, GRADE_NOTE, "file", "%s: cannot be read: %s", module->path,
                     strerror(-module->open_error));
        findings_advise("its frames get no names, and need frame pointers");
        return;
    }

    struct cfi *cfi = cfi_open(module->object);
    enum symbol_detail detail = symbolizer_detail(symbolizer, module->object);
    const char *id = object_build_id(module->object);
    /* The vDSO exports all that it has. */
    bool unwinds = cfi_has_data(cfi), is_named = detail != DETAIL_EXPORTS || module->path[0] == '[';

    cfi_close(cfi);
    findings_add(findings, unwinds && is_named ? GRADE_OK : GRADE_NOTE, "file", "%s: %s, %s",
                 module->path, unwinds ? "unwind data" : "no unwind data", details[detail]);
    if (!unwinds)
        findings_advise("its stacks need frame pointers, or -fasynchronous-unwind-tables");
    if (!is_named && !id[0])
        findings_advise("keep its symbols, or link it with --build-id and keep a debug file");
    else if (!is_named)
        advise_on_names(findings, module->path, id);
}

static void check_jit(struct findings *findings, pid_t thread)
{
    struct perf_map *map = perf_map_of(thread);
    const char *refusal = map ? perf_map_update(map) : NULL;

    if (refusal) {
        findings_add(findings, GRADE_NOTE, "JIT code", "%s is not used: %s", perf_map_path(map),
                     refusal);
        findings_advise("remove it, and have the process write its own");
    } else if (map && perf_map_count(map)) {
        findings_add(findings, GRADE_OK, "JIT code", "%zu names in %s", perf_map_count(map),
                     perf_map_path(map));
    } else {
        findings_add(findings, GRADE_NOTE, "JIT code", "code outside any file, and no perf map");
        findings_advise("have the runtime write one, as `node --perf-basic-prof` does");
    }
    perf_map_release(map);
}

static bool can_read_frames(enum runtime runtime, const struct exec_mapping *mapping, void *context)
{
    const struct process_code *target = context;
    struct loaded_file file = {mapping->module->object, mapping->bias};
    struct python python;

    if (runtime != RUNTIME_JAVA)
        return runtime == RUNTIME_PYTHON && python_recognise(file, &python);

    struct live_jvm *jvm = live_jvm_new(target->thread, file);
    if (jvm)
        live_jvm_advance(jvm, target);

    bool is_known = jvm && jvm->hotspot.stage != HOTSPOT_UNKNOWN;
    live_jvm_free(jvm);
    return is_known;
}

/* Returns whether the code outside files is a JVM's that needs no perf map. */
static bool check_runtimes(struct findings *findings, const struct process_code *target)
{
    struct runtime_survey survey = managed_survey(&target->layout, can_read_frames, (void *)target);

    for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
        const struct runtime_words *words = &runtime_words[runtime];

        if (survey.is_read[runtime])
            findings_add(findings, GRADE_OK, "runtime", "stacks have %s's frames", words->name);
        else if (survey.is_there[runtime] && words->missing_frames)
            findings_add(findings, GRADE_NOTE, "runtime", "%s", words->missing_frames);
    }
    return survey.is_read[RUNTIME_JAVA];
}

static void check_code(struct findings *findings, const struct process_code *target)
{
    struct symbolizer *symbolizer = symbolizer_new(&findings->arguments->debug_search);
    struct table seen = TABLE_OF(bool);
    bool has_jit = false;

    array_each (mapping, &target->layout.current) {
        has_jit |= !mapping->module;
        if (!mapping->module || table_find(&seen, mapping->module->id))
            continue;
        table_put(&seen, mapping->module->id);
        check_file(findings, symbolizer, mapping->module);
    }
    if (!check_runtimes(findings, target) && has_jit)
        check_jit(findings, target->thread);
    table_free(&seen);
    symbolizer_free(symbolizer);
}

static bool has_read_little(void *context, const struct scan_progress *progress)
{
    (void)context;
    return progress->bytes_read < CENSUS_BYTES;
}

static void report_census(struct findings *findings, const struct scan_summary *summary)
{
    if (summary->depth >= SCAN_CENSUS)
        findings_add(findings, GRADE_OK, "scan", "its heap can be read: %s", summary->allocator);
    array_each (note, &summary->notes) {
        if (note->kind == SCAN_NOTE_GAP)
            findings_add(findings, GRADE_NOTE, "scan", "%s", note->text);
    }
    if (summary->depth < SCAN_CENSUS)
        findings_advise("a scan then gives only the parts of its memory that /proc knows");
}

static void check_scan(struct findings *findings, pid_t pid)
{
    struct scan_options options = {.depth = SCAN_CENSUS, .proceed = has_read_little};
    struct scanner *scanner;
    struct error error;
    struct scan scan;

    if (scanner_open(pid, &findings->arguments->debug_search, &scanner, &error)) {
        findings_add(findings, GRADE_NOTE, "scan", "%s", error.cause);
        findings_advise("%s", *error.remedy ? error.remedy : "check that it still runs");
        return;
    }
    if (scanner_run(scanner, &options, &scan) == -EINTR)
        findings_add(findings, GRADE_OK, "scan",
                     "its memory can be read; `memtrace scan -p %d` reads all of it", pid);
    else
        report_census(findings, &scan.summary);
    scan_clear(&scan);
    scanner_close(scanner);
}

void check_process(struct findings *findings, pid_t pid)
{
    struct program_name name = program_name_read(pid, proc_live_thread(pid, 0));
    struct process_status status;
    struct modules modules;
    struct process_code target;
    struct error error;
    int result;

    findings_heading("Process %d %s", pid, name.name);
    program_name_free(&name);
    proc_status(pid, &status);
    if (proc_check_target(pid, "trace", &error)) {
        findings_fail(findings, "process", &error);
        return;
    }
    modules_init(&modules);
    process_code_init(&target, pid, &modules);
    result = process_code_read_maps(&target);
    if (result) {
        findings_add(findings, GRADE_FAIL, "mappings", "cannot be read: %s", strerror(-result));
        findings_advise(result == -EACCES ? PROCESS_DENIED_REMEDY : "check that it still runs");
    } else {
        if (memory_check_right(pid, target.thread, &error)) {
            findings_fail(findings, "memory", &error);
        } else if (memory_is_forbidden(target.thread)) {
            findings_add(findings, GRADE_NOTE, "memory",
                         "cannot be opened: exact tracing works, but windows find no leaks, and a "
                         "process that copies its code would die");
            findings_advise("add CAP_DAC_OVERRIDE");
        }
        check_namespaces(findings, target.thread, status.inner_pid);
        check_allocators(findings, &target);
        check_scan(findings, pid);
        check_code(findings, &target);
    }
    process_code_free(&target);
    modules_free(&modules);
}
