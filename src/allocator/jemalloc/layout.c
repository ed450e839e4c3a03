#include "allocator/jemalloc/layout.h"

#define CLASSES 232
#define SLAB_BIT (1ULL << 12)
#define STATE_ACTIVE 0
#define STATE_RETAINED 3
#define LAST_STATE 5
#define BITMAP_WORD 8

/* A quantum of 8 adds three small classes, and each step to a page of four times the size turns
 * eight large classes into small ones. Both move what follows an array of them. */
#define FINE(quantum) ((quantum) == 8)
#define STEPS(shift) (((shift)-12) / 2)
#define SMALL_CLASSES(quantum, shift) (36 + 3 * FINE(quantum) + 8 * STEPS(shift))

#define LAYOUT_5_2(bytes, shift)                                                                  \
    {                                                                                             \
        .version = "5.2", .is_5_2 = true, .quantum = (bytes), .page_shift = (shift), .status = 0, \
        .cache_is_enabled = 1, .ring_link = 1392 + 72 * FINE(bytes) + 200 * STEPS(shift),         \
        .leaf_cache = 48, .arena_table = 448, .cache = 496 + 8 * STEPS(shift), .small_bins = 16,  \
        .large_bins = 1000 + 80 * FINE(bytes) + 200 * STEPS(shift),                               \
        .large_bin_count = CLASSES - SMALL_CLASSES(16, shift)                                     \
    }
#define LAYOUT_5_3(name, bytes, shift, link, leaves, stacks_at, large_count)                     \
    {                                                                                            \
        .version = (name), .quantum = (bytes), .page_shift = (shift), .status = (leaves) + 384,  \
        .ring_link = (link) + 8 * STEPS(shift), .leaf_cache = (leaves), .cache = (leaves) + 424, \
        .small_bins = 8, .large_bins = 8 + 24 * SMALL_CLASSES(bytes, shift),                     \
        .large_bin_count = (large_count), .stacks = (stacks_at)                                  \
    }
#define LAYOUT_5_3_0(bytes, shift)                                                     \
    LAYOUT_5_3("5.3.0", bytes, shift, 200, 432 + 16 * FINE(bytes) + 32 * STEPS(shift), \
               160 + 16 * FINE(bytes) + 24 * STEPS(shift), 37 - 8 * STEPS(shift))
/* In 5.3.1, a thread's state has counters for the features that were built in. */
#define PROFILER_BYTES 8
#define STATISTICS_BYTES 16
#define LAYOUT_5_3_1(bytes, shift, extra)                           \
    LAYOUT_5_3("5.3.1", bytes, shift, 240 + (extra),                \
               520 + (extra) + 8 * FINE(bytes) + 40 * STEPS(shift), \
               224 + 8 * FINE(bytes) + 32 * STEPS(shift), 5)
#define LAYOUTS(bytes, shift)                                                                     \
    LAYOUT_5_3_0(bytes, shift), LAYOUT_5_3_1(bytes, shift, 0),                                    \
        LAYOUT_5_3_1(bytes, shift, PROFILER_BYTES), LAYOUT_5_3_1(bytes, shift, STATISTICS_BYTES), \
        LAYOUT_5_3_1(bytes, shift, PROFILER_BYTES + STATISTICS_BYTES), LAYOUT_5_2(bytes, shift)

const struct jemalloc_layout jemalloc_layouts[] = {
    LAYOUTS(16, 12),
    LAYOUTS(8, 12),
    LAYOUTS(16, 14),
    LAYOUTS(8, 14),
    LAYOUTS(16, 16),
    LAYOUTS(8, 16),
    {0},
};

unsigned layout_small_classes(const struct jemalloc_layout *layout)
{
    return SMALL_CLASSES(layout->quantum, layout->page_shift);
}

unsigned layout_classes(const struct jemalloc_layout *layout)
{
    return CLASSES + 3 * FINE(layout->quantum);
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

/* The bitmap has room for a page of the smallest class. */
static bool decode_slab(const struct jemalloc_layout *layout, const uint64_t *descriptor,
                        struct extent *out)
{
    uint64_t size = out->end - out->start, region = layout_class_size(layout, out->size_class);

    if (out->size_class >= layout_small_classes(layout) || out->first_block != out->start ||
        size < region || size > region * (layout_page(layout) / 8))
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
    uint64_t start = address & -layout_page(layout), size = descriptor[2] & -layout_page(layout);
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
