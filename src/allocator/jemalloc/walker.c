#include "allocator/jemalloc/walker.h"

#include "allocator/jemalloc/extents.h"
#include "allocator/jemalloc/instances.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* On a heap that changes faster than this allows for, a region does not stay unchanged for long. */
#define MAX_REREAD_DESCRIPTORS 512
#define UNKNOWN_BUILD \
    "this jemalloc is not an ordinary build of 5.2 to 5.3.1, or its records are swapped out"

struct jemalloc_walk {
    struct heap_walk *walk;
    struct region_map map;
    uint64_t dirty_bytes;
    uint64_t cached_bytes; /* in slabs and in large extents */
    uint64_t cached_slab_bytes;
};

struct descriptor_copy {
    uint64_t words[MAX_DESCRIPTOR_SIZE / 8];
};

#define SET_TEXT(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

static void read_caches(struct heap_walk *walk, struct jemalloc_instance *instance,
                        const struct base_blocks *blocks, struct thread_states *states,
                        struct cache_contents *out)
{
    out->is_partial = !instance_read_threads(instance, walk->image, blocks, states);
    array_each (state, &states->list) {
        if (state->cache)
            cache_read(walk->image, instance->layout, state->cache, out);
        if (state->arena_table)
            *array_add(&out->own_blocks) = state->arena_table;
    }
}

static bool find_cached(struct region_map *map, const struct cached_region *cached,
                        struct region *out)
{
    return region_map_find(map, cached->address, out) && out->address == cached->address &&
           out->extent->size_class == cached->size_class && region_is_in_use(map, out);
}

static void free_cached(struct jemalloc_walk *state, const struct cache_contents *contents)
{
    struct region region;

    array_each (cached, &contents->regions)
        if (find_cached(&state->map, cached, &region)) {
            region_set_free(&state->map, &region);
            state->cached_bytes += region.size;
            state->cached_slab_bytes += region.extent->is_slab ? region.size : 0;
        }
    array_each (address, &contents->own_blocks)
        if (region_map_find(&state->map, *address, &region)) {
            region_set_free(&state->map, &region);
            state->walk->add_range(state->walk, HEAP_RANGE_METADATA, region.address,
                                   region.address + region.size);
        }
}

static bool is_free_in(const struct jemalloc_layout *layout, const struct descriptor_copy *copy,
                       const struct region *region)
{
    struct extent extent;

    if (!layout_decode_extent(layout, copy->words, &extent))
        return false;
    return !extent_is_active(&extent) || extent.first_block != region->extent->first_block ||
           (extent.free_bitmap && extent.free_bitmap[region->index / 64] >> region->index % 64 & 1);
}

/* A region that left its cache during the walk went either to the program or back to its slab,
 * perhaps after the slab's bitmap was read. A second look at the bitmap tells which. */
static void free_flushed(struct jemalloc_walk *state, const struct jemalloc_layout *layout,
                         const struct cache_contents *before)
{
    struct table copies = TABLE_OF(struct descriptor_copy);
    struct region region;

    array_each (cached, &before->regions) {
        if (!find_cached(&state->map, cached, &region))
            continue;

        struct descriptor_copy *copy = table_find(&copies, region.extent->descriptor);
        if (!copy && copies.count < MAX_REREAD_DESCRIPTORS) {
            copy = table_put(&copies, region.extent->descriptor);
            image_read(state->walk->image, region.extent->descriptor, copy,
                       layout_descriptor_size(layout));
        }
        if (copy && is_free_in(layout, copy, &region))
            region_set_free(&state->map, &region);
    }
    table_free(&copies);
}

/* A program may give an arena its extent hooks in a block, and keep no other pointer to that. */
static void report_base_block(struct jemalloc_walk *state, const struct base_blocks *blocks,
                              const struct base_block *block)
{
    struct heap_walk *walk = state->walk;
    uint64_t field = base_block_hooks_field(blocks, block), start = block->start;
    struct region region;

    if (region_map_find(&state->map, image_word(walk->image, field), &region)) {
        walk->add_range(walk, HEAP_RANGE_METADATA, start, field);
        start = field + sizeof(field);
    }
    walk->add_range(walk, HEAP_RANGE_METADATA, start, block->end);
}

static void report_metadata(struct jemalloc_walk *state, const struct jemalloc_instance *instance,
                            const struct base_blocks *blocks, const struct thread_states *threads)
{
    struct heap_walk *walk = state->walk;

    array_each (block, &blocks->list)
        report_base_block(state, blocks, block);
    walk->add_range(walk, HEAP_RANGE_METADATA, instance->rtree_root,
                    instance->rtree_root + layout_node_size(instance->layout));
    /* Its keys are addresses in the heap. The rest of a thread's state points to no block of the
     * program, but it does keep those of jemalloc's own profiler alive. */
    array_each (thread, &threads->list) {
        uint64_t leaf_cache = thread->address + instance->layout->leaf_cache;

        walk->add_range(walk, HEAP_RANGE_METADATA, leaf_cache, leaf_cache + LEAF_CACHE_SIZE);
    }
}

