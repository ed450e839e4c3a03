/* How the usable size of a block follows. bpf/allocator has the arithmetic. */
#pragma once

#include <linux/types.h>

/* Some rules read a variable of the allocator, which src/allocator finds in its code. */
enum size_rule {
    SIZE_REQUESTED,     /* unknown: the requested size stands in */
    SIZE_GLIBC,         /* from the chunk header */
    SIZE_TCMALLOC,      /* from the table in the variable, and the size before a realloc */
    SIZE_TCMALLOC_2_11, /* the table also has the least number of pages in a span */
    SIZE_TCMALLOC_2_18, /* and the size before a realloc no longer matters */
    SIZE_MIMALLOC,      /* from the descriptor of the block's page, in its segment */
    SIZE_MIMALLOC_3,    /* the variable points to a map of the descriptors */
    SIZE_MIMALLOC_3_4,  /* a descriptor gives its first block as a distance in words */
    SIZE_MIMALLOC_3_6,  /* each aligned 256 MiB begins with a map of its own */
    SIZE_MUSL,          /* known to be the requested size */
    /* From the size classes and the alignment. The bits of its build are added to this. */
    SIZE_JEMALLOC,
};

enum jemalloc_build {
    JEMALLOC_QUANTUM_8 = 1,
    JEMALLOC_BEFORE_5_3 = 2, /* a block that is aligned to a page is always large */
    JEMALLOC_HAS_OPTION = 4, /* large sizes are rounded to pages, if the variable says so */
    JEMALLOC_PAGE_16K = 8,   /* its own, which is 4 KiB otherwise */
    JEMALLOC_PAGE_64K = 16,
};

/* No build has both sizes of page, or the option before 5.3. */
#define LAST_SIZE_RULE \
    (SIZE_JEMALLOC + (JEMALLOC_QUANTUM_8 | JEMALLOC_HAS_OPTION | JEMALLOC_PAGE_64K))

/* `step` is a power of two. */
static inline __u64 size_round_up(__u64 size, __u64 step)
{
    return (size + step - 1) & ~(step - 1);
}
