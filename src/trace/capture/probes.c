/* Puts a process's heap probes in place, and keeps them right. */
#include "trace/capture/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool has_plan_for(const struct probe_plans *plans, const struct probe_plan *wanted)
{
    array_each (plan, &plans->list) {
        if (plan->object == wanted->object && strcmp(plan->allocator, wanted->allocator) == 0)
            return true;
    }
    return false;
}

/* A growth path is worth watching only where its allocator is the one that serves malloc. */
static bool serves_malloc(const struct process *process, const struct object *object)
{
    array_each (plan, &process->plans.list) {
        array_each (site, &plan->sites) {
            if (site->hot && plan->object == object)
                return true;
        }
    }
    return false;
}

static struct probe_options options_for(const struct capture *capture, bool growth)
{
    return (struct probe_options){
        .no_moves = !capture->kernel.features.has[FEATURE_MOVED_PROBES],
        .growth = growth,
        .named = capture->options.allocator,
    };
}

static int add_plans(struct capture *capture, struct process *process,
                     const struct module_list *modules, bool growth, struct error *error)
{
    struct probe_options options = options_for(capture, growth);
    struct object **objects = memory_new(modules->list.count, sizeof(struct object *));
    struct probe_plans found = {0}, *plans = growth ? &process->growth_plans : &process->plans;
    size_t kept = 0;

    for (size_t i = 0; i < modules->list.count; i++)
        objects[i] = modules->list.items[i]->object;
    int result = probe_plan_process(objects, modules->list.count, &options, &found, error);
    free(objects);

    array_each (plan, &found.list) {
        if (result || has_plan_for(plans, plan) ||
            (growth && !serves_malloc(process, plan->object)))
            found.list.items[kept++] = *plan;
        else
            *array_add(&plans->list) = *plan;
    }
    if (!result && (kept < found.list.count || found.gaps.count > process->gaps[growth])) {
        array_each (gap, &found.gaps)
            notice("calls of %s's %s may be missed: %s", gap->allocator, gap->function,
                   gap->reason);
        process->gaps[growth] = found.gaps.count;
        /* A named function's calls are seen to begin, and each that is missed counts by itself. */
        if (!growth && !options.named.list.count)
            capture->open.losses[LOSS_UNPROBED] += found.gaps.count;
    }
    found.list.count = kept;
    probe_plans_free(&found);
    return result;
}

bool probes_need_plans(const struct capture *capture)
{
    const struct capture_options *options = &capture->options;

    /* Mappings are told from the allocator's by its code. Rounds plan when they get to a process.
     */
    return (options->heap != HEAP_OFF || options->sampling.mappings) &&
           !options->sampling.whole_machine;
}

/* Probes are in files, so a copy of the code has none. */
static void warn_if_code_is_copied(const struct process *process)
{
    struct process_stat stat = proc_stat(process->target.thread);

    array_each (mapping, &process->target.layout.current) {
        if (mapping->start >= stat.code_end || mapping->end <= stat.code_start ||
            (mapping->module && !strstr(mapping->module->path, "hugepage")))
            continue;
        notice("process %d runs a copy of its code, as for huge pages: an allocator or trigger "
               "there is not seen, and stacks stop there",
               process->target.pid);
        return;
    }
}

int probes_plan(struct capture *capture, struct process *process, const struct module_list *modules,
                struct error *error)
{
    /* Named functions are looked up once: in another program, an offset would mean something else.
     */
    if (capture->options.allocator.list.count && process->plans.list.count)
        return 0;

    if (!process->plans.list.count && !capture->options.sampling.whole_machine)
        warn_if_code_is_copied(process);

    enum heap_mode mode = capture->options.heap;
    int result = add_plans(capture, process, modules, false, error);

    /* These need not be asked again. Only the C library's allocator is often there but hidden. */
    array_each (module, &modules->list) {
        bool planned = module_is_c_library(*module);

        array_each (plan, &process->plans.list)
            planned = planned || plan->object == (*module)->object;
        if (!planned && (*module)->allocator == ALLOCATOR_UNASKED)
            (*module)->allocator = ALLOCATOR_NONE;
    }

    if (result || (mode != HEAP_WINDOWED && mode != HEAP_AUTO) ||
        capture->options.sampling.whole_machine)
        return result;
    return add_plans(capture, process, modules, true, error);
}

int probes_explain_failure(int code, const struct object *object, pid_t pid, struct error *error)
{
    error_set(error, code, "cannot probe %s in process %d: %s", object_name(object), pid,
              strerror(-code));
    return error_remedy(error, code, "%s",
                        code == -ESRCH ? "it has exited; start it again"
                                       : "the kernel needs CONFIG_UPROBE_EVENTS, and the "
                                         "file must be on a file system that uprobes support");
}

static int attach_plan(struct capture *capture, struct process *process, enum link_kind kind,
                       const struct probe_plan *plan)
{
    struct site_list sites = site_list_of_plan(plan);
    int result = links_add(capture, process, kind, &sites);

    array_free(&sites.list);
    return result;
}