static void explain_gaps(struct heap_walk *walk, const struct extent_search *search)
{
    if ((search->gaps | search->rtree->gaps) & READ_SWAPPED)
        SET_TEXT(walk->gap, "some of jemalloc's records are swapped out");
    else if (search->rtree->is_damaged)
        SET_TEXT(walk->gap, "a part of jemalloc's radix tree is corrupt or unreadable");
    else if (search->unread_bytes)
        SET_TEXT(walk->gap, "some of jemalloc's extent descriptors are corrupt or unreadable");
    else if ((search->gaps | search->rtree->gaps) & READ_FAILED)
        SET_TEXT(walk->gap, "some of jemalloc's records were unmapped during the walk");
}

static void walk_extents(struct jemalloc_walk *state, const struct jemalloc_instance *instance,
                         struct base_blocks *blocks)
{
    struct rtree_copy rtree;
    struct extent_search search = {.walk = state->walk,
                                   .layout = instance->layout,
                                   .blocks = blocks,
                                   .rtree = &rtree,
                                   .map = &state->map};

    array_add(&state->map.instances)->layout = instance->layout;
    rtree_copy_read(&rtree, state->walk->image, instance->layout, instance->rtree_root, blocks);
    extents_search(&search);
    state->dirty_bytes += search.dirty_bytes;
    explain_gaps(state->walk, &search);
    rtree_copy_free(&rtree);
}

/* Caches are read before and after the bitmaps, so that a region which moves once between a cache
 * and its slab is seen as free in one of the three. */
static void walk_instance(struct jemalloc_walk *state, struct jemalloc_instance *instance)
{
    struct heap_walk *walk = state->walk;
    struct cache_contents before = {0}, after = {0};
    struct thread_states states = {0};
    struct base_blocks blocks = base_blocks_of(walk->image, instance->base);

    read_caches(walk, instance, &blocks, &states, &before);
    if (instance->layout) {
        walk->is_found = true;
        SET_TEXT(walk->title, "jemalloc %s", instance->layout->version);
        walk_extents(state, instance, &blocks);
        read_caches(walk, instance, &blocks, &states, &after);
        instance_read_explicit_caches(instance, walk->image, &blocks, &after);
        free_cached(state, &after);
        free_flushed(state, instance->layout, &before);
        report_metadata(state, instance, &blocks, &states);
        if (after.is_partial)
            SET_TEXT(walk->doubt, "some of jemalloc's thread caches could not be read");
    } else if (!base_is_unused(walk->image, instance->base)) {
        SET_TEXT(walk->gap, UNKNOWN_BUILD);
    }
    cache_contents_free(&before);
    cache_contents_free(&after);
    array_free(&states.list);
    array_free(&blocks.list);
}

static void explain_free_memory(const struct jemalloc_walk *state, uint64_t slab_bytes)
{
    const char *meaning =
        "most of it is in slabs that a few blocks keep in use, and only blocks of the same size "
        "can fill them; fewer arenas (narenas in MALLOC_CONF) can help, and Redis can move its "
        "blocks together with activedefrag";

    slab_bytes -= MIN(slab_bytes, state->cached_slab_bytes);
    if (state->dirty_bytes > MAX(slab_bytes, state->cached_bytes))
        meaning = "most of it is in unused pages that jemalloc returns to the kernel after a "
                  "delay, and only while the program allocates; background_thread:true in "
                  "MALLOC_CONF returns them in an idle program too, and a lower dirty_decay_ms "
                  "returns them sooner";
    else if (state->cached_bytes > slab_bytes)
        meaning = "most of it is in the threads' caches of freed blocks; a lower tcache_max in "
                  "MALLOC_CONF (lg_tcache_max before 5.3) makes them smaller";
    SET_TEXT(state->walk->free_meaning, "%s", meaning);
}

static bool has_library(const struct process_image *image)
{
    array_each (mapping, &image->mappings)
        if (mapping->is_executable && strstr(mapping->path, "/libjemalloc"))
            return true;
    return false;
}

static void forget(void *memory)
{
    struct jemalloc_instances *instances = memory;

    if (instances)
        array_free(&instances->list);
    free(instances);
}

static void walk_heap(struct heap_walk *walk)
{
    struct jemalloc_walk state = {.walk = walk, .map = EMPTY_REGION_MAP};

    if (!walk->memory)
        walk->memory = memory_new(1, sizeof(struct jemalloc_instances));

    struct jemalloc_instances *instances = walk->memory;
    instances_update(instances, walk->image);
    array_each (instance, &instances->list)
        walk_instance(&state, instance);
    if (walk->is_found)
        explain_free_memory(&state, region_map_report(&state.map, walk));
    region_map_free(&state.map);

    if (!instances->list.count && has_library(walk->image))
        SET_TEXT(walk->gap, UNKNOWN_BUILD);
    if (image_has_ended(walk->image) && (walk->is_found || *walk->gap))
        SET_TEXT(walk->gap, "%s during the walk",
                 walk->image->is_gone ? "the process ended" : "the scan was stopped");
    if (!walk->is_found && *walk->gap)
        SET_TEXT(walk->title, "jemalloc");
}

const struct heap_walker jemalloc_walker = {walk_heap, forget};
