#include "allocator/slots/read_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LINES 127 /* a prime, since blocks of one size lie at a fixed stride */

struct cached_line {
    uint64_t number;
    uint64_t generation;
    unsigned gaps;
    char bytes[LONG_LINE];
};

struct read_cache read_cache_open(struct process_image *image, size_t line_size)
{
    return (struct read_cache){image, line_size, memory_new(LINES, sizeof(struct cached_line)), 1};
}

void read_cache_close(struct read_cache *cache)
{
    free(cache->lines);
}

unsigned read_cache_read(struct read_cache *cache, uint64_t address, void *out, size_t size)
{
    size_t line_size = cache->line_size;
    unsigned gaps = 0;

    for (size_t done = 0, length; done < size; done += length) {
        uint64_t number = (address + done) / line_size, offset = (address + done) % line_size;
        struct cached_line *line = &cache->lines[number % LINES];

        if (line->number != number || line->generation != cache->generation) {
            line->number = number;
            line->generation = cache->generation;
            line->gaps = image_read(cache->image, number * line_size, line->bytes, line_size);
        }
        length = MIN(size - done, line_size - offset);
        memcpy((char *)out + done, line->bytes + offset, length);
        gaps |= line->gaps;
    }
    return gaps;
}
