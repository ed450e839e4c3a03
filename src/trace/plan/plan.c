/* Turns a process's entry points into probe sites. */
#include "trace/plan/plan.h"

#include "binary/code/entry.h"
#include "trace/plan/call_ends.h"
#include "trace/plan/custom_allocator.h"

#include <errno.h>
#include <stdlib.h>

/* With the functions that it ends by jumping to, which take its place on the stack. */
static void add_function(struct probe_plan *plan, struct code *code,
                         const struct decoded_function *function)
{
    *array_add(&plan->functions) = (struct code_range){function->start, function->end};
    array_each (jump, &function->instructions) {
        bool leaves = is_direct_jump(jump) &&
                      jump->target - function->start >= function->end - function->start;
        const struct decoded_function *next = leaves ? code_function_at(code, jump->target) : NULL;

        if (next && !code_slot_of(code, jump))
            *array_add(&plan->functions) = (struct code_range){next->start, next->end};
    }
}

static void plan_entry(struct planner *planner, struct probe_candidate *candidate, bool no_moves)
{
    const struct entry_binding *binding = candidate->binding;
    struct planned_file *file = &planner->files[binding->file];
    struct probe_cookie cookie = candidate->cookie;
    uint64_t address = binding->definition.address;
    const struct decoded_function *function = code_function_at(file->code, address);
    if (!entry_choose(file->code, &file->entries, !no_moves, &address, &cookie)) {
        planner_add_gap(planner, binding, "its first instruction cannot be probed");
        return;
    }

    struct probe_plan *plan =
        probe_plans_put(planner->plans, file->object, binding->allocator->name);
    const struct probe_site *site = probe_plan_put(
        plan, address,
        (struct probe_site){
            .cookie = cookie, .hot = candidate->hot, .function = binding->entry->name});
    if (function)
        add_function(plan, file->code, function);
    if (!site)
        return;
    table_put(&file->entry_sites, address);
    candidate->has_site = true;
    candidate->plan = (size_t)(plan - planner->plans->list.items);
    candidate->site = (size_t)(site - plan->sites.items);
}

int probe_plan_process(struct object *const *objects, size_t count,
                       const struct probe_options *options, struct probe_plans *out,
                       struct error *error)
{
    struct decoder *decoder = decoder_open();
    struct entry_bindings bindings = {0};
    int result = 0;

    *out = (struct probe_plans){0};
    if (!decoder) {
        error_set(error, -ENOTSUP,
                  "the Capstone library is missing, or cannot decode this CPU's instructions");
        return error_remedy(error, -ENOTSUP, "install a Capstone that was built with them");
    }
    if (!options->named.list.count)
        bindings = resolve_entry_points(objects, count);
    else if (!options->growth)
        result = named_resolve(&options->named, objects, count, decoder, &bindings, error);

    struct planner planner = planner_new(objects, count, decoder, out);
    array_each (binding, &bindings.list)
        if (!result && (bool)(binding->entry->flags & PROBE_GROWTH) == options->growth)
            planner_add_candidate(&planner, binding);
    planner_relate(&planner);
    array_each (candidate, &planner.candidates)
        if (!candidate->covered_by)
            plan_entry(&planner, candidate, options->no_moves);
    call_ends_plan(&planner, options->named.list.count, options->no_moves);
    planner_free(&planner);
    array_free(&bindings.list);
    free(bindings.named_entries);
    return result;
}
