/* Python's own allocator, pymalloc, keeps small blocks in pools of one size class each. This is
 * what a scan tells a trace about them. */
#pragma once

#include <stdint.h>

#define POOLED_CLASSES 32
#define POOLED_STEP 16
#define LARGEST_POOLED (POOLED_CLASSES * POOLED_STEP)

/* Where in its block a Python object starts. What comes before it belongs to the interpreter. */
enum object_layout {
    LAYOUT_BUFFER, /* the block holds no object, but the items of a list or the like */
    LAYOUT_PLAIN,
    LAYOUT_COLLECTED, /* after the two links of the cycle collector */
    LAYOUT_MANAGED,   /* and after two more words before those */
    LAYOUT_COUNT
};

#define OBJECT_PREFIX_STEP 16

static inline uint64_t layout_offset(enum object_layout layout)
{
    return layout ? (uint64_t)(layout - LAYOUT_PLAIN) * OBJECT_PREFIX_STEP : 0;
}

/* Addresses in the process. */
struct pool_roots {
    uint64_t arenas;     /* of the variable that points to their records; 0 without pymalloc */
    uint64_t used_pools; /* of the table of each class's pools that have room, or 0 */
};

struct pooled_heap {
    struct pool_roots roots;
    uint64_t blocks[POOLED_CLASSES]; /* in use */
};

static inline unsigned pooled_class_of(uint64_t size)
{
    return (unsigned)(size / POOLED_STEP - 1);
}

static inline uint64_t pooled_size_of(unsigned size_class)
{
    return (size_class + 1ULL) * POOLED_STEP;
}
