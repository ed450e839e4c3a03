/* Finds malloc's arenas and their heaps, by the shape of their records and without symbols. */
#pragma once

#include "allocator/heap_walk.h"

#define FAST_BINS 10

/* The place of a struct malloc_state. */
struct arena {
    uint64_t address;
    uint64_t top_field;
    uint64_t end;
};

/* Memory that one arena divides into chunks. */
struct arena_heap {
    struct arena arena;
    uint64_t info;  /* its heap_info, or 0 in the main arena */
    uint64_t start; /* its first chunk */
    uint64_t end;
    uint64_t top;       /* the free chunk at the arena's end, or 0 if that is in another heap */
    bool is_open_ended; /* no record has its end, so `end` is only a limit */
};

/* One copy of malloc. */
struct glibc_malloc {
    struct process_image *image;
    ARRAY(struct arena) arenas;     /* the main one first */
    ARRAY(struct arena_heap) heaps; /* by rising address */
    bool has_fast_bins;
    unsigned version; /* 36 for glibc 2.36; 0 until the caller has set it, or if it is not known */
    uint64_t break_field; /* mp_.sbrk_base */
    uint64_t main_bytes;  /* what the main arena has from the system */
    /* The main arena also has segments from mmap, which nothing lists. */
    bool is_scattered;

    bool has_unknown_layout;
    bool has_broken_list; /* of arenas or of heaps */
    unsigned other_copies;
    uint64_t other_mapped_bytes;
};

/* Returns false if no glibc malloc has been used, or if `has_unknown_layout`. Of several copies it
 * takes the one with the most memory. Free `out` in either case. */
bool glibc_malloc_find(struct process_image *image, struct glibc_malloc *out);
void glibc_malloc_free(struct glibc_malloc *state);
/* Reads the lists of arenas and heaps again. */
void glibc_malloc_list(struct glibc_malloc *state);
/* The present size of all the chunks that have mappings of their own. */
uint64_t glibc_mapped_bytes(const struct glibc_malloc *state);
/* Whether `count` chunks of `bytes` in all are what that gave as `counted_bytes`. */
bool glibc_mapped_chunks_agree(const struct glibc_malloc *state, uint64_t counted_bytes,
                               uint64_t bytes, size_t count);
/* NULL if there is none. */
const struct arena_heap *glibc_heap_at(const struct glibc_malloc *state, uint64_t address);
/* Updates `end` and `top`. Returns false if the heap is no longer there. */
bool arena_heap_refresh(struct process_image *image, struct arena_heap *heap);
/* Where the private memory that adjoins `address` ends, or 0 if there is none at it. */
uint64_t private_memory_end(const struct process_image *image, uint64_t address);
/* Whether malloc could have made the mapping. */
bool mapping_may_hold_chunks(const struct maps_entry *mapping);
