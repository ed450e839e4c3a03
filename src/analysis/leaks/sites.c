#include "analysis/leaks/sites.h"
#include "analysis/leaks/thresholds.h"
#include "model/own_frames.h"

#include <math.h>
#include <string.h>

/* Past so many calls, other allocations have the same ones because they are the same code. */
#define MOST_WRAPPERS 4
#define COMPARED_CALLS 32
/* Fewer stacks are read more easily one by one. */
#define SMALLEST_GROUP 4

/* The allocations that have some innermost calls. */
struct traffic {
    double suspect;
    double innocent;
    double witnesses; /* of the suspects */
};

struct choosing {
    const struct aggregator *aggregator;
    struct profile_sums *sums;
    struct table traffic; /* by the hash of those calls, for those of suspects */
    struct calls calls;
};

static uint64_t hash_call(const struct call *call, uint64_t inner)
{
    return hash_bytes(&call->source, sizeof(call->source), inner);
}

static void note_suspect(struct choosing *choosing, const struct stack *stack)
{
    uint64_t hash = stack->process;

    catalog_calls(choosing->aggregator->catalog, stack, &choosing->calls);
    for (size_t i = 0; i < MIN(choosing->calls.list.count, COMPARED_CALLS); i++)
        table_put(&choosing->traffic, hash = hash_call(&choosing->calls.list.items[i], hash));
}

static void note_allocations(struct choosing *choosing, size_t index)
{
    const struct stack *stack = &choosing->aggregator->catalog->stacks.items[index];
    const struct heap_stats *stats = choosing->aggregator->stacks.items[index].heap;
    const struct profile_entry *entry = profile_sums_find(choosing->sums, index);
    uint64_t hash = stack->process;
    bool is_suspect = entry && entry->suspicion.evidence;

    /* One whose blocks have mostly stayed may be another caller of the leak. */
    if (!stats || stats->allocated.blocks <= 0 ||
        (!is_suspect && entry &&
         2 * quantity_seen(entry->amount) > quantity_seen(stats->allocated)))
        return;
    catalog_calls(choosing->aggregator->catalog, stack, &choosing->calls);
    array_each (call, &choosing->calls.list) {
        struct traffic *traffic = table_find(&choosing->traffic, hash = hash_call(call, hash));

        if (!traffic)
            return;
        *(is_suspect ? &traffic->suspect : &traffic->innocent) += (double)stats->allocated.blocks;
        traffic->witnesses += is_suspect ? quantity_seen(entry->amount) : 0;
    }
}

/* Other callers of a leak seem innocent while its few witnesses happen to miss them. */
static bool may_all_leak(const struct traffic *traffic)
{
    double share = traffic->suspect / (traffic->suspect + traffic->innocent);

    return pow(share, fmax(traffic->witnesses, 1)) > MINOR_SHARE;
}

/* Whoever touches or maps memory inside an allocator of the program's own shares no calls with the
 * allocations, so there only the name tells. It also does where there is no line to point to. */
static bool is_wrapper(const struct choosing *choosing, const struct profile_entry *entry,
                       const struct call *call, uint64_t hash)
{
    const struct traffic *traffic = table_find(&choosing->traffic, hash);
    const char *name = catalog_name(choosing->aggregator->catalog, call->source.function) ?: "";
    enum evidence evidence = entry->suspicion.evidence;
    bool is_named_so = strcasestr(name, "alloc");

    if (evidence == EVIDENCE_TOUCHED || evidence == EVIDENCE_MAPPED)
        return is_named_so;
    if (traffic && traffic->innocent > traffic->suspect)
        return is_named_so || !may_all_leak(traffic);
    return is_named_so && !call->source.line;
}

static uint32_t choose_site(struct choosing *choosing, const struct profile_entry *entry)
{
    const struct catalog *catalog = choosing->aggregator->catalog;
    struct calls *calls = &choosing->calls;
    uint64_t hash = entry->stack->process;
    unsigned wrappers = 0;

    catalog_calls(catalog, entry->stack, calls);

    const struct call *leading = calls_leading(catalog, calls);
    if (!leading)
        return 0;
    array_each (call, &calls->list) {
        hash = hash_call(call, hash);
        if (call < leading || !call_is_own(catalog, call) ||
            (call > leading && !catalog->locations.items[call->location - 1].named))
            continue;
        if (!is_wrapper(choosing, entry, call, hash))
            return (uint32_t)(call - calls->list.items);
        if (!call->inlined && ++wrappers > MOST_WRAPPERS)
            break;
    }
    return (uint32_t)(leading - calls->list.items);
}

uint64_t site_key(const struct catalog *catalog, const struct profile_entry *entry)
{
    uint64_t hash = (uint64_t)entry->stack->process * CAUSE_COUNT + entry->suspicion.cause;
    struct calls calls = {0};

    catalog_calls(catalog, entry->stack, &calls);
    if (entry->suspicion.site < calls.list.count)
        hash = hash_call(&calls.list.items[entry->suspicion.site], hash);
    array_free(&calls.list);
    return hash;
}

struct site_group {
    struct leak_group group;
    const struct stack *first;
};

