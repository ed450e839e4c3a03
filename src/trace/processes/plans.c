#include "trace/processes/plans.h"

#include "process/proc.h"
#include "process/search_order.h"

#include <stdlib.h>
#include <string.h>

void plans_inherit(struct traced_process *child, const struct traced_process *parent)
{
    probe_plans_copy(&child->plans.heap, &parent->plans.heap);
    probe_plans_copy(&child->plans.growth, &parent->plans.growth);
}

void plans_clear(struct traced_process *process)
{
    probe_plans_free(&process->plans.heap);
    probe_plans_free(&process->plans.growth);
    process->plans.files_key = 0;
}

bool plans_cover(const struct traced_process *process, const struct object *object)
{
    array_each (plan, &process->plans.heap.list) {
        if (plan->object == object)
            return true;
    }
    return false;
}

static bool has_plan_for(const struct probe_plans *plans, const struct probe_plan *wanted)
{
    array_each (plan, &plans->list) {
        if (plan->object == wanted->object && strcmp(plan->allocator, wanted->allocator) == 0)
            return true;
    }
    return false;
}

bool plans_serve_malloc(const struct traced_process *process, const struct object *object)
{
    array_each (plan, &process->plans.heap.list) {
        array_each (site, &plan->sites) {
            if (site->hot && plan->object == object)
                return true;
        }
    }
    return false;
}

static struct probe_options options_for(const struct trace_context *context, bool growth)
{
    return (struct probe_options){
        .no_moves = !context->kernel.features.has[FEATURE_MOVED_PROBES],
        .growth = growth,
        .named = context->options.allocator,
    };
}

static int add_plans(struct traced_process *process, const struct module_list *modules, bool growth,
                     struct error *error)
{
    struct probe_options options = options_for(process->context, growth);
    struct object **objects = memory_new(modules->list.count, sizeof(struct object *));
    struct probe_plans found = {0}, *plans = growth ? &process->plans.growth : &process->plans.heap;
    size_t kept = 0;

    for (size_t i = 0; i < modules->list.count; i++)
        objects[i] = modules->list.items[i]->object;
    int result = probe_plan_process(objects, modules->list.count, &options, &found, error);
    free(objects);

    /* A growth path is worth watching only where its allocator is the one that serves malloc. */
    array_each (plan, &found.list) {
        if (result || has_plan_for(plans, plan) ||
            (growth && !plans_serve_malloc(process, plan->object)))
            found.list.items[kept++] = *plan;
        else
            *array_add(&plans->list) = *plan;
    }
    if (!result && (kept < found.list.count || found.gaps.count > process->plans.gaps[growth])) {
        array_each (gap, &found.gaps)
            log_line("calls of %s's %s may be missed: %s", gap->allocator, gap->function,
                     gap->reason);
        process->plans.gaps[growth] = found.gaps.count;
        /* A named function's calls are seen to begin, and each that is missed counts by itself. */
        if (!growth && !options.named.list.count)
            process->context->open.losses[LOSS_UNPROBED] += found.gaps.count;
    }
    found.list.count = kept;
    probe_plans_free(&found);
    return result;
}

bool plans_are_needed(const struct capture_options *options)
{
    /* Mappings are told from the allocator's by its code. Of a whole machine, a process is
     * planned for when it gets its first window. */
    return (heap_mode_has(options->heap, MODE_TRACES_HEAP) || options->sampling.mappings) &&
           !options->sampling.whole_machine;
}

/* Probes are in files, so a copy of the code has none. */
static void warn_if_code_is_copied(const struct traced_process *process)
{
    struct process_stat stat = proc_stat(process->target.thread);

    array_each (mapping, &process->target.layout.current) {
        if (mapping->start >= stat.code_end || mapping->end <= stat.code_start ||
            (mapping->module && !strstr(mapping->module->path, "hugepage")))
            continue;
        log_line("process %d runs a copy of its code, as for huge pages: an allocator or trigger "
                 "there is not seen, and stacks stop there",
                 process->target.pid);
        return;
    }
}

