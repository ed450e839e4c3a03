#include "runtime/python/pools.h"

#include <string.h>
#include <sys/param.h>

/* A terabyte of them. */
#define MOST_ARENAS (1U << 20)
#define FEWEST_RECORDS 16
#define RECORDS_AT_ONCE 1024

bool arena_is_sound(const struct arena_record *record)
{
    uint64_t first = arena_first_pool(record);

    return record->address && record->address % MIN_PAGE_SIZE == 0 &&
           record->pools == POOLS_PER_ARENA - (first != record->address) &&
           record->free_pools <= record->pools && record->unused_pool % POOL_BYTES == 0 &&
           record->unused_pool - first <= record->pools * POOL_BYTES;
}

static bool is_vacant(const struct arena_record *record, uint64_t array)
{
    return !record->address && (record->next - array) % sizeof(*record) == 0 &&
           record->next - array < MOST_ARENAS * sizeof(*record);
}

/* The array's length is a power of two. One record ends the list of vacant ones, and one can be
 * caught while it changes, so a part counts if nearly all of it looks right. */
static bool read_records(const struct runtime_memory *memory, uint64_t array, size_t count,
                         struct arena_records *out)
{
    struct arena_record records[RECORDS_AT_ONCE];
    size_t odd = 0;

    if (!memory->read(memory, array + out->list.count * sizeof(*records), records,
                      count * sizeof(*records)))
        return false;
    for (size_t i = 0; i < count; i++)
        odd += !arena_is_sound(&records[i]) && !is_vacant(&records[i], array);
    for (size_t i = 0; i < count && odd <= 2; i++)
        *array_add(&out->list) = records[i];
    return odd <= 2;
}

struct arena_records arena_records_read(const struct runtime_memory *memory, uint64_t array)
{
    struct arena_records records = {0};

    while (records.list.count < MOST_ARENAS &&
           read_records(memory, array,
                        MIN(MAX(records.list.count, FEWEST_RECORDS), RECORDS_AT_ONCE), &records))
        continue;
    return records;
}

static bool header_is_sound(const struct pool_header *header)
{
    uint64_t size = pooled_size_of(header->size_class);

    return header->size_class < POOLED_CLASSES && header->last_offset == POOL_BYTES - size &&
           header->unused_offset >= sizeof(*header) && header->unused_offset <= POOL_BYTES &&
           (header->unused_offset - sizeof(*header)) % size == 0 &&
           header->blocks_in_use <= pool_capacity(header->size_class);
}

bool pool_header_read(const struct runtime_memory *memory, uint64_t pool, struct pool_header *out)
{
    return memory->read(memory, pool, out, sizeof(*out)) && header_is_sound(out);
}

static void add_free(struct free_blocks *blocks, unsigned index)
{
    blocks->is_free[index] = true;
    blocks->indexes[blocks->count++] = (uint16_t)index;
}

bool pool_read_free_blocks(const struct runtime_memory *memory, uint64_t pool,
                           struct pool_header *header, struct free_blocks *out)
{
    /* The page after the last link need not be there. */
    size_t size = MAX(header->unused_offset + sizeof(uint64_t),
                      sizeof(*header) + pooled_size_of(header->size_class)) -
                  pooled_size_of(header->size_class);
    uint32_t unused_offset = header->unused_offset, size_class = header->size_class;
    struct pool copy;

    memset(out->is_free, 0, sizeof(out->is_free));
    out->count = 0;
    if (!memory->read(memory, pool, &copy, size) || !header_is_sound(&copy.header))
        return false;
    *header = copy.header;
    if (header->unused_offset > unused_offset || header->size_class != size_class)
        return false;

    uint64_t block_size = pooled_size_of(header->size_class), link = header->free_block;
    unsigned cut = (unsigned)((header->unused_offset - sizeof(*header)) / block_size);
    for (uint64_t offset; (offset = link - pool - sizeof(*header)) < cut * block_size &&
                          offset % block_size == 0 && !out->is_free[offset / block_size];) {
        add_free(out, (unsigned)(offset / block_size));
        memcpy(&link, copy.blocks + offset, sizeof(link));
    }
    for (unsigned index = cut; index < pool_capacity(header->size_class); index++)
        add_free(out, index);
    return !link && out->count + header->blocks_in_use == pool_capacity(header->size_class);
}
