/* Turns a process's entry points into probe sites. */
#include "probe.h"

#include "builds.h"
#include "entry.h"
#include "exits.h"
#include "named.h"
#include "resolve.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_THUNK_CHAIN 8

struct candidate {
    const struct binding *binding;
    struct probe_cookie cookie;
    bool hot;
    struct candidate *covered_by; /* sees all calls of this one, which then needs no site */
};

struct planner {
    struct object *const *objects;
    const struct probe_options *options;
    struct code **codes;  /* by file; NULL for one without entry points */
    struct build *builds; /* likewise */
    ARRAY(struct candidate) candidates;
    struct probe_plans *plans;
};

/* The first with this address, which stands for its aliases. */
static struct candidate *candidate_at(struct planner *planner, size_t file, uint64_t address)
{
    array_each (candidate, &planner->candidates)
        if (candidate->binding->file == file && candidate->binding->definition.address == address)
            return candidate;
    return NULL;
}

static struct candidate *candidate_named(struct planner *planner, uint64_t name)
{
    array_each (candidate, &planner->candidates)
        if (candidate->binding->name == name && candidate->binding->definition.exported)
            return candidate;
    return NULL;
}

static bool same_call(const struct probe_cookie *a, const struct probe_cookie *b)
{
    return a->role == b->role && a->size == b->size && a->count == b->count &&
           a->align == b->align && a->pointer == b->pointer &&
           ((a->flags ^ b->flags) & ~PROBE_MAY_THROW) == 0;
}

/* The entry point that `thunk` does nothing but jump to, or NULL. */
static struct candidate *thunk_target(struct planner *planner, const struct candidate *thunk)
{
    size_t file = thunk->binding->file;
    uint64_t address = thunk->binding->definition.address;
    for (unsigned hops = 0; hops < MAX_THUNK_CHAIN; hops++) {
        struct instruction jump;
        if (!code_decode_first(planner->codes[file], address, &jump))
            return NULL;
        if (jump.flow == FLOW_SLOT) {
            const struct slot *slot = code_slot_of(planner->codes[file], &jump);
            return slot ? candidate_named(planner, slot->name) : NULL;
        }
        if (jump.flow != FLOW_JUMP)
            return NULL;
        address = jump.target;
        struct candidate *target = candidate_at(planner, file, address);
        if (target)
            return target;
    }
    return NULL;
}

static struct candidate *final_cover(struct candidate *candidate)
{
    while (candidate->covered_by)
        candidate = candidate->covered_by;
    return candidate;
}

static void cover(struct candidate *candidate, struct candidate *by)
{
    by = final_cover(by);
    if (by == candidate) /* itself, or a ring of thunks */
        return;
    candidate->covered_by = by;
    by->hot |= candidate->hot;
}

static void merge_aliases_and_thunks(struct planner *planner)
{
    array_each (alias, &planner->candidates) {
        struct candidate *first =
            candidate_at(planner, alias->binding->file, alias->binding->definition.address);
        if (first->cookie.role != ROLE_FREE)
            first->cookie.flags |= alias->cookie.flags & PROBE_MAY_THROW;
        cover(alias, first);
    }
    array_each (thunk, &planner->candidates) {
        struct candidate *target = thunk->covered_by ? NULL : thunk_target(planner, thunk);
        if (!target || !same_call(&thunk->cookie, &target->cookie))
            continue;
        /* Whatever the thunk may throw comes from its target. */
        final_cover(target)->cookie.flags |= thunk->cookie.flags & PROBE_MAY_THROW;
        cover(thunk, target);
    }
}

static void add_gap(struct planner *planner, const struct binding *binding, const char *reason)
{
    *array_add(&planner->plans->gaps) =
        (struct probe_gap){binding->allocator->name, binding->entry->name, reason};
}

static void add_site(struct probe_plan *plan, const struct candidate *candidate, uint64_t address,
                     struct probe_cookie cookie)
{
    uint64_t offset;
    if (!object_offset_of(plan->object, address, &offset))
        return;
    array_each (site, &plan->sites) {
        if (site->offset == offset) {
            site->hot |= candidate->hot;
            return;
        }
    }
    *array_add(&plan->sites) =
        (struct probe_site){offset, cookie, candidate->hot, candidate->binding->entry->name};
}

/* What the entry points of one file need to know about each other. */
struct surroundings {
    struct table entries;
    struct table allocating_addresses;
    struct table allocating_names;
};

static struct surroundings survey(const struct planner *planner, size_t file)
{
    struct surroundings around = {TABLE_OF(bool), TABLE_OF(bool), TABLE_OF(bool)};
    array_each (candidate, &planner->candidates) {
        const struct binding *binding = candidate->binding;
        bool allocates = candidate->cookie.role != ROLE_FREE;
        if (allocates && binding->definition.exported)
            table_put(&around.allocating_names, binding->name);
        if (binding->file != file)
            continue;
        table_put(&around.entries, binding->definition.address);
        if (allocates)
            table_put(&around.allocating_addresses, binding->definition.address);
    }
    return around;
}

static struct probe_cookie exit_cookie(const struct exit_point *point, uint8_t entry_flags)
{
    return (struct probe_cookie){
        .role = ROLE_RETURN,
        .flags = (point->stepped ? PROBE_SINGLE_STEPPED : 0) | (entry_flags & PROBE_GROWTH),
        .size = NO_ARGUMENT,
        .count = NO_ARGUMENT,
        .align = NO_ARGUMENT,
        .pointer = point->result,
    };
}

