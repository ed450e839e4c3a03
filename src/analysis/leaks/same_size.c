#include "analysis/leaks/same_size.h"
#include "analysis/leaks/thresholds.h"
#include "model/own_frames.h"

#include <math.h>

struct caller {
    struct call call;
    double seen;
};

/* Only the mean is known, and that of varying sizes is seldom just this one. */
static bool has_size(struct quantity allocated, uint64_t size)
{
    return allocated.blocks > 0 &&
           fabs((double)allocated.actual / (double)allocated.blocks - (double)size) <
               fmax(1, (double)size / (double)allocated.blocks);
}

char *same_size_caller(const struct aggregator *aggregator, uint32_t process, uint64_t size)
{
    const struct catalog *catalog = aggregator->catalog;
    const struct process_heap *heap = table_find(&aggregator->heaps, process);
    struct table callers = TABLE_OF(struct caller);
    struct caller most = {0};
    struct calls calls = {0};
    double all = 0;

    array_each (index, &heap->stacks.list) {
        const struct heap_stats *stats = aggregator->stacks.items[*index].heap;

        if (!stats || !has_size(stats->allocated, size))
            continue;
        all += quantity_seen(stats->allocated);
        catalog_calls(catalog, &catalog->stacks.items[*index], &calls);

        const struct call *call = calls_leading(catalog, &calls);
        if (!call)
            continue;

        struct caller *own =
            table_put(&callers, hash_bytes(&call->source, sizeof(call->source), 0));
        *own = (struct caller){*call, own->seen + quantity_seen(stats->allocated)};
        most = own->seen > most.seen ? *own : most;
    }
    array_free(&calls.list);
    table_free(&callers);
    return most.seen >= fmax(FEWEST_SEEN, MOST_OF_IT * all) ? call_short_text(catalog, &most.call)
                                                            : NULL;
}
