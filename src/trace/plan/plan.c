/* Turns a process's entry points into probe sites. */
#include "trace/plan/plan.h"

#include "allocator/detect/builds.h"
#include "allocator/detect/resolve.h"
#include "binary/code/ends.h"
#include "binary/code/entry.h"
#include "trace/plan/named.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_THUNK_CHAIN 8
/* How many functions of other files one entry point is followed into. */
#define MAX_FOREIGN_FUNCTIONS 8

/* What is left for finding where the calls of all of a process's entry points end. A crafted file
 * could otherwise hold up the capture thread for minutes. */
struct budget {
    size_t instructions;
    size_t sites;   /* one that entry points share counts for each */
    size_t symbols; /* that are read to follow jumps to other files */
};

/* docs/reference/limits.md compares these with what real allocators need. */
static const struct budget whole_budget = {
    .instructions = 1U << 19, .sites = 1U << 13, .symbols = 1U << 24};

struct candidate {
    const struct entry_binding *binding;
    struct probe_cookie cookie;
    bool hot;
    struct candidate *covered_by; /* sees all calls of this one, which then needs no site */
    size_t plan;                  /* the indexes of its entry site, if it has one */
    size_t site;
    bool has_site;
};

/* The tables have addresses as their keys. */
struct file {
    struct object *object;
    struct code *code; /* NULL until it is needed */
    struct allocator_build build;
    struct table entries;
    struct table allocating; /* those of the entries that do more than free */
    struct table entry_sites;
};

struct planner {
    const struct probe_options *options;
    struct decoder *decoder;
    struct file *files;
    size_t file_count;
    ARRAY(struct candidate) candidates;
    struct table allocating_names; /* the exported ones, as keys */
    struct budget budget;
    struct probe_plans *plans;
};

static bool is_spent(const struct budget *budget)
{
    return !budget->instructions || !budget->sites || !budget->symbols;
}

static struct file *open_file(struct planner *planner, size_t index)
{
    struct file *file = &planner->files[index];

    if (!file->code) {
        file->code = code_open(file->object, planner->decoder);
        file->build = build_examine(file->object, file->code);
    }
    return file;
}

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
           a->align == b->align && a->pointer == b->pointer && a->quirk == b->quirk &&
           ((a->flags ^ b->flags) & ~PROBE_MAY_THROW) == 0;
}

