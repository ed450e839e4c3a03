#include "trace/plan/planner.h"

#include <stdlib.h>

#define MAX_THUNK_CHAIN 8

struct planner planner_new(struct object *const *objects, size_t count, struct decoder *decoder,
                           struct probe_plans *plans)
{
    struct planner planner = {.decoder = decoder,
                              .files = memory_new(count + 1, sizeof(struct planned_file)),
                              .file_count = count,
                              .allocating_names = TABLE_OF(bool),
                              .plans = plans};

    for (size_t i = 0; i < count; i++)
        planner.files[i] = (struct planned_file){.object = objects[i],
                                                 .entries = TABLE_OF(bool),
                                                 .allocating = TABLE_OF(bool),
                                                 .entry_sites = TABLE_OF(bool)};
    return planner;
}

void planner_free(struct planner *planner)
{
    for (struct planned_file *file = planner->files; file < planner->files + planner->file_count;
         file++) {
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

struct planned_file *planner_open_file(struct planner *planner, size_t index)
{
    struct planned_file *file = &planner->files[index];

    if (!file->code) {
        file->code = code_open(file->object, planner->decoder);
        file->build = build_examine(file->object, file->code);
    }
    return file;
}

/* The first with this address, which stands for its aliases. */
static struct probe_candidate *candidate_at(struct planner *planner, size_t file, uint64_t address)
{
    array_each (candidate, &planner->candidates)
        if (candidate->binding->file == file && candidate->binding->definition.address == address)
            return candidate;
    return NULL;
}

static struct probe_candidate *candidate_named(struct planner *planner, uint64_t name)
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
static struct probe_candidate *thunk_target(struct planner *planner,
                                            const struct probe_candidate *thunk)
{
    size_t file = thunk->binding->file;
    uint64_t address = thunk->binding->definition.address;
    for (unsigned hops = 0; hops < MAX_THUNK_CHAIN; hops++) {
        struct instruction jump;
        if (!code_decode_first(planner->files[file].code, address, &jump))
            return NULL;
        if (jump.flow != FLOW_SLOT && jump.flow != FLOW_JUMP)
            return NULL;

        const struct got_slot *slot = code_slot_of(planner->files[file].code, &jump);
        if (slot || jump.flow == FLOW_SLOT)
            return slot ? candidate_named(planner, slot->name) : NULL;
        address = jump.target;
        struct probe_candidate *target = candidate_at(planner, file, address);
        if (target)
            return target;
    }
    return NULL;
}

static struct probe_candidate *final_cover(struct probe_candidate *candidate)
{
    while (candidate->covered_by)
        candidate = candidate->covered_by;
    return candidate;
}

static void cover(struct probe_candidate *candidate, struct probe_candidate *by)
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
        struct probe_candidate *first =
            candidate_at(planner, alias->binding->file, alias->binding->definition.address);
        if (first->cookie.role != ROLE_FREE)
            first->cookie.flags |= alias->cookie.flags & PROBE_MAY_THROW;
        cover(alias, first);
    }
    array_each (thunk, &planner->candidates) {
        struct probe_candidate *target = thunk->covered_by ? NULL : thunk_target(planner, thunk);
        if (!target || !same_call(&thunk->cookie, &target->cookie))
            continue;
        /* Whatever the thunk may throw comes from its target. */
        final_cover(target)->cookie.flags |= thunk->cookie.flags & PROBE_MAY_THROW;
        cover(thunk, target);
    }
}

void planner_add_gap(struct planner *planner, const struct entry_binding *binding,
                     const char *reason)
{
    *array_add(&planner->plans->gaps) =
        (struct probe_gap){binding->allocator->name, binding->entry->name, reason};
}

void planner_add_candidate(struct planner *planner, const struct entry_binding *binding)
{
    if (binding->definition.indirect) {
        planner_add_gap(planner, binding, "its code is chosen at run time");
        return;
    }

    const struct planned_file *file = planner_open_file(planner, binding->file);
    struct probe_cookie cookie =
        entry_point_cookie(binding->entry, build_size_rule(&file->build, binding->allocator));
    *array_add(&planner->candidates) = (struct probe_candidate){
        .binding = binding, .cookie = cookie, .hot = binding->entry->hot && !binding->hidden};
}

void planner_relate(struct planner *planner)
{
    merge_aliases_and_thunks(planner);
    array_each (candidate, &planner->candidates) {
        const struct entry_binding *binding = candidate->binding;
        struct planned_file *file = &planner->files[binding->file];

        table_put(&file->entries, binding->definition.address);
        if (candidate->cookie.role == ROLE_FREE)
            continue;
        table_put(&file->allocating, binding->definition.address);
        if (binding->definition.exported)
            table_put(&planner->allocating_names, binding->name);
    }
}
