#include "trace/plan/call_ends.h"

#include "binary/code/ends.h"

/* How many functions of other files one entry point is followed into. */
#define MAX_FOREIGN_FUNCTIONS 8

/* What is left for finding where the calls of all of a process's entry points end. A crafted file
 * could otherwise hold up the capture thread for minutes. */
struct allowance {
    size_t instructions;
    size_t sites;   /* one that entry points share counts for each */
    size_t symbols; /* that are read to follow jumps to other files */
};

/* docs/reference/limits.md compares these with what real allocators need. */
static const struct allowance whole_allowance = {
    .instructions = 1U << 19, .sites = 1U << 13, .symbols = 1U << 24};

struct search {
    struct planner *planner;
    struct allowance left;
    bool are_named;
    bool no_moves;
};

static bool is_spent(const struct allowance *left)
{
    return !left->instructions || !left->sites || !left->symbols;
}

static struct probe_cookie end_cookie(const struct planned_file *file, const struct end_site *site,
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
static struct table placed_in(const struct planner *planner, const struct planned_file *file)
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

/* Returns why some exit has no site, or NULL. Sets `*can_end` if any has one. */
static const char *add_ends(struct search *search, const struct probe_candidate *candidate,
                            const struct planned_file *file, const struct exits *exits,
                            bool *can_end)
{
    if (!exits->returns.count && !exits->restarts.count)
        return NULL;

    struct probe_plan *plan =
        probe_plans_put(search->planner->plans, file->object, candidate->binding->allocator->name);
    struct table placed = placed_in(search->planner, file);
    bool stores = candidate->cookie.role == ROLE_ALLOC_OUT;
    struct end_search wanted = {.entries = &file->entry_sites,
                                .placed = &placed,
                                .is_hot = candidate->hot,
                                .result_is_int = stores,
                                .result_is_stored = stores,
                                .has_no_headers = candidate->binding->allocator->stores_no_size,
                                .no_moves = search->no_moves};
    struct end_sites ends = ends_choose(exits, &wanted);
    /* A hot site also says that its file serves the program's calls. */
    bool is_own = file == &search->planner->files[candidate->binding->file];
    if (ends.list.count < search->left.sites)
        search->left.sites -= ends.list.count;
    else
        search->left.sites = ends.list.count = 0;
    array_each (end, &ends.list) {
        *can_end |= end->end.if_true != END_RESTARTS;
        probe_plan_put(plan, end->address,
                       (struct probe_site){.cookie = end_cookie(file, end, candidate->cookie.flags),
                                           .hot = candidate->hot && end->is_fast && is_own,
                                           .function = candidate->binding->entry->name});
    }
    array_free(&ends.list);
    table_free(&placed);
    return ends.gap;
}

/* The functions in which one entry point's calls can end: itself, and those of other files. */
struct tail_calls {
    struct callee {
        size_t file;
        uint64_t address;
    } callees[1 + MAX_FOREIGN_FUNCTIONS];
    size_t count;
    const char *gap;
    bool can_end;
};

/* Adds the first function of that name from a file on. Returns false if it cannot. */
static bool add_tail_call(struct search *search, struct tail_calls *calls, uint64_t name,
                          size_t file)
{
    struct symbol_definition found = {0};

    for (; !found.exported && file < search->planner->file_count && !is_spent(&search->left);
         file++)
        found = linkage_export(search->planner->files[file].object, name, &search->left.symbols);
    if (!found.exported || found.indirect)
        return false;
    for (size_t i = 0; i < calls->count; i++)
        if (calls->callees[i].file == file - 1 && calls->callees[i].address == found.address)
            return true;
    if (calls->count == COUNT_OF(calls->callees))
        return false;
    calls->callees[calls->count++] = (struct callee){file - 1, found.address};
    return true;
}

/* A function that is jumped to needs no entry site: it returns with the stack pointer of the call.
 * A wrapper's pointer most likely leads to the function that the wrapper hides. */
static void search_function(struct search *search, const struct probe_candidate *candidate,
                            struct tail_calls *calls, struct callee callee)
{
    const struct planned_file *file = planner_open_file(search->planner, callee.file);
    struct takeovers takeovers = {&file->allocating, &search->planner->allocating_names,
                                  &file->build.handlers, NULL, !search->are_named};
    struct exits exits =
        exits_find_within(file->code, callee.address, &takeovers, &search->left.instructions);
    const char *gap =
        is_spent(&search->left) ? NULL : add_ends(search, candidate, file, &exits, &calls->can_end);
    bool is_followed = !exits.jumps_by_pointer && !exits.has_unread_code;

    if (exits.foreign_names.count > MAX_FOREIGN_FUNCTIONS)
        is_followed = false;
    else
        table_each (slot, &exits.foreign_names)
            is_followed &= add_tail_call(search, calls, table_key(&exits.foreign_names, slot), 0);
    if (exits.jumps_by_pointer && candidate->binding->definition.exported)
        add_tail_call(search, calls, candidate->binding->name, callee.file + 1);
    if (gap || !is_followed)
        calls->gap = gap ? gap : exits.gap;
    /* A pointer may lead to an entry point. */
    calls->can_end |= exits.taken_over || exits.jumps_by_pointer;
    exits_free(&exits);
}

static void plan_candidate(struct search *search, const struct probe_candidate *candidate)
{
    const struct entry_binding *binding = candidate->binding;
    struct tail_calls calls = {.callees = {{binding->file, binding->definition.address}},
                               .count = 1};

    for (size_t i = 0; i < calls.count && !is_spent(&search->left); i++) {
        struct callee callee = calls.callees[i];

        if (i && table_find(&search->planner->files[callee.file].allocating, callee.address))
            calls.can_end = true;
        else
            search_function(search, candidate, &calls, callee);
    }
    if (is_spent(&search->left)) {
        calls.gap = "the allocators have too much code to search for its returns";
        calls.can_end = false;
    }
    if (!calls.gap)
        return;
    search->planner->plans->list.items[candidate->plan].sites.items[candidate->site].cookie.flags |=
        PROBE_MAY_ESCAPE;
    if (!calls.can_end || search->are_named)
        planner_add_gap(search->planner, binding, calls.gap);
}

/* The hot functions choose their ends first, and the others share those where they can. */
void call_ends_plan(struct planner *planner, bool are_named, bool no_moves)
{
    struct search search = {planner, whole_allowance, are_named, no_moves};

    for (int hot = 1; hot >= 0; hot--)
        array_each (candidate, &planner->candidates)
            if (candidate->has_site && candidate->hot == hot && candidate->cookie.role != ROLE_FREE)
                plan_candidate(&search, candidate);
}
