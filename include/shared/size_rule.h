/* How the usable size of a block follows. bpf/allocator has the arithmetic. */
#pragma once

/* Some rules read a variable of the allocator, which src/allocator finds in its code. */
enum size_rule {
    SIZE_REQUESTED,        /* unknown: the requested size stands in */
    SIZE_GLIBC,            /* from the chunk header */
    SIZE_JEMALLOC,         /* from the size classes and the alignment */
    SIZE_JEMALLOC_8,       /* the same, in a build whose quantum is 8 bytes */
    SIZE_JEMALLOC_5_2,     /* a block that is aligned to a page is always large */
    SIZE_JEMALLOC_5_2_8,   /* likewise */
    SIZE_JEMALLOC_PAGES,   /* large sizes are rounded to pages, if the variable says so */
    SIZE_JEMALLOC_PAGES_8, /* likewise */
    SIZE_TCMALLOC,         /* from the table in the variable, and the size before a realloc */
    SIZE_TCMALLOC_2_11,    /* the table also has the least number of pages in a span */
    SIZE_TCMALLOC_2_18,    /* and the size before a realloc no longer matters */
    SIZE_MIMALLOC,         /* from the descriptor of the block's page, in its segment */
    SIZE_MIMALLOC_3,       /* the variable points to a map of the descriptors */
    SIZE_MIMALLOC_3_4,     /* a descriptor gives its first block as a distance in words */
    SIZE_MIMALLOC_3_6,     /* each aligned 256 MiB begins with a map of its own */
    SIZE_MUSL,             /* known to be the requested size */
};
