#include "allocator/slots/read_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define CACHED_PAGE 4096
#define CACHED_PAGES 127 /* a prime, since blocks of one size lie at a fixed stride */

struct cached_page {
    uint64_t number;
    uint64_t generation;
    unsigned gaps;
    char bytes[CACHED_PAGE];
};

struct read_cache read_cache_open(struct process_image *image)
{
    return (struct read_cache){image, memory_new(CACHED_PAGES, sizeof(struct cached_page)), 1};
}

void read_cache_close(struct read_cache *cache)
{
    free(cache->pages);
}

unsigned read_cache_read(struct read_cache *cache, uint64_t address, void *out, size_t size)
{
    unsigned gaps = 0;

    for (size_t done = 0, length; done < size; done += length) {
        uint64_t number = (address + done) / CACHED_PAGE, offset = (address + done) % CACHED_PAGE;
        struct cached_page *page = &cache->pages[number % CACHED_PAGES];

        if (page->number != number || page->generation != cache->generation) {
            page->number = number;
            page->generation = cache->generation;
            page->gaps = image_read(cache->image, number * CACHED_PAGE, page->bytes, CACHED_PAGE);
        }
        length = MIN(size - done, CACHED_PAGE - offset);
        memcpy((char *)out + done, page->bytes + offset, length);
        gaps |= page->gaps;
    }
    return gaps;
}
