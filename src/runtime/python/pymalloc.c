#include "runtime/python/pymalloc.h"

#include "allocator/heap_walk.h"
#include "allocator/slots/read_cache.h"
#include "runtime/python/pools.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define POOL_READS 4
#define SEARCHED_WORDS 4096
#define MOST_SEARCHED_BYTES (64ULL << 20)

/* Whether the first record lies there. Its arena has the interpreter's first objects, and stays. */
static bool is_first_record(struct read_cache *cache, const struct runtime_memory *memory,
                            uint64_t address)
{
    const struct maps_entry *mapping = image_mapping_at(cache->image, address);
    struct arena_record record;
    struct pool_header header;

    return address % POOLED_STEP == 0 && mapping && mapping_is_anonymous(mapping) &&
           !image_file_at(cache->image, address) &&
           !read_cache_read(cache, address, &record, sizeof(record)) && arena_is_sound(&record) &&
           pool_header_read(memory, arena_first_pool(&record), &header) && !header.arena;
}

/* The variable has no symbol in a stripped file. Others point to the first record too, but only
 * while that is the first or last with room, and so each walk checks the one that was taken.
 * Gives the array, or 0. */
static uint64_t find_arenas(struct read_cache *cache, const struct runtime_memory *memory,
                            struct python_heap *heap)
{
    struct process_image *image = cache->image;
    const struct image_file *file = image_file_at(image, heap->python.layout.interpreters);
    uint64_t *words = memory_new(SEARCHED_WORDS, sizeof(*words)), found = 0, searched = 0;

    array_each (mapping, &image->mappings) {
        uint64_t end = file && mapping->is_writable ? MIN(mapping->end, file->end) : 0;

        for (uint64_t at = end ? MAX(mapping->start, file->start) & -sizeof(*words) : 0;
             at < end && !found && searched < MOST_SEARCHED_BYTES && !image_has_ended(image);
             at += SEARCHED_WORDS * sizeof(*words)) {
            size_t count = MIN(SEARCHED_WORDS, (end - at) / sizeof(*words));

            searched += count * sizeof(*words);
            image_read(image, at, words, count * sizeof(*words));
            for (size_t i = 0; i < count && !found; i++) {
                found = words[i] && is_first_record(cache, memory, words[i]) ? words[i] : 0;
                heap->pooled.roots.arenas = found ? at + i * sizeof(*words) : 0;
            }
        }
    }
    free(words);
    return found;
}

struct pool_walk {
    struct heap_walk *walk;
    struct pooled_heap *pooled;
    struct scanned_memory_reader reader;
    struct free_blocks free;
};

static void add_run(struct pool_walk *pools, uint64_t pool, unsigned size_class, unsigned first,
                    unsigned end)
{
    pools->pooled->blocks[size_class] += end - first;
    if (end > first)
        pools->walk->add_blocks(pools->walk,
                                (struct block_run){pool_block(pool, size_class, first),
                                                   pooled_size_of(size_class), end - first, 0});
}

/* The list of a class's pools ends at a place in the table, as if a pool's header lay there. */
static void note_table(struct pool_walk *pools, const struct pool_header *header)
{
    if (header->next % POOL_BYTES && image_file_at(pools->walk->image, header->next))
        pools->pooled->roots.used_pools =
            header->next + offsetof(struct pool_header, next) - header->size_class * 16ULL;
}

static void walk_pool(struct pool_walk *pools, uint64_t pool, uint32_t arena)
{
    struct pool_header header;
    bool is_read = false;

    if (!pool_header_read(&pools->reader.memory, pool, &header) || header.arena != arena) {
        pools->walk->add_range(pools->walk, HEAP_RANGE_UNREAD, pool, pool + POOL_BYTES);
        return;
    }
    if (!header.blocks_in_use)
        return;
    if (!header.free_block) {
        add_run(pools, pool, header.size_class, 0, pool_capacity(header.size_class));
        return;
    }
    note_table(pools, &header);
    /* A pool that keeps changing is taken as it was last read. */
    for (int i = 0; i < POOL_READS && !is_read; i++)
        is_read = pool_read_free_blocks(&pools->reader.memory, pool, &header, &pools->free);

    unsigned first = 0, capacity = pool_capacity(header.size_class);
    for (unsigned index = 0; index <= capacity; index++) {
        if (index < capacity && !pools->free.is_free[index])
            continue;
        add_run(pools, pool, header.size_class, first, index);
        first = index + 1;
    }
}

static int by_address(const void *left, const void *right)
{
    const struct arena_record *one = left, *other = right;

    return (one->address > other->address) - (one->address < other->address);
}

void pymalloc_walk_pools(struct heap_walk *walk, uint64_t array, struct pooled_heap *pooled)
{
    struct pool_walk pools = {walk, pooled, .reader = scanned_memory_of(walk->image)};
    struct arena_records records = arena_records_read(&pools.reader.memory, array);
    uint64_t end = 0;

    memset(pooled->blocks, 0, sizeof(pooled->blocks));
    /* The index has to outlast the sorting. */
    array_each (record, &records.list)
        record->previous = (uint64_t)(record - records.list.items);
    if (records.list.count)
        qsort(records.list.items, records.list.count, sizeof(*records.list.items), by_address);
    array_each (record, &records.list) {
        if (!arena_is_sound(record) || record->address < end || image_has_ended(walk->image))
            continue;
        end = record->address + ARENA_BYTES;
        walk->is_found = true;
        walk->add_range(walk, HEAP_RANGE_BLOCKS, record->address, end);
        for (uint64_t pool = arena_first_pool(record); pool < record->unused_pool;
             pool += POOL_BYTES)
            walk_pool(&pools, pool, (uint32_t)record->previous);
    }
    array_free(&records.list);
}

static void walk_heap(struct heap_walk *walk)
{
    struct scanned_memory_reader reader = scanned_memory_of(walk->image);
    struct python_heap *heap = walk->memory;
    struct python python = heap ? heap->python : (struct python){0};
    const struct image_file *file = image_file_at(walk->image, python.layout.interpreters);

    if (!(file && file->module->object == python.file.object && file->bias == python.file.bias) &&
        !python_of_image(walk->image, &python)) {
        free(heap);
        walk->memory = NULL;
        return;
    }
    walk->memory = heap = heap ?: memory_new(1, sizeof(*heap));
    heap->python = python;

    struct read_cache cache = read_cache_open(walk->image, SHORT_LINE);
    uint64_t array = runtime_word(&reader.memory, heap->pooled.roots.arenas);
    if (!is_first_record(&cache, &reader.memory, array))
        array = find_arenas(&cache, &reader.memory, heap);
    read_cache_close(&cache);
    pymalloc_walk_pools(walk, array, &heap->pooled);
    snprintf(walk->title, sizeof(walk->title), "pymalloc of Python 3.%u", python.minor);
    snprintf(walk->free_meaning, sizeof(walk->free_meaning),
             "pymalloc gives back an arena of 1 MiB only when all its objects are gone, so a few "
             "that stay keep much; no setting changes that, but short-lived work in a child "
             "process leaves none behind");
}

const struct allocator pymalloc_allocator = {
    .name = "pymalloc", .walker = &(const struct heap_walker){walk_heap, free}};
