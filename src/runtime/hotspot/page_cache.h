/* Serves many small reads of a process from a few reads of whole pages. */
#pragma once

#include "runtime/memory.h"

#define CACHED_PAGES 32

struct page_cache {
    struct runtime_memory memory;
    const struct runtime_memory *source;
    uint64_t ends[CACHED_PAGES]; /* of the pages that are held, or 0 */
    uint8_t pages[CACHED_PAGES][MIN_PAGE_SIZE];
};

/* The caller frees it. */
struct page_cache *page_cache_new(const struct runtime_memory *source);
/* For when the memory may have changed. */
void page_cache_clear(struct page_cache *cache);
