/* Reads jemalloc's thread caches. Their regions are free, though their slabs have them as in use.
 */
#pragma once

#include "allocator/jemalloc/layout.h"
#include "process/image.h"

/* The bytes of a thread's memory of the radix tree's leaves. */
#define LEAF_CACHE_SIZE 384

struct thread_state {
    uint64_t address;
    uint64_t cache;       /* 0 if it is turned off */
    uint64_t arena_table; /* or 0 */
    uint64_t leaf;        /* one that the thread has used, or 0 */
    uint64_t leaf_first_page;
};

struct thread_states {
    ARRAY(struct thread_state) list;
};

struct cached_region {
    uint64_t address;
    unsigned size_class;
};

/* All zeroes is an empty one. */
struct cache_contents {
    ARRAY(struct cached_region) regions;
    ARRAY(uint64_t) own_blocks; /* an address near the start of each block that a cache uses */
    bool is_partial;
};

/* The layout with such pages in which `address` has the state of a running thread, or NULL. */
const struct jemalloc_layout *thread_state_layout(struct process_image *image, uint64_t address,
                                                  unsigned page_shift);
/* The states of all threads that can have a cache form a ring. This follows it from `first`, and
 * returns whether it closed. It replaces what `out` held, and keeps the states before a break. */
bool thread_states_read(struct process_image *image, const struct jemalloc_layout *layout,
                        uint64_t first, struct thread_states *out);

/* Adds a cache's contents. Returns false if there is no cache at `address`. */
bool cache_read(struct process_image *image, const struct jemalloc_layout *layout, uint64_t address,
                struct cache_contents *contents);
/* Adds the caches that the program made with `tcache.create`, if `table` is jemalloc's array of
 * them. */
void cache_table_read(struct process_image *image, const struct jemalloc_layout *layout,
                      uint64_t table, struct cache_contents *contents);
void cache_contents_free(struct cache_contents *contents);