static int attach_from(struct capture *capture, struct process *process, size_t first,
                       struct error *error)
{
    for (size_t i = first; i < process->plans.list.count && !process->awaits_start; i++) {
        const struct probe_plan *plan = &process->plans.list.items[i];
        int result = attach_plan(capture, process, LINKS_HEAP, plan);

        if (result)
            return probes_explain_failure(result, plan->object, process->target.pid, error);
    }
    return 0;
}

int probes_attach(struct capture *capture, struct process *process, struct error *error)
{
    process->state->generation++;
    process->state->lost_sites = 0;
    memset(process->state->checked_sites, 0, sizeof(process->state->checked_sites));
    process->links[LINKS_HEAP].obstacle = OBSTACLE_NONE;
    return attach_from(capture, process, 0, error);
}

void probes_begin_counting(struct process *process)
{
    struct process_state *state = process->state;

    if (!probes_stay(process) || process->links[LINKS_HEAP].obstacle)
        return;
    state->heap_after_exec =
        process->pace.mode == HEAP_SAMPLED ? HEAP_STATE_SAMPLE : HEAP_STATE_COUNT;
    if (process->image)
        state->heap = state->heap_after_exec;
    code_choose_checked_sites(process);
}

void probes_restore(struct capture *capture, struct process *process)
{
    enum obstacle obstacle = process->links[LINKS_HEAP].obstacle;
    struct error error;

    /* One that has outrun its budget goes into windows. */
    if (obstacle && obstacle != OBSTACLE_LATE && probes_stay(process) &&
        process->pace.next_mode == process->pace.mode && !probes_attach(capture, process, &error) &&
        links_check(capture, process, LINKS_HEAP))
        probes_begin_counting(process);
}

/* Counting waits for the last link, so that no block is seen to come without being seen to go. */
void probes_start_late(struct capture *capture, struct process *process)
{
    struct error error;

    if (!process->awaits_start || process->exited)
        return;
    process->awaits_start = false;
    capture->open.losses[LOSS_LATE_START]++;
    process->state->heap = HEAP_STATE_OFF;

    int result = probes_attach(capture, process, &error);
    if (!result)
        probes_begin_counting(process);
    else if (result != -ESRCH)
        error_print(&error);
}

enum size_rule probes_size_rule(const struct process *process)
{
    enum size_rule rule = SIZE_REQUESTED;
    size_t allocators = 0;

    array_each (plan, &process->plans.list) {
        allocators += serves_malloc(process, plan->object);
        array_each (site, &plan->sites)
            rule = site->hot && site->cookie.role == ROLE_ALLOC ? site->cookie.size_rule : rule;
    }
    return allocators == 1 ? rule : SIZE_REQUESTED;
}

bool probes_stay(const struct process *process)
{
    return process->pace.mode == HEAP_EXACT || process->pace.mode == HEAP_SAMPLED;
}

/* Whatever part of this fails, windows still find what they can. */
void probes_watch_growth(struct capture *capture, struct process *process, bool watch)
{
    struct link_set *set = &process->links[LINKS_GROWTH];

    if (watch && !process->state->watches_growth)
        process->growth_failed =
            samplers_attach(capture, process, SAMPLER_GROWTH, &process->growth_samplers);
    process->state->watches_growth = watch;
    if (!watch) {
        links_remove(capture, process, LINKS_GROWTH);
        descriptors_close(&process->growth_samplers);
    } else if (!set->group) {
        set->obstacle = OBSTACLE_NONE;
        array_each (plan, &process->growth_plans.list)
            attach_plan(capture, process, LINKS_GROWTH, plan);
    }
}

bool probes_see_growth(const struct process *process)
{
    return process->state->watches_growth && !process->growth_failed &&
           (process->links[LINKS_GROWTH].group || !process->growth_plans.list.count);
}

static void renew_growth_watch(struct capture *capture, struct process *process)
{
    bool watched = process->state->watches_growth;

    probes_watch_growth(capture, process, false);
    probes_watch_growth(capture, process, watched);
}

/* The new links come first. While both are there a call is seen twice, and counted once. */
static void renew_heap_probes(struct capture *capture, struct process *process)
{
    struct error error;

    if (!probes_stay(process) && !process->pace.window_is_open)
        return;

    uint64_t old = links_release(process, LINKS_HEAP);
    attach_from(capture, process, 0, &error);
    if (old)
        guard_detach(capture->guard, old);
}

void probes_move(struct capture *capture, struct process *process, bool had_multi_links)
{
    renew_growth_watch(capture, process);
    triggers_move(capture, process);
    renew_heap_probes(capture, process);
    /* A perf event stops with its thread. */
    if (!had_multi_links && probes_stay(process))
        capture->open.losses[LOSS_LATE]++;
}

/* Asked once for each file, which spares most execs the planning. */
static bool holds_allocator(struct capture *capture, struct loaded_module *module)
{
    struct probe_plans found = {0};
    struct error error;

    if (module->allocator == ALLOCATOR_UNASKED) {
        struct probe_options options = options_for(capture, false);

        probe_plan_process(&module->object, 1, &options, &found, &error);
        module->allocator = found.list.count ? ALLOCATOR_SOME : ALLOCATOR_NONE;
        probe_plans_free(&found);
    }
    return module->allocator == ALLOCATOR_SOME;
}