/* With the functions that it ends by jumping to, which take its place on the stack. */
static void add_function(struct probe_plan *plan, struct code *code,
                         const struct function *function)
{
    *array_add(&plan->functions) = (struct code_range){function->start, function->end};
    array_each (jump, &function->instructions) {
        bool leaves = (jump->flow == FLOW_JUMP || jump->flow == FLOW_BRANCH) &&
                      jump->target - function->start >= function->end - function->start;
        const struct function *next = leaves ? code_function_at(code, jump->target) : NULL;

        if (next && !code_slot_of(code, jump))
            *array_add(&plan->functions) = (struct code_range){next->start, next->end};
    }
}

static void plan_candidate(struct planner *planner, const struct surroundings *around,
                           const struct candidate *candidate, struct probe_plan *plan)
{
    const struct binding *binding = candidate->binding;
    struct code *code = planner->codes[binding->file];
    struct probe_cookie cookie = candidate->cookie;
    uint64_t address = binding->definition.address;
    const struct function *function = code_function_at(code, address);
    if (function)
        add_function(plan, code, function);
    if (!entry_choose(code, &around->entries, !planner->options->no_moves, &address, &cookie)) {
        add_gap(planner, binding, "the kernel cannot probe its first instruction");
        return;
    }

    if (cookie.role == ROLE_FREE) {
        add_site(plan, candidate, address, cookie);
        return;
    }

    struct takeovers takeovers = {&around->allocating_addresses, &around->allocating_names,
                                  &planner->builds[binding->file].handlers, NULL};
    struct exits exits = exits_find(code, binding->definition.address, &takeovers);
    if (exits.gap)
        add_gap(planner, binding, exits.gap);
    /* A call that can never be seen to end would only hide the calls that it makes. */
    if (exits.returns.count || exits.taken_over)
        add_site(plan, candidate, address, cookie);
    array_each (point, &exits.returns)
        if (!table_find(&around->entries, point->address))
            add_site(plan, candidate, point->address, exit_cookie(point, cookie.flags));
    exits_free(&exits);
}

static void plan_allocator(struct planner *planner, size_t file, const char *allocator)
{
    struct probe_plan plan = {.object = planner->objects[file], .allocator = allocator};
    struct surroundings around = survey(planner, file);
    array_each (candidate, &planner->candidates)
        if (candidate->binding->file == file &&
            strcmp(candidate->binding->allocator->name, allocator) == 0 && !candidate->covered_by)
            plan_candidate(planner, &around, candidate, &plan);
    table_free(&around.entries);
    table_free(&around.allocating_addresses);
    table_free(&around.allocating_names);
    if (plan.sites.count) {
        object_hold(plan.object);
        *array_add(&planner->plans->list) = plan;
    } else {
        array_free(&plan.functions);
    }
}

static void plan_file(struct planner *planner, size_t file)
{
    struct table planned = TABLE_OF(bool);
    array_each (candidate, &planner->candidates) {
        const char *allocator = candidate->binding->allocator->name;
        uint64_t key = linkage_key("", allocator);
        if (candidate->binding->file != file || table_find(&planned, key))
            continue;
        table_put(&planned, key);
        plan_allocator(planner, file, allocator);
    }
    table_free(&planned);
}

static void add_candidate(struct planner *planner, const struct binding *binding)
{
    if (binding->definition.indirect) {
        add_gap(planner, binding, "its code is chosen at run time");
        return;
    }
    struct probe_cookie cookie = entry_point_cookie(
        binding->entry, build_size_rule(&planner->builds[binding->file], binding->allocator));
    *array_add(&planner->candidates) =
        (struct candidate){.binding = binding, .cookie = cookie, .hot = binding->entry->hot};
}

int probe_plan_process(struct object *const *objects, size_t count,
                       const struct probe_options *options, struct probe_plans *out,
                       struct error *error)
{
    *out = (struct probe_plans){0};
    struct decoder *decoder = decoder_open();
    if (!decoder) {
        error_set(error, -ENOTSUP, "the Capstone library cannot decode this CPU's instructions");
        return error_remedy(error, -ENOTSUP, "install a Capstone that was built with them");
    }
    struct planner planner = {
        .objects = objects,
        .options = options,
        .codes = memory_new(count + 1, sizeof(struct code *)),
        .builds = memory_new(count + 1, sizeof(struct build)),
        .plans = out,
    };
    struct bindings bindings = {0};
    int result = 0;
    if (!options->named.list.count)
        bindings = resolve_entry_points(objects, count);
    else if (!options->growth)
        result = named_resolve(&options->named, objects, count, decoder, &bindings, error);
    array_each (binding, &bindings.list) {
        size_t file = binding->file;
        if (result || (binding->entry->family == FAMILY_GROWTH) != options->growth)
            continue;
        if (!planner.codes[file]) {
            planner.codes[file] = code_open(objects[file], decoder);
            planner.builds[file] = build_examine(objects[file], planner.codes[file]);
        }
        add_candidate(&planner, binding);
    }
    merge_aliases_and_thunks(&planner);
    for (size_t file = 0; file < count; file++) {
        plan_file(&planner, file);
        build_free(&planner.builds[file]);
        code_close(planner.codes[file]);
    }
    array_free(&planner.candidates);
    array_free(&bindings.list);
    free(bindings.named_entries);
    free(planner.builds);
    free(planner.codes);
    decoder_close(decoder);
    return result;
}

void probe_plans_copy(struct probe_plans *to, const struct probe_plans *from)
{
    array_each (plan, &from->list) {
        struct probe_plan *copy = array_add(&to->list);

        *copy = *plan;
        object_hold(copy->object);
        array_unshare(&copy->sites);
        array_unshare(&copy->functions);
    }
}

void probe_plans_free(struct probe_plans *plans)
{
    array_each (plan, &plans->list) {
        object_release(plan->object);
        array_free(&plan->sites);
        array_free(&plan->functions);
    }
    array_free(&plans->list);
    array_free(&plans->gaps);
}
