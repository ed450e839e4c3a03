/* From a run-time address to its unwind row. */
#pragma once

#include "bpf/maps.h"

#define MAPPING_SEARCH_STEPS 15 /* log2(MAX_MAPPINGS) + 1 */

struct mapping_search {
    __u64 list;
    __u64 address;
    __u64 bias;
    __u64 module;
    __u32 low;
    __u32 high;
    __u64 found;
};

static long mapping_search_step(__u32 step UNUSED, struct mapping_search *search)
{
    __u32 middle = (search->low + search->high) / 2;
    __u64 key = search->list | middle / CHUNK_MAPPINGS;
    struct mapping_chunk *chunk = bpf_map_lookup_elem(&mapping_chunks, &key);

    if (search->low >= search->high || !chunk)
        return 1;

    const struct code_mapping *mapping = &chunk->mappings[middle % CHUNK_MAPPINGS];
    if (search->address < mapping->start) {
        search->high = middle;
    } else if (search->address >= mapping->end) {
        search->low = middle + 1;
    } else {
        search->bias = mapping->bias;
        search->module = mapping->module;
        search->found = true;
        return 1;
    }
    return 0;
}

/* The index of the row at a link-time address, or -1 when its page is not loaded. */
__noinline int row_in_module(__u32 module, __u64 address)
{
    struct unwind_page *page = NULL;
    __u32 offset = 0;

    for (__u32 level = 0; level < PAGE_LEVELS; level++) {
        __u64 key = unwind_page_key(module, address, level);

        offset = address & ((1 << PAGE_SHIFT_AT(level)) - 1);
        page = bpf_map_lookup_elem(&unwind_pages, &key);
        if (!page || page->start[0] != PAGE_IS_SPLIT)
            break;
    }
    if (!page)
        return -1;

    /* Without branches, which would multiply the verifier's work. */
    __u64 place = 0;
    for (__u64 half = PAGE_ROWS / 2; half; half /= 2) {
        __u64 below = (__u64)page->start[(place + half) & (PAGE_ROWS - 1)] - offset - 1;

        barrier_var(below);
        place += half * (below >> 63);
        barrier_var(place);
    }
    return page->row[place & (PAGE_ROWS - 1)];
}

static __always_inline struct mapping_search find_mapping(__u64 mappings, __u64 address)
{
    struct mapping_search search = {
        .list = mappings >> 32 << 32,
        .address = address,
        .high = (__u32)mappings,
    };

    bpf_loop(MAPPING_SEARCH_STEPS, mapping_search_step, &search, 0);
    return search;
}

/* 0 when it is not known. */
__noinline int module_at(__u64 mappings, __u64 address)
{
    return (int)find_mapping(mappings, address).module;
}

__noinline int row_in_process(__u64 mappings, __u64 address)
{
    struct mapping_search search = find_mapping(mappings, address);

    if (!search.found)
        return -1;
    return search.module ? row_in_module(search.module, address - search.bias) : 0;
}

#define CACHE_BITS 16
#define CACHED_VALUES (1U << CACHE_BITS)
_Static_assert(MAX_UNWIND_ROWS - 1 < CACHED_VALUES, "the cache holds the indexes of rows");

/* An entry is one word, a tag above a value, so that it cannot be seen half written. Tag and
 * position together are the whole of a one-to-one hash of the salted address. */
struct row_cache {
    __u64 entries[1 << CACHE_BITS];
};

MAP(row_cache, BPF_MAP_TYPE_ARRAY, __u32, struct row_cache, 1, 0);

static __always_inline struct row_cache *the_row_cache(void)
{
    return bpf_map_lookup_elem(&row_cache, &(__u32){0});
}

static __always_inline __u64 cache_hash(__u64 salt, __u64 address)
{
    return (address + salt) * 0x9e3779b97f4a7c15ULL;
}

/* At least CACHED_VALUES if there is none. */
static __always_inline __u64 cache_get(struct row_cache *cache, __u64 hash)
{
    return READ_ONCE(cache->entries[hash >> (64 - CACHE_BITS)]) ^ hash << CACHE_BITS;
}

static __always_inline void cache_put(struct row_cache *cache, __u64 hash, __u64 value)
{
    WRITE_ONCE(cache->entries[hash >> (64 - CACHE_BITS)], hash << CACHE_BITS | value);
}

static __always_inline const struct unwind_row *row_at(const struct scratch *scratch, __u64 address)
{
    struct row_cache *cache = the_row_cache();
    if (!cache)
        return NULL;

    __u64 hash = cache_hash(scratch->cache_salt, address), cached = cache_get(cache, hash);
    __u32 index = cached;
    if (cached >= CACHED_VALUES) {
        index = row_in_process(scratch->mappings, address);
        if (index >= MAX_UNWIND_ROWS)
            return NULL;
        cache_put(cache, hash, index);
    }
    return bpf_map_lookup_elem(&unwind_rows, &index);
}
