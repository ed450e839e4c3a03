/* The bounds are given in docs/reference/leak-check.md. */
#include "analysis/leak_check/runtime_blocks.h"
#include "analysis/profile/profile.h"

#include <sys/param.h>

/* glibc keeps the stacks of threads that were joined up to this size, each with its blocks. */
#define STACK_CACHE_BYTES (40 << 20)
#define DEFAULT_CACHED_STACKS 4         /* of 8 MiB and a guard page */
#define SMALLEST_STACK_BYTES (16 << 10) /* PTHREAD_STACK_MIN */
/* A pool has about a thread for each CPU. More that never end are a leak too. */
#define MOST_RUNNING_THREADS 256
/* What repeated calls may add to a list, beyond one allocation. */
#define MOST_REPEATED_BYTES 2048

/* From one path of calls. A loop over a few names cannot be told from one that has only begun to
 * leak. */
static const int64_t most_blocks[KEEPING_COUNT] = {
    [KEEPS_ONCE] = INT64_MAX, [KEEPS_BUFFERS] = 3,   [KEEPS_ENTRIES] = 16,     [KEEPS_HANDLES] = 16,
    [KEEPS_SETUP] = 64,       [KEEPS_LOOKUPS] = 512, [KEEPS_THREAD_DATA] = 16,
};

struct path {
    enum keeping keeping;
    struct quantity live;
    struct quantity allocated;
    struct id_list stacks; /* the `alike` of each */
};

/* By addresses, since without source lines all the calls in one function read the same. A call
 * counts once however often it recurs, or a leak could hide in a stack for each depth. */
static uint64_t path_key(const struct stack *stack)
{
    uint64_t key = hash_bytes(&stack->process, sizeof(stack->process), 0);
    struct table seen = TABLE_OF(bool);

    for (uint32_t i = 0; i < stack->depth; i++)
        table_put(&seen, hash_bytes(&stack->locations[i], sizeof(*stack->locations), 1));
    table_each (slot, &seen)
        key += table_key(&seen, slot);
    table_free(&seen);
    return key;
}

static void add_live(struct runtime_blocks *runtime, const struct profile_entry *entry)
{
    enum keeping keeping = runtime_keeping(runtime->aggregator->catalog, entry->stack);

    if (!keeping)
        return;

    /* All the threads of a process share one cache, wherever they were started. */
    uint64_t key = keeping == KEEPS_THREADS ? entry->stack->process : path_key(entry->stack);
    struct path *path = table_put(&runtime->paths, key);
    path->keeping = keeping;
    quantity_add(&path->live, entry->amount, 1);
    *array_add(&path->stacks.list) = entry->stack->alike;
    *(enum exemption *)table_put(&runtime->exemptions, entry->stack->alike) = EXEMPTION_CERTAIN;
}

static void add_allocated(struct runtime_blocks *runtime, const struct profile_entry *entry)
{
    struct path *path = table_find(&runtime->paths, path_key(entry->stack));

    if (path)
        quantity_add(&path->allocated, entry->amount, 1);
}

static void add_mapped(struct runtime_blocks *runtime, const struct profile_entry *entry)
{
    if (runtime_starts_thread(runtime->aggregator->catalog, entry->stack))
        quantity_add(table_put(&runtime->threads, entry->stack->process), entry->amount, 1);
}

static void add_each(struct runtime_blocks *runtime, enum view view,
                     void (*add)(struct runtime_blocks *, const struct profile_entry *))
{
    struct profile profile;

    profile_build(runtime->aggregator,
                  &(struct profile_request){.view = view, .split_addresses = true}, &profile);
    array_each (entry, &profile.entries) {
        const struct process_totals *totals =
            aggregator_totals_of(runtime->aggregator, entry->stack);

        if (totals && process_is_counted_for_life(runtime->aggregator, totals))
            add(runtime, entry);
    }
    profile_free(&profile);
}

static bool knows_threads(const struct runtime_blocks *runtime)
{
    return runtime->aggregator->sampling.mappings && !runtime->aggregator->losses[LOSS_MAPPINGS];
}

