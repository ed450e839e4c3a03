/* Finds the records that mimalloc 3 names in the static data of its file, by their shape. */
#pragma once

#include "allocator/heap_walk.h"
#include "allocator/slots/evidence.h"

/* Says where a piece of memory came from. */
struct mimalloc_origin {
    uint64_t base; /* of the mapping or the arena */
    union {
        uint64_t size;
        struct {
            uint32_t first_slice;
            uint32_t slices;
        };
    };
    uint32_t kind;
    uint32_t flags;
};

#define ORIGIN_MAPPING 4
#define ORIGIN_ARENA 7

struct mimalloc_arenas {
    ARRAY(struct code_range) list; /* their slices for pages, by rising address */
};

/* The root of the file's page map, or an empty range. */
struct code_range mimalloc_find_root(struct process_image *image, const struct image_file *file);
/* Gives the walk the ranges of the arenas, and of the metadata in them. */
struct mimalloc_arenas mimalloc_report_arenas(struct heap_walk *walk,
                                              const struct image_file *file);
