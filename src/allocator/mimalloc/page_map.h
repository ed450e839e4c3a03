/* The heap of mimalloc 3. A map of two levels leads from each slice to its page's descriptor. Most
 * pages lie in arenas, which are large mappings, and the others have a mapping each. */
#pragma once

#include "allocator/mimalloc/pages.h"

struct mimalloc_page_map {
    const struct image_file *file; /* that holds this mimalloc */
    struct code_range root;        /* empty if there is no map */
    size_t other_maps;             /* of further copies of mimalloc in the process */
    bool is_known;                 /* its descriptors have a layout that can be read */
};

/* It is quick on a process that has none. */
struct mimalloc_page_map mimalloc_find_page_map(struct process_image *image);
/* Returns the resident bytes of the arenas' slices that are in no page. */
uint64_t mimalloc_walk_page_map(const struct mimalloc_page_map *map, struct slots *slots);
