#include "allocator/tcmalloc/caches.h"

#include <sys/param.h>

#define TRIES 16
#define LONGEST_LIST 65536 /* tcmalloc's own limit is 8,192, and a batch more */
/* The front of a list changes while it is followed. A block that has been allocated meanwhile can
 * lead anywhere, but hardly along a chain that ends within an eighth of the right length. */
#define LENGTH_TOLERANCE 8

struct cache_reader {
    const struct tcmalloc_statics *statics;
    struct read_cache *reads;
    struct slots *slots;
};

static bool take_list(struct cache_reader *reader, uint64_t head, uint32_t length,
                      uint32_t least_slack)
{
    struct block_set *set = &reader->slots->cached;
    uint32_t slack = MAX(length / LENGTH_TOLERANCE, least_slack);

    if (length > LONGEST_LIST || !block_set_follow(set, reader->reads, head, length + slack) ||
        set->list.count + slack < length)
        return false;
    block_set_add_list(set);
    return true;
}

static void count_fault(struct cache_reader *reader, bool has_changed)
{
    reader->slots->faults.changing_lists += has_changed;
    reader->slots->faults.broken_lists += !has_changed;
}

static void read_thread_list(struct cache_reader *reader, uint64_t address,
                             struct tcmalloc_thread_list list)
{
    bool is_still = false;

    for (int i = 0; i < TRIES; i++) {
        struct tcmalloc_thread_list before = list;

        /* A thread can be preempted between moving a block and counting it. */
        if (take_list(reader, list.head, list.length, is_still))
            return;
        read_cache_expire(reader->reads);
        if (image_read(reader->reads->image, address, &list, sizeof(list)))
            break;
        is_still = list.head == before.head && list.length == before.length;
    }
    /* A thread that is preempted in `free` can have the rest of its list in a register alone. */
    count_fault(reader, true);
}

/* Returns false if there is no cache at that address. */
static bool read_thread_cache(struct cache_reader *reader, uint64_t address,
                              struct tcmalloc_thread_cache *cache)
{
    unsigned gaps = image_read(reader->reads->image, address, cache, sizeof(*cache));

    reader->slots->faults.broken_lists += !!(gaps & READ_SWAPPED);
    if (gaps || !tcmalloc_is_thread_cache(reader->statics, cache->lists))
        return false;
    read_cache_expire(reader->reads);
    for (size_t class = 1; class < reader->statics->class_count; class ++)
        read_thread_list(reader, address + class * sizeof(*cache->lists), cache->lists[class]);
    return true;
}

/* Any word after the lists that leads to another cache is taken as a link. */
static void read_thread_caches(struct cache_reader *reader, struct tcmalloc_metadata *metadata)
{
    ARRAY(uint64_t) pending = {0};
    struct table seen = TABLE_OF(bool);
    struct tcmalloc_thread_cache cache;
    size_t found = 0;

    array_each (address, &reader->statics->thread_caches)
        *array_add(&pending) = *address;
    while (pending.count) {
        uint64_t address = pending.items[--pending.count];

        if (!address || address % 64 || address >= ADDRESS_LIMIT || table_find(&seen, address))
            continue;
        table_put(&seen, address);
        if (!read_thread_cache(reader, address, &cache))
            continue;
        found++;
        tcmalloc_metadata_add(metadata, address, address + sizeof(cache));
        for (size_t i = 0; i < COUNT_OF(cache.rest); i++)
            *array_add(&pending) = cache.rest[i];
    }
    reader->slots->faults.broken_lists += !found;
    array_free(&pending);
    table_free(&seen);
}

/* The batches are a stack, so the upper ones change most. They are read first. */
static void read_transfer_cache(struct cache_reader *reader, uint32_t class)
{
    uint64_t address =
        reader->statics->central_lists + class * sizeof(struct tcmalloc_central_list);
    uint32_t length = reader->statics->classes.batches[class];
    struct tcmalloc_central_list list;

    if (image_read(reader->reads->image, address, &list, sizeof(list)) ||
        list.batch_count > TRANSFER_SLOTS) {
        count_fault(reader, false);
        return;
    }
    read_cache_expire(reader->reads);
    for (uint32_t slot = list.batch_count; slot--;) {
        uint64_t first_head = list.batches[slot].head;
        bool has_changed = false;
        int tries = 0;

        while (slot < list.batch_count && !take_list(reader, list.batches[slot].head, length, 0)) {
            if (++tries == TRIES) {
                count_fault(reader, has_changed);
                break;
            }
            read_cache_expire(reader->reads);
            image_read(reader->reads->image, address, &list, sizeof(list));
            has_changed |= list.batches[slot].head != first_head;
        }
    }
}

void tcmalloc_read_caches(const struct tcmalloc_statics *statics, struct slots *slots,
                          struct tcmalloc_metadata *metadata)
{
    struct read_cache reads = read_cache_open(slots->walk->image, SHORT_LINE);
    struct cache_reader reader = {statics, &reads, slots};

    read_thread_caches(&reader, metadata);
    for (uint32_t class = 1; class < statics->class_count; class ++)
        read_transfer_cache(&reader, class);
    read_cache_close(&reads);
}
