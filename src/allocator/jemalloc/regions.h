/* The active extents that a walk has found, and which of their regions are in use. A region is a
 * slab's place for one block, or the one block of a large extent. */
#pragma once

#include "allocator/heap_walk.h"
#include "allocator/jemalloc/layout.h"

struct active_extent {
    uint64_t first_block;
    uint64_t descriptor;
    uint64_t in_use; /* a bitmap; for more than 64 regions, its index in `bitmaps` */
    uint32_t pages;  /* of the smallest size, as in the rest of the map */
    uint16_t regions;
    uint8_t size_class;
    uint8_t instance : 7;
    uint8_t is_slab : 1;
};

struct region_section {
    uint64_t first_page;
    uint32_t *extents; /* for each page, an extent's index plus one, or 0 */
};

/* What differs between the copies of jemalloc in a process. */
struct region_sizing {
    const struct jemalloc_layout *layout;
    bool is_padded; /* its large extents have a spare page, for the block's random offset */
};

struct region_map {
    ARRAY(struct region_sizing) instances;
    ARRAY(struct active_extent) extents;
    ARRAY(uint64_t) bitmaps;
    ARRAY(struct region_section) sections;
    struct table section_extents; /* uint32_t *, by page address / SECTION_SPAN */
    struct region_section last_used;
};

#define EMPTY_REGION_MAP ((struct region_map){.section_extents = TABLE_OF(uint32_t *)})

/* One region. It holds until the next extent is added. */
struct region {
    const struct active_extent *extent;
    unsigned index;
    uint64_t address;
    uint64_t size;
};

/* The extent belongs to the last of `instances`. It replaces one that starts on the same page. */
void region_map_add(struct region_map *map, const struct extent *extent, uint64_t descriptor);
/* Finds the region that holds `address`. In a large block, that must be near the start. */
bool region_map_find(struct region_map *map, uint64_t address, struct region *out);
bool region_is_in_use(struct region_map *map, const struct region *region);
void region_set_free(struct region_map *map, const struct region *region);
/* Gives `walk` the blocks in use, and the ranges of their extents. Returns how many bytes of the
 * slabs are not in use. Nothing can be added afterwards. */
uint64_t region_map_report(struct region_map *map, struct heap_walk *walk);
void region_map_free(struct region_map *map);