/* The entry point that `thunk` does nothing but jump to, or NULL. */
static struct candidate *thunk_target(struct planner *planner, const struct candidate *thunk)
{
    size_t file = thunk->binding->file;
    uint64_t address = thunk->binding->definition.address;
    for (unsigned hops = 0; hops < MAX_THUNK_CHAIN; hops++) {
        struct instruction jump;
        if (!code_decode_first(planner->files[file].code, address, &jump))
            return NULL;
        if (jump.flow == FLOW_SLOT) {
            const struct got_slot *slot = code_slot_of(planner->files[file].code, &jump);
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

static void add_gap(struct planner *planner, const struct entry_binding *binding,
                    const char *reason)
{
    *array_add(&planner->plans->gaps) =
        (struct probe_gap){binding->allocator->name, binding->entry->name, reason};
}

/* Adds the plan if need be, which moves the others. */
static struct probe_plan *plan_for(struct planner *planner, const struct file *file,
                                   const struct candidate *candidate)
{
    const char *allocator = candidate->binding->allocator->name;

    array_each (plan, &planner->plans->list)
        if (plan->object == file->object && strcmp(plan->allocator, allocator) == 0)
            return plan;

    struct probe_plan *plan = array_add(&planner->plans->list);
    *plan = (struct probe_plan){.object = object_hold(file->object), .allocator = allocator};
    return plan;
}

/* Returns NULL if the address is not in the file. */
static struct probe_site *add_site(struct probe_plan *plan, const struct candidate *candidate,
                                   uint64_t address, struct probe_cookie cookie, bool hot)
{
    uint64_t offset;
    if (!object_offset_of(plan->object, address, &offset))
        return NULL;
    array_each (site, &plan->sites) {
        if (site->offset == offset) {
            site->hot |= hot;
            return site;
        }
    }

    struct probe_site *site = array_add(&plan->sites);
    *site = (struct probe_site){offset, cookie, hot, candidate->binding->entry->name};
    return site;
}

/* Notes what the entry points need to know about each other. */
static void survey(struct planner *planner)
{
    array_each (candidate, &planner->candidates) {
        const struct entry_binding *binding = candidate->binding;
        struct file *file = &planner->files[binding->file];

        table_put(&file->entries, binding->definition.address);
        if (candidate->cookie.role == ROLE_FREE)
            continue;
        table_put(&file->allocating, binding->definition.address);
        if (binding->definition.exported)
            table_put(&planner->allocating_names, binding->name);
    }
}

/* With the functions that it ends by jumping to, which take its place on the stack. */
static void add_function(struct probe_plan *plan, struct code *code,
                         const struct decoded_function *function)
{
    *array_add(&plan->functions) = (struct code_range){function->start, function->end};
    array_each (jump, &function->instructions) {
        bool leaves = (jump->flow == FLOW_JUMP || jump->flow == FLOW_BRANCH) &&
                      jump->target - function->start >= function->end - function->start;
        const struct decoded_function *next = leaves ? code_function_at(code, jump->target) : NULL;

        if (next && !code_slot_of(code, jump))
            *array_add(&plan->functions) = (struct code_range){next->start, next->end};
    }
}

static void plan_entry(struct planner *planner, struct candidate *candidate)
{
    const struct entry_binding *binding = candidate->binding;
    struct file *file = &planner->files[binding->file];
    struct probe_cookie cookie = candidate->cookie;
    uint64_t address = binding->definition.address;
    const struct decoded_function *function = code_function_at(file->code, address);
    if (!entry_choose(file->code, &file->entries, !planner->options->no_moves, &address, &cookie)) {
        add_gap(planner, binding, "its first instruction cannot be probed");
        return;
    }

    struct probe_plan *plan = plan_for(planner, file, candidate);
    const struct probe_site *site = add_site(plan, candidate, address, cookie, candidate->hot);
    if (function)
        add_function(plan, file->code, function);
    if (!site)
        return;
    table_put(&file->entry_sites, address);
    candidate->has_site = true;
    candidate->plan = (size_t)(plan - planner->plans->list.items);
    candidate->site = (size_t)(site - plan->sites.items);
}

static struct probe_cookie end_cookie(const struct file *file, const struct end_site *site,
                                      uint8_t entry_flags)
{
    uint64_t variable = file->build.variable;
    struct probe_cookie cookie = {
        .end = site->end, .to_variable = variable ? (int32_t)(variable - site->address) : 0};

    cookie.role = ROLE_RETURN;
    cookie.flags = (site->stepped ? PROBE_SINGLE_STEPPED : 0) | (entry_flags & PROBE_GROWTH);
    return cookie;
}

/* The addresses of the sites that any plan has in the file, as keys. */
static struct table placed_in(const struct planner *planner, const struct file *file)
{
    struct table placed = TABLE_OF(bool);
    uint64_t address;

    array_each (plan, &planner->plans->list)
        array_each (site, &plan->sites)
            if (plan->object == file->object &&
                object_address_of(file->object, site->offset, &address))
                table_put(&placed, address);
    return placed;
}

/* Returns why some exit has no site, or NULL. */
static const char *add_ends(struct planner *planner, const struct candidate *candidate,
                            const struct file *file, const struct exits *exits)
{
    if (!exits->returns.count && !exits->restarts.count)
        return NULL;

    struct probe_plan *plan = plan_for(planner, file, candidate);
    struct table placed = placed_in(planner, file);
    bool stores = candidate->cookie.role == ROLE_ALLOC_OUT;
    struct end_search search = {.entries = &file->entry_sites,
                                .placed = &placed,
                                .is_hot = candidate->hot,
                                .result_is_int = stores,
                                .result_is_stored = stores,
                                .has_no_headers = candidate->binding->allocator->stores_no_size,
                                .no_moves = planner->options->no_moves};
    struct end_sites ends = ends_choose(exits, &search);
    /* A hot site also says that its file serves the program's calls. */
    bool is_own = file == &planner->files[candidate->binding->file];
    if (ends.list.count < planner->budget.sites)
        planner->budget.sites -= ends.list.count;
    else
        planner->budget.sites = ends.list.count = 0;
    array_each (end, &ends.list)
        add_site(plan, candidate, end->address, end_cookie(file, end, candidate->cookie.flags),
                 candidate->hot && end->is_fast && is_own);
    array_free(&ends.list);
    table_free(&placed);
    return ends.gap;
}

/* The functions in which one entry point's calls can end: itself, and those of other files. */
struct trail {
    struct place {
        size_t file;
        uint64_t address;
    } places[1 + MAX_FOREIGN_FUNCTIONS];
    size_t count;
    const char *gap;
    bool can_end;
};

/* Adds the first function of that name from a file on. Returns false if it cannot. */
static bool extend_trail(struct planner *planner, struct trail *trail, uint64_t name, size_t file)
{
    struct symbol_definition found = {0};

    for (; !found.exported && file < planner->file_count && !is_spent(&planner->budget); file++)
        found = linkage_export(planner->files[file].object, name, &planner->budget.symbols);
    if (!found.exported || found.indirect)
        return false;
    for (size_t i = 0; i < trail->count; i++)
        if (trail->places[i].file == file - 1 && trail->places[i].address == found.address)
            return true;
    if (trail->count == COUNT_OF(trail->places))
        return false;
    trail->places[trail->count++] = (struct place){file - 1, found.address};
    return true;
}

/* A function that is jumped to needs no entry site: it returns with the stack pointer of the call.
 * A wrapper's pointer most likely leads to the function that the wrapper hides. */
static void follow_trail(struct planner *planner, const struct candidate *candidate,
                         struct trail *trail, struct place place)
{
    const struct file *file = open_file(planner, place.file);
    struct takeovers takeovers = {&file->allocating, &planner->allocating_names,
                                  &file->build.handlers, NULL, !planner->options->named.list.count};
    struct exits exits =
        exits_find_within(file->code, place.address, &takeovers, &planner->budget.instructions);
    const char *gap =
        is_spent(&planner->budget) ? NULL : add_ends(planner, candidate, file, &exits);
    bool is_followed = !exits.jumps_by_pointer && !exits.has_unread_code;

    if (exits.foreign_names.count > MAX_FOREIGN_FUNCTIONS)
        is_followed = false;
    else
        table_each (slot, &exits.foreign_names)
            is_followed &= extend_trail(planner, trail, table_key(&exits.foreign_names, slot), 0);
    if (exits.jumps_by_pointer && candidate->binding->definition.exported)
        extend_trail(planner, trail, candidate->binding->name, place.file + 1);
    if (gap || !is_followed)
        trail->gap = gap ? gap : exits.gap;
    /* A pointer may lead to an entry point. */
    trail->can_end |= (exits.returns.count && !gap) || exits.taken_over || exits.jumps_by_pointer;
    exits_free(&exits);
}

static void plan_ends(struct planner *planner, const struct candidate *candidate)
{
    const struct entry_binding *binding = candidate->binding;
    struct trail trail = {.places = {{binding->file, binding->definition.address}}, .count = 1};

    for (size_t i = 0; i < trail.count && !is_spent(&planner->budget); i++) {
        struct place place = trail.places[i];

        if (i && table_find(&planner->files[place.file].allocating, place.address))
            trail.can_end = true;
        else
            follow_trail(planner, candidate, &trail, place);
    }
    if (is_spent(&planner->budget)) {
        trail.gap = "the allocators have too much code to search for its returns";
        trail.can_end = false;
    }
    if (!trail.gap)
        return;
    planner->plans->list.items[candidate->plan].sites.items[candidate->site].cookie.flags |=
        PROBE_MAY_ESCAPE;
    if (!trail.can_end || planner->options->named.list.count)
        add_gap(planner, binding, trail.gap);
}

/* The hot functions choose their ends first, and the others share those where they can. */
static void plan_sites(struct planner *planner)
{
    merge_aliases_and_thunks(planner);
    survey(planner);
    array_each (candidate, &planner->candidates)
        if (!candidate->covered_by)
            plan_entry(planner, candidate);
    for (int hot = 1; hot >= 0; hot--)
        array_each (candidate, &planner->candidates)
            if (candidate->has_site && candidate->hot == hot && candidate->cookie.role != ROLE_FREE)
                plan_ends(planner, candidate);
}

static void add_candidate(struct planner *planner, const struct entry_binding *binding)
{
    if (binding->definition.indirect) {
        add_gap(planner, binding, "its code is chosen at run time");
        return;
    }

    const struct file *file = open_file(planner, binding->file);
    struct probe_cookie cookie =
        entry_point_cookie(binding->entry, build_size_rule(&file->build, binding->allocator));
    *array_add(&planner->candidates) = (struct candidate){
        .binding = binding, .cookie = cookie, .hot = binding->entry->hot && !binding->hidden};
}

static void planner_free(struct planner *planner)
{
    for (struct file *file = planner->files; file < planner->files + planner->file_count; file++) {
        build_free(&file->build);
        code_close(file->code);
        table_free(&file->entries);
        table_free(&file->allocating);
        table_free(&file->entry_sites);
    }
    free(planner->files);
    array_free(&planner->candidates);
    table_free(&planner->allocating_names);
    decoder_close(planner->decoder);
}

int probe_plan_process(struct object *const *objects, size_t count,
                       const struct probe_options *options, struct probe_plans *out,
                       struct error *error)
{
    struct planner planner = {.options = options,
                              .decoder = decoder_open(),
                              .allocating_names = TABLE_OF(bool),
                              .budget = whole_budget,
                              .plans = out};
    struct entry_bindings bindings = {0};
    int result = 0;

    *out = (struct probe_plans){0};
    if (!planner.decoder) {
        error_set(error, -ENOTSUP, "the Capstone library cannot decode this CPU's instructions");
        return error_remedy(error, -ENOTSUP, "install a Capstone that was built with them");
    }
    planner.files = memory_new(count + 1, sizeof(struct file));
    planner.file_count = count;
    for (size_t i = 0; i < count; i++)
        planner.files[i] = (struct file){.object = objects[i],
                                         .entries = TABLE_OF(bool),
                                         .allocating = TABLE_OF(bool),
                                         .entry_sites = TABLE_OF(bool)};
    if (!options->named.list.count)
        bindings = resolve_entry_points(objects, count);
    else if (!options->growth)
        result = named_resolve(&options->named, objects, count, planner.decoder, &bindings, error);
    array_each (binding, &bindings.list)
        if (!result && (bool)(binding->entry->flags & PROBE_GROWTH) == options->growth)
            add_candidate(&planner, binding);
    plan_sites(&planner);
    planner_free(&planner);
    array_free(&bindings.list);
    free(bindings.named_entries);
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