int plans_add(struct traced_process *process, const struct module_list *modules,
              struct error *error)
{
    const struct capture_options *options = &process->context->options;

    /* Named functions are looked up once: in another program, an offset means something else. */
    if (options->allocator.list.count && process->plans.heap.list.count)
        return 0;

    if (!process->plans.heap.list.count && !options->sampling.whole_machine)
        warn_if_code_is_copied(process);

    int result = add_plans(process, modules, false, error);

    /* These need not be asked again. Only the C library's allocator is often there but hidden. */
    array_each (module, &modules->list) {
        bool planned = module_is_c_library(*module) || plans_cover(process, (*module)->object);

        if (!planned && (*module)->allocator == ALLOCATOR_UNASKED)
            (*module)->allocator = ALLOCATOR_NONE;
    }

    if (result || !heap_mode_has(options->heap, MODE_USES_WINDOWS | MODE_ADAPTS) ||
        options->sampling.whole_machine)
        return result;
    return add_plans(process, modules, true, error);
}

int plans_add_mapped(struct traced_process *process, struct error *error)
{
    struct module_list modules = {0};

    process_code_search_order(&process->target, &modules);
    int result = plans_add(process, &modules, error);
    array_free(&modules.list);
    return result;
}

static uint64_t files_key(const struct module_list *modules)
{
    uint64_t key = 1;

    array_each (module, &modules->list)
        key = hash_bytes(&(*module)->id, sizeof((*module)->id), key);
    return key;
}

void plans_add_shared(struct traced_process *process)
{
    struct module_list modules = {0};
    struct error error;

    process_code_search_order(&process->target, &modules);
    uint64_t key = files_key(&modules);
    array_each (other, &process->table->list) {
        if ((*other)->plans.files_key == key && !process->plans.heap.list.count)
            plans_inherit(process, *other);
    }
    if (!process->plans.heap.list.count)
        plans_add(process, &modules, &error);
    process->plans.files_key = key;
    array_free(&modules.list);
}

/* Asked once for each file, which spares most execs the planning. */
static bool holds_allocator(const struct trace_context *context, struct loaded_module *module)
{
    struct probe_plans found = {0};
    struct error error;

    if (module->allocator == ALLOCATOR_UNASKED) {
        struct probe_options options = options_for(context, false);

        probe_plan_process(&module->object, 1, &options, &found, &error);
        module->allocator = found.list.count ? ALLOCATOR_SOME : ALLOCATOR_NONE;
        probe_plans_free(&found);
    }
    return module->allocator == ALLOCATOR_SOME;
}

uint64_t plans_missing_files(const struct traced_process *process)
{
    const struct loaded_module *previous = NULL;
    uint64_t hash = 0;

    array_each (mapping, &process->target.layout.current) {
        struct loaded_module *module = mapping->module;

        if (!module || !module->object || module == previous)
            continue;
        previous = module;
        if (!plans_cover(process, module->object) && holds_allocator(process->context, module))
            hash += hash_bytes(&module->id, sizeof(module->id), 0);
    }
    return hash;
}

enum size_rule plans_size_rule(const struct traced_process *process)
{
    enum size_rule rule = SIZE_REQUESTED;
    size_t allocators = 0;

    array_each (plan, &process->plans.heap.list) {
        allocators += plans_serve_malloc(process, plan->object);
        array_each (site, &plan->sites)
            rule = site->hot && site->cookie.role == ROLE_ALLOC ? site->cookie.size_rule : rule;
    }
    return allocators == 1 ? rule : SIZE_REQUESTED;
}

char *plans_describe(const struct traced_process *process)
{
    char *text = text_copy("");

    array_each (plan, &process->plans.heap.list) {
        if (strstr(text, plan->allocator) || (*text && !plans_serve_malloc(process, plan->object)))
            continue;

        char *longer = text_format("%s%s%s", text, *text ? ", " : "", plan->allocator);
        free(text);
        text = longer;
    }
    return text;
}
