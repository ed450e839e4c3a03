#include "runtime/python/next_blocks.h"

#include "runtime/python/objects.h"
#include "runtime/python/pools.h"

#include <sys/param.h>

#define MOST_USED_POOLS 32

static uint64_t block_in_pool(const struct runtime_memory *memory, uint64_t pool,
                              struct pool_header header, uint64_t ahead)
{
    struct free_blocks free;

    pool_read_free_blocks(memory, pool, &header, &free);
    return free.count ? pool_block(pool, header.size_class, free.indexes[ahead % free.count]) : 0;
}

/* Pools come from the first of the arenas that have room, the emptied ones first. The kernel puts a
 * new arena just below the latest, unless something else has been mapped there. */
static uint64_t pool_ahead(const struct runtime_memory *memory, struct pool_roots roots,
                           uint64_t ahead)
{
    struct arena_records records = arena_records_read(memory, runtime_word(memory, roots.arenas));
    struct arena_record first = {0};
    uint64_t lowest = UINT64_MAX;
    struct pool_header header;

    array_each (record, &records.list) {
        if (!arena_is_sound(record))
            continue;
        lowest = MIN(lowest, record->address);
        if (record->free_pools && !record->previous)
            first = *record;
    }
    array_free(&records.list);
    if (lowest == UINT64_MAX)
        return 0;
    if (ahead >= first.free_pools) {
        uint64_t pools = POOLS_PER_ARENA - (lowest % POOL_BYTES != 0);

        ahead -= first.free_pools;
        first.address = lowest - (1 + ahead / pools) * ARENA_BYTES;
        return arena_first_pool(&first) + ahead % pools * POOL_BYTES;
    }
    for (uint64_t pool = first.emptied_pools; pool && pool_header_read(memory, pool, &header);
         pool = header.next)
        if (!ahead--)
            return pool;
    return first.unused_pool + ahead * POOL_BYTES;
}

uint64_t pymalloc_block_ahead(const struct runtime_memory *memory, struct pool_roots roots,
                              unsigned size_class, uint64_t ahead, double class_share)
{
    uint64_t pool = runtime_word(memory, roots.used_pools + size_class * 2 * sizeof(uint64_t));
    unsigned capacity = pool_capacity(size_class);
    struct pool_header header;

    for (int i = 1; pool % POOL_BYTES == 0 && pool_header_read(memory, pool, &header); i++) {
        if (ahead < capacity - header.blocks_in_use || i == MOST_USED_POOLS)
            return block_in_pool(memory, pool, header, ahead);
        ahead -= capacity - header.blocks_in_use;
        pool = header.next;
    }
    pool = pool_ahead(memory, roots, (uint64_t)((double)ahead / capacity / class_share));
    return pool ? pool_block(pool, size_class, (unsigned)(ahead % capacity)) : 0;
}

enum block_fit pymalloc_block_at(const struct runtime_memory *memory, uint64_t address,
                                 uint64_t *size)
{
    struct pool_header header;

    if (!pool_header_read(memory, pool_of(address), &header) || !header.blocks_in_use)
        return FIT_NO_POOL;

    uint64_t offset = address - pool_block(pool_of(address), header.size_class, 0);
    *size = pooled_size_of(header.size_class);
    return offset % *size || offset / *size >= pool_capacity(header.size_class) ? FIT_NONE
                                                                                : FIT_BLOCK;
}

struct type_reader {
    const struct python *python;
    const struct runtime_memory *memory;
    struct python_type type;
};

static const struct python_type *read_type(void *context, uint64_t address)
{
    struct type_reader *reader = context;

    reader->type = python_type_read(reader->python, reader->memory, address);
    return &reader->type;
}

enum object_layout python_layout_at(const struct python *python,
                                    const struct runtime_memory *memory, uint64_t block,
                                    uint64_t size)
{
    struct type_reader reader = {python, memory, {0}};
    uint64_t words[OBJECT_HEADER_WORDS];

    if (!memory->read(memory, block, words, MIN(size, sizeof(words))))
        return LAYOUT_COUNT;
    return python_object_in(words, size, read_type, &reader) ? reader.type.layout : LAYOUT_BUFFER;
}
