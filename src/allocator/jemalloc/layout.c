#include "allocator/jemalloc/layout.h"

#define SMALL_CLASSES 36
#define LARGE_CLASSES 196
#define SLAB_BIT (1ULL << 12)
#define STATE_ACTIVE 0
#define STATE_RETAINED 3
#define LAST_STATE 5
#define BITMAP_WORD 8

/* A quantum of 8 adds three small classes, which moves what follows an array of them. */
#define LAYOUT_5_2(bytes, link, large)                                                             \
    {                                                                                              \
        .version = "5.2", .is_5_2 = true, .quantum = (bytes), .status = 0, .cache_is_enabled = 1,  \
        .ring_link = (link), .leaf_cache = 48, .arena_table = 448, .cache = 496, .small_bins = 16, \
        .large_bins = (large), .large_bin_count = LARGE_CLASSES                                    \
    }
#define LAYOUT_5_3(name, bytes, link, leaves, stacks_at, large_count)                         \
    {                                                                                         \
        .version = (name), .quantum = (bytes), .status = (leaves) + 384, .ring_link = (link), \
        .leaf_cache = (leaves), .cache = (leaves) + 424, .small_bins = 8,                     \
        .large_bins = (bytes) == 8 ? 944 : 872, .large_bin_count = (large_count),             \
        .stacks = (stacks_at)                                                                 \
    }
/* In 5.3.1, a thread's state has counters for the features that were built in. */
#define PROFILER_BYTES 8
#define STATISTICS_BYTES 16
#define LAYOUTS_5_3_1(extra)                                       \
    LAYOUT_5_3("5.3.1", 16, 240 + (extra), 520 + (extra), 224, 5), \
        LAYOUT_5_3("5.3.1", 8, 240 + (extra), 528 + (extra), 232, 5)

const struct jemalloc_layout jemalloc_layouts[] = {
    LAYOUT_5_3("5.3.0", 16, 200, 432, 160, 37),
    LAYOUT_5_3("5.3.0", 8, 200, 448, 176, 37),
    LAYOUTS_5_3_1(0),
    LAYOUTS_5_3_1(PROFILER_BYTES),
    LAYOUTS_5_3_1(STATISTICS_BYTES),
    LAYOUTS_5_3_1(PROFILER_BYTES + STATISTICS_BYTES),
    LAYOUT_5_2(16, 1392, 1000),
    LAYOUT_5_2(8, 1464, 1080),
    {0},
};

unsigned layout_small_classes(const struct jemalloc_layout *layout)
{
    return layout->quantum == 8 ? SMALL_CLASSES + 3 : SMALL_CLASSES;
}

unsigned layout_classes(const struct jemalloc_layout *layout)
{
    return layout_small_classes(layout) + LARGE_CLASSES;
}

/* Sizes rise by the quantum up to 64 bytes, and then in four steps for each doubling. */
uint64_t layout_class_size(const struct jemalloc_layout *layout, unsigned size_class)
{
    unsigned up_to_64 = layout->quantum == 8 ? 8 : 5;

    if (size_class < up_to_64)
        return layout->quantum == 8 || !size_class ? (size_class + 1) * 8ULL : size_class * 16ULL;
    size_class -= up_to_64;
    return (5ULL + size_class % 4) << (4 + size_class / 4);
}

static bool decode_slab(const struct jemalloc_layout *layout, const uint64_t *descriptor,
                        struct extent *out)
{
    uint64_t size = out->end - out->start, region = layout_class_size(layout, out->size_class);

    if (out->size_class >= layout_small_classes(layout) || out->first_block != out->start ||
        size < region || size > region * MAX_SLAB_REGIONS)
        return false;
    out->use = EXTENT_SLAB;
    out->regions = (uint32_t)size / (uint32_t)region;
    out->free_bitmap = descriptor + BITMAP_WORD;
    return true;
}

bool layout_decode_extent(const struct jemalloc_layout *layout, const uint64_t *descriptor,
                          struct extent *out)
{
    uint64_t bits = descriptor[0], address = descriptor[1];
    uint64_t start = address & -JEMALLOC_PAGE, size = descriptor[2] & -JEMALLOC_PAGE;
    unsigned state = layout->is_5_2 ? bits >> 16 & 3 : bits >> 17 & 7;
    unsigned size_class = bits >> (layout->is_5_2 ? 18 : 20) & 0xff;

    /* A large block starts at a random cache line of its first page. */
    if (!start || start >= JEMALLOC_ADDRESS_END || address % 64 || !size ||
        size > JEMALLOC_ADDRESS_END - start || state > LAST_STATE ||
        size_class > layout_classes(layout))
        return false;
    *out = (struct extent){start, start + size, address, EXTENT_LARGE, size_class, 1, NULL};
    /* An active extent without a class is on its way to or from a free list. */
    if (state != STATE_ACTIVE || size_class == layout_classes(layout)) {
        out->use = state == STATE_RETAINED ? EXTENT_RETAINED : EXTENT_DIRTY;
        return true;
    }
    return !(bits & SLAB_BIT) || decode_slab(layout, descriptor, out);
}
