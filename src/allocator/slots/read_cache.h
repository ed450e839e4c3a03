/* Keeps the lines of memory that small reads of a process have touched, to save system calls. */
#pragma once

#include "process/image.h"

/* The sizes of a line: for tables, and for lists that jump about. */
#define LONG_LINE 4096
#define SHORT_LINE 512

struct read_cache {
    struct process_image *image;
    size_t line_size;
    struct cached_line *lines;
    uint64_t generation;
};

struct read_cache read_cache_open(struct process_image *image, size_t line_size);
void read_cache_close(struct read_cache *cache);
/* Like image_read, but the bytes may be as old as the last call of read_cache_expire. */
unsigned read_cache_read(struct read_cache *cache, uint64_t address, void *out, size_t size);

static inline void read_cache_expire(struct read_cache *cache)
{
    cache->generation++;
}
