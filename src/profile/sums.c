#include "sums.h"

#include <stdlib.h>
#include <string.h>

static int32_t thread_number(const char *text)
{
    char *end;
    long number = text ? strtol(text, &end, 10) : 0;

    return number > 0 && number <= INT32_MAX && !*end ? (int32_t)number : 0;
}

static bool is_thread(const struct catalog *catalog, const struct stack *stack, int32_t number,
                      const char *name)
{
    return stack->thread &&
           (stack->thread == number || !strcmp(catalog_thread_name(catalog, stack), name));
}

bool catalog_has_thread(const struct catalog *catalog, const char *thread)
{
    int32_t number = thread_number(thread);

    array_each (stack, &catalog->stacks)
        if (is_thread(catalog, stack, number, thread))
            return true;
    return false;
}

void profile_sums_init(struct profile_sums *sums, const struct catalog *catalog,
                       const struct profile_request *request)
{
    *sums = (struct profile_sums){.catalog = catalog,
                                  .request = request,
                                  .thread = thread_number(request->thread),
                                  .places = {TABLE_OF(uint32_t), TABLE_OF(uint32_t)}};
}

void profile_sums_free(struct profile_sums *sums)
{
    for (size_t i = 0; i < COUNT_OF(sums->places); i++)
        table_free(&sums->places[i]);
    array_free(&sums->entries);
}

struct profile_entry *profile_sums_entry(struct profile_sums *sums, size_t stack, bool off_cpu)
{
    const struct profile_request *request = sums->request;
    const struct catalog *catalog = sums->catalog;
    const struct stack *own = &catalog->stacks.items[stack];

    if ((request->pid && catalog_process(catalog, own->process)->pid != request->pid) ||
        (request->thread && !is_thread(catalog, own, sums->thread, request->thread)))
        return NULL;

    uint64_t thread = request->split_threads ? (uint32_t)own->thread : 0;
    uint32_t *place = table_put(&sums->places[off_cpu], thread << 32 | own->alike);
    if (!*place) {
        *array_add(&sums->entries) = (struct profile_entry){
            .stack = request->split_threads ? own : &catalog->stacks.items[own->alike],
            .off_cpu = off_cpu};
        *place = (uint32_t)sums->entries.count;
    }
    return &sums->entries.items[*place - 1];
}