/* Of the stacks that the process still had, how many fit into the cache. */
static int64_t cached_threads(const struct runtime_blocks *runtime, uint32_t process)
{
    const struct quantity *mapped = table_find(&runtime->threads, process);

    if (!knows_threads(runtime) || !mapped || mapped->actual <= 0)
        return DEFAULT_CACHED_STACKS;

    double share = MIN((double)STACK_CACHE_BYTES / (double)mapped->actual, 1);
    return (int64_t)MIN(share * (double)mapped->blocks, INT32_MAX);
}

static int64_t running_threads(const struct runtime_blocks *runtime, uint32_t process)
{
    const uint64_t *running = table_find(&runtime->running, process);

    return running ? (int64_t)MIN(*running, MOST_RUNNING_THREADS) : 0;
}

/* A list that grows by realloc stays one block, so its blocks do not show that it grows. */
static double repeated_bytes(const struct path *path)
{
    return (double)path->live.actual -
           (double)path->allocated.actual / (double)MAX(path->allocated.blocks, 1);
}

static enum exemption exemption_of(const struct runtime_blocks *runtime, const struct path *path,
                                   uint32_t process)
{
    int64_t most = most_blocks[path->keeping], blocks = path->live.blocks;

    if (path->keeping == KEEPS_ENTRIES && repeated_bytes(path) > MOST_REPEATED_BYTES)
        return EXEMPTION_NONE;
    if (path->keeping != KEEPS_THREADS && path->keeping != KEEPS_THREAD_DATA)
        return blocks <= most ? EXEMPTION_CERTAIN : EXEMPTION_NONE;
    if (blocks <= most + cached_threads(runtime, process) + running_threads(runtime, process))
        return EXEMPTION_CERTAIN;
    /* An older recording does not say how many threads ran at the exit, either. */
    most += STACK_CACHE_BYTES / SMALLEST_STACK_BYTES + MOST_RUNNING_THREADS;
    return !knows_threads(runtime) && blocks <= most ? EXEMPTION_POSSIBLE : EXEMPTION_NONE;
}

void runtime_blocks_init(struct runtime_blocks *runtime, const struct aggregator *aggregator)
{
    *runtime = (struct runtime_blocks){.aggregator = aggregator,
                                       .paths = TABLE_OF(struct path),
                                       .threads = TABLE_OF(struct quantity),
                                       .running = TABLE_OF(uint64_t),
                                       .exemptions = TABLE_OF(enum exemption)};
    add_each(runtime, VIEW_LIVE, add_live);
    if (!runtime->paths.count)
        return;
    add_each(runtime, VIEW_ALLOC, add_allocated);
    add_each(runtime, VIEW_MMAP, add_mapped);
    array_each (noted, &aggregator->marks)
        if (noted->mark.kind == MARK_THREADS)
            *(uint64_t *)table_put(&runtime->running, noted->mark.process) = noted->mark.size;
    table_each (slot, &runtime->paths) {
        const struct path *path = table_value(&runtime->paths, slot);

        array_each (alike, &path->stacks.list) {
            enum exemption *exemption = table_find(&runtime->exemptions, *alike);
            enum exemption here =
                exemption_of(runtime, path, aggregator->catalog->stacks.items[*alike].process);

            *exemption = MIN(*exemption, here);
        }
    }
}

void runtime_blocks_free(struct runtime_blocks *runtime)
{
    table_each (slot, &runtime->paths)
        array_free(&((struct path *)table_value(&runtime->paths, slot))->stacks.list);
    table_free(&runtime->paths);
    table_free(&runtime->threads);
    table_free(&runtime->running);
    table_free(&runtime->exemptions);
}

enum exemption runtime_blocks_exemption(const struct runtime_blocks *runtime,
                                        const struct stack *stack)
{
    const enum exemption *exemption = table_find(&runtime->exemptions, stack->alike);

    return exemption ? *exemption : EXEMPTION_NONE;
}
