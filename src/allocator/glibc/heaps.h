/* Walks the chunks of the arenas' heaps, and recovers where they change or are corrupt. */
#pragma once

#include "allocator/glibc/caches.h"
#include "allocator/glibc/chunks.h"

/* Resident bytes, as far as large chunks go. */
struct free_memory {
    uint64_t cached;
    uint64_t small_holes;
    uint64_t whole_pages; /* inside holes */
    uint64_t tops;
    uint64_t outside_main; /* of the holes and tops */
};

struct heaps_walk {
    struct heap_walk *walk;
    struct glibc_caches *caches;
    uint64_t floor; /* all below it has been given */
    uint64_t unread_bytes;
    uint64_t main_bytes; /* how much of the main arena's memory was gone through */
    struct free_memory free;

    uint64_t sound_from; /* where the chunks begin that led here without a break */
    uint64_t recoveries;
    uint64_t refuted_to; /* no segment starts below it */
    struct chunk_reader reader;
};

/* Heaps must come by rising address. The walk stops at `limit`, where something else starts. */
void heaps_walk_one(struct heaps_walk *heaps, const struct arena_heap *heap, uint64_t limit);
/* The same for what may be a segment of the main arena. Does nothing if it is not one. */
void heaps_walk_if_segment(struct heaps_walk *heaps, const struct arena_heap *heap, uint64_t limit);
void heaps_walk_skip(struct heaps_walk *heaps, uint64_t start, uint64_t end);
