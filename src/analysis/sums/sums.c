#include "analysis/sums/sums.h"

void profile_sums_init(struct profile_sums *sums, const struct catalog *catalog,
                       const struct profile_request *request)
{
    *sums = (struct profile_sums){
        .catalog = catalog, .request = request, .places = {TABLE_OF(uint32_t), TABLE_OF(uint32_t)}};
    stack_filter_init(&sums->stack_filter, catalog, request);
}

void profile_sums_free(struct profile_sums *sums)
{
    for (size_t i = 0; i < COUNT_OF(sums->places); i++)
        table_free(&sums->places[i]);
    array_free(&sums->entries);
    stack_filter_free(&sums->stack_filter);
}

static uint64_t key_of(const struct profile_sums *sums, const struct stack *stack)
{
    uint64_t thread = sums->request->split_threads ? (uint32_t)stack->thread : 0;

    if (sums->request->split_addresses)
        return (uint64_t)(stack - sums->catalog->stacks.items);
    return thread << 32 | stack->alike;
}

struct profile_entry *profile_sums_entry(struct profile_sums *sums, size_t stack, bool off_cpu)
{
    const struct catalog *catalog = sums->catalog;
    const struct stack *own = &catalog->stacks.items[stack];

    if (!stack_filter_admits(&sums->stack_filter, own))
        return NULL;

    uint32_t *place = table_put(&sums->places[off_cpu], key_of(sums, own));
    if (!*place) {
        bool is_split = sums->request->split_threads || sums->request->split_addresses;

        *array_add(&sums->entries) = (struct profile_entry){
            .stack = is_split ? own : &catalog->stacks.items[own->alike], .off_cpu = off_cpu};
        *place = (uint32_t)sums->entries.count;
    }
    return &sums->entries.items[*place - 1];
}

struct profile_entry *profile_sums_find(const struct profile_sums *sums, size_t stack)
{
    const struct stack *own = &sums->catalog->stacks.items[stack];
    const uint32_t *place = table_find(&sums->places[false], key_of(sums, own));

    return place && stack_filter_admits(&sums->stack_filter, own) ? &sums->entries.items[*place - 1]
                                                                  : NULL;
}
