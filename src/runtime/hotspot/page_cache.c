#include "runtime/hotspot/page_cache.h"

#include <string.h>
#include <sys/param.h>

static bool read_in_page(struct page_cache *cache, uint64_t address, void *out, size_t size)
{
    const struct runtime_memory *source = cache->source;
    uint64_t offset = address % MIN_PAGE_SIZE, start = address - offset;
    size_t place = start / MIN_PAGE_SIZE % CACHED_PAGES;

    if (!start || start + MIN_PAGE_SIZE == 0)
        return false;
    if (cache->ends[place] != start + MIN_PAGE_SIZE) {
        cache->ends[place] = 0;
        /* A file can have a part of a page. */
        if (!source->read(source, start, cache->pages[place], MIN_PAGE_SIZE))
            return source->read(source, address, out, size);
        cache->ends[place] = start + MIN_PAGE_SIZE;
    }
    memcpy(out, cache->pages[place] + offset, size);
    return true;
}

static bool read_cached(const struct runtime_memory *memory, uint64_t address, void *out,
                        size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, MIN_PAGE_SIZE - (address + done) % MIN_PAGE_SIZE);
        if (!read_in_page((struct page_cache *)memory, address + done, (char *)out + done, piece))
            return false;
    }
    return true;
}

struct page_cache *page_cache_new(const struct runtime_memory *source)
{
    struct page_cache *cache = memory_new(1, sizeof(*cache));

    cache->memory.read = read_cached;
    cache->source = source;
    return cache;
}

void page_cache_clear(struct page_cache *cache)
{
    memset(cache->ends, 0, sizeof(cache->ends));
}