static uint64_t allocator_files(struct capture *capture, const struct process *process)
{
    const struct loaded_module *previous = NULL;
    uint64_t hash = 0;

    array_each (mapping, &process->target.layout.current) {
        struct loaded_module *module = mapping->module;
        bool planned = false;

        if (!module || !module->object || module == previous)
            continue;
        previous = module;
        array_each (plan, &process->plans.list)
            planned = planned || plan->object == module->object;
        if (!planned && holds_allocator(capture, module))
            hash += hash_bytes(&module->id, sizeof(module->id), 0);
    }
    return hash;
}

void probes_check_allocator(struct capture *capture, const struct process *process)
{
    array_each (mapping, &process->target.layout.current) {
        array_each (plan, &process->plans.list) {
            if (mapping->module && plan->object == mapping->module->object)
                return;
        }
    }

    struct image *image = image_find(capture, process->image);
    /* It has one, but has exited before that was probed. */
    if (process->exited && allocator_files(capture, process)) {
        image->late = true;
        return;
    }
    image->has_no_allocator = true;
    image_define(capture, image);
    capture->open.losses[LOSS_UNPROBED]++;
    notice("process %d now runs %s, which has no known allocator: its heap is not traced",
           process->target.pid, image->name);
}

/* Links outlive an exec, so an allocator that the process had before is traced without a gap. */
static void probe_new_allocators(struct capture *capture, struct process *process)
{
    struct module_list modules = {0};
    size_t known = process->plans.list.count;
    struct error error;

    process_code_search_order(&process->target, &modules);
    int result = probes_plan(capture, process, &modules, &error);
    array_free(&modules.list);
    if (process->plans.list.count == known)
        return;
    image_find(capture, process->image)->has_no_allocator = false;
    image_describe(capture, process);
    renew_growth_watch(capture, process);
    if (!probes_stay(process) && !process->pace.window_is_open)
        return;
    if (!result)
        result = attach_from(capture, process, known, &error);
    if (result && result != -ESRCH)
        error_print(&error);
    image_find(capture, process->image)->late |= probes_stay(process);
}

/* Whether the C library is there, and the allocator that hid its malloc before an exec is not. The
 * loader would have mapped that first. */
static bool has_lost_its_malloc(const struct process *process)
{
    bool has_hidden = false;

    array_each (mapping, &process->target.layout.current) {
        const struct object *object = mapping->module ? mapping->module->object : NULL;

        if (object && serves_malloc(process, object))
            return false;
        array_each (plan, &process->plans.list)
            has_hidden |= plan->object == object && module_is_c_library(mapping->module);
    }
    return has_hidden;
}

/* The plans that are left may lack the functions that were hidden. */
static void plan_afresh(struct capture *capture, struct process *process)
{
    struct image *image = image_find(capture, process->image);
    struct module_list modules = {0};
    struct error error;

    image->has_fresh_plans = true;
    image->late |= probes_stay(process);
    probe_plans_free(&process->plans);
    probe_plans_free(&process->growth_plans);
    process_code_search_order(&process->target, &modules);
    probes_plan(capture, process, &modules, &error);
    array_free(&modules.list);
    image_describe(capture, process);
    renew_growth_watch(capture, process);
    renew_heap_probes(capture, process);
}

uint64_t probes_tend(struct capture *capture, struct process *process, bool mappings_changed)
{
    /* The mappings may be those of an exec that we have yet to hear of. */
    bool is_current = process->state->id == process->image;
    uint64_t unplanned = mappings_changed && is_current && probes_need_plans(capture)
                             ? allocator_files(capture, process)
                             : 0;

    if (mappings_changed && is_current && code_is_translated(process))
        links_check_process(capture, process);
    if (unplanned && unplanned != process->allocator_files) {
        probe_new_allocators(capture, process);
        process->allocator_files = allocator_files(capture, process);
    }
    if (mappings_changed && is_current && process->allocator_due_ns &&
        !capture->options.allocator.list.count &&
        !image_find(capture, process->image)->has_fresh_plans && has_lost_its_malloc(process))
        plan_afresh(capture, process);
    if (mappings_changed && is_current) {
        triggers_follow_mappings(capture, process);
        links_publish_code(capture, process);
    }
    if (process->allocator_due_ns && clock_now_ns() >= process->allocator_due_ns) {
        process->allocator_due_ns = 0;
        probes_check_allocator(capture, process);
        triggers_tell_left_behind(capture, process);
    }
    return process->allocator_due_ns ? process->allocator_due_ns : UINT64_MAX;
}

char *probes_describe(const struct process *process)
{
    char *text = text_copy("");

    array_each (plan, &process->plans.list) {
        if (strstr(text, plan->allocator) || (*text && !serves_malloc(process, plan->object)))
            continue;

        char *longer = text_format("%s%s%s", text, *text ? ", " : "", plan->allocator);
        free(text);
        text = longer;
    }
    return text;
}
