/* Keeps the pages that small reads of a process have touched, to save system calls. */
#pragma once

#include "process/image.h"

struct read_cache {
    struct process_image *image;
    struct cached_page *pages;
    uint64_t generation;
};

struct read_cache read_cache_open(struct process_image *image);
void read_cache_close(struct read_cache *cache);
/* Like image_read, but the bytes may be as old as the last call of read_cache_expire. */
unsigned read_cache_read(struct read_cache *cache, uint64_t address, void *out, size_t size);

static inline void read_cache_expire(struct read_cache *cache)
{
    cache->generation++;
}