static uint32_t shared_calls(struct choosing *choosing, const struct stack *one,
                             const struct stack *other)
{
    struct calls calls = {0};
    uint32_t count = 0;

    catalog_calls(choosing->aggregator->catalog, one, &calls);
    catalog_calls(choosing->aggregator->catalog, other, &choosing->calls);
    while (count < MIN(calls.list.count, choosing->calls.list.count) &&
           hash_call(&calls.list.items[count], 0) ==
               hash_call(&choosing->calls.list.items[count], 0))
        count++;
    array_free(&calls.list);
    return count;
}

static bool can_be_grouped(const struct suspicion *suspicion)
{
    return suspicion->evidence >= EVIDENCE_SCANNED && suspicion->evidence != EVIDENCE_NO_STACK;
}

static void join_group(struct choosing *choosing, struct site_group *own,
                       const struct profile_entry *entry)
{
    struct leak_group *group = &own->group;
    uint32_t shared = shared_calls(choosing, own->first ?: entry->stack, entry->stack);

    group->shared_calls = own->first ? MIN(group->shared_calls, shared) : shared;
    own->first = own->first ?: entry->stack;
    group->stacks++;
    group->rate += entry->suspicion.rate;
    /* How the witnesses fell among its stacks does not change the sum. */
    group->range = (struct range){group->rate * MOST_OF_IT, group->rate / MOST_OF_IT};
}

static void group_by_site(struct choosing *choosing, uint32_t groups)
{
    const struct catalog *catalog = choosing->aggregator->catalog;
    struct table sites = TABLE_OF(struct site_group);

    array_each (entry, &choosing->sums->entries)
        if (can_be_grouped(&entry->suspicion))
            join_group(choosing, table_put(&sites, site_key(catalog, entry)), entry);
    array_each (entry, &choosing->sums->entries) {
        struct site_group *own =
            can_be_grouped(&entry->suspicion) ? table_find(&sites, site_key(catalog, entry)) : NULL;

        if (!own || own->group.stacks < SMALLEST_GROUP || !own->group.shared_calls)
            continue;
        own->group.number = own->group.number ?: ++groups;
        entry->suspicion.group = own->group;
    }
    table_free(&sites);
}

void sites_choose(const struct aggregator *aggregator, struct profile_sums *sums, uint32_t groups)
{
    struct choosing choosing = {aggregator, sums, .traffic = TABLE_OF(struct traffic)};
    struct table processes = TABLE_OF(bool);

    array_each (entry, &sums->entries) {
        if (!entry->suspicion.evidence)
            continue;
        note_suspect(&choosing, entry->stack);
        table_put(&processes, entry->stack->process);
    }
    table_each (slot, &processes) {
        const struct process_heap *heap =
            table_find(&aggregator->heaps, table_key(&processes, slot));

        array_each (index, &heap->stacks.list)
            note_allocations(&choosing, *index);
    }
    array_each (entry, &sums->entries)
        if (entry->suspicion.evidence)
            entry->suspicion.site = choose_site(&choosing, entry);
    group_by_site(&choosing, groups);
    table_free(&processes);
    table_free(&choosing.traffic);
    array_free(&choosing.calls.list);
}

struct coverage {
    double growth;
    double allocations;
    const struct stack *counted; /* the last, so that recursion counts once */
};

static void cover(const struct catalog *catalog, const struct stack *stack, struct table *functions,
                  struct coverage term)
{
    struct calls calls = {0};

    catalog_calls(catalog, stack, &calls);
    array_each (call, &calls.list) {
        struct coverage *own = table_put(functions, call->source.function);

        if (own->counted != stack)
            *own = (struct coverage){own->growth + term.growth, own->allocations + term.allocations,
                                     stack};
    }
    array_free(&calls.list);
}

bool sites_common_caller(const struct aggregator *aggregator, struct entry_run suspects,
                         const struct profile_entry *lead, struct call *out)
{
    const struct catalog *catalog = aggregator->catalog;
    const struct process_heap *heap = table_find(&aggregator->heaps, lead->stack->process);
    struct table functions = TABLE_OF(struct coverage);
    struct coverage all = {0};
    struct calls calls = {0};
    const struct call *found = NULL;

    array_each (entry, &suspects) {
        if (entry->stack->process != lead->stack->process ||
            entry->suspicion.cause != lead->suspicion.cause ||
            entry->suspicion.evidence == EVIDENCE_NO_STACK)
            continue;
        all.growth += entry->suspicion.rate;
        cover(catalog, entry->stack, &functions,
              (struct coverage){.growth = entry->suspicion.rate});
    }
    array_each (index, &heap->stacks.list) {
        const struct heap_stats *stats = aggregator->stacks.items[*index].heap;
        struct coverage term = {.allocations = stats ? (double)stats->allocated.blocks : 0};

        all.allocations += term.allocations;
        cover(catalog, &catalog->stacks.items[*index], &functions, term);
    }
    catalog_calls(catalog, lead->stack, &calls);
    for (size_t i = lead->suspicion.site; i < calls.list.count && !(found && found->source.line);
         i++) {
        const struct call *call = &calls.list.items[i];
        const struct coverage *own = table_find(&functions, call->source.function);

        if (own && own->growth >= MOST_OF_IT * all.growth &&
            own->allocations < MOST_OF_IT * all.allocations && call_is_own(catalog, call) &&
            catalog->locations.items[call->location - 1].named && (!found || call->source.line))
            *out = *(found = call);
    }
    array_free(&calls.list);
    table_free(&functions);
    return found;
}
