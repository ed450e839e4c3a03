/* What the probes on an allocator stand for. */
#ifndef MEMTRACE_SHARED_PROBES_H
#define MEMTRACE_SHARED_PROBES_H

#include <linux/types.h>

/* What a probed function does. */
enum probe_role {
    ROLE_ALLOC,     /* returns a block */
    ROLE_ALLOC_OUT, /* returns 0 and stores the block through `pointer`: posix_memalign */
    ROLE_REALLOC,   /* returns the block that replaces `pointer` */
    ROLE_RESIZE,    /* resizes `pointer` in place and returns its usable size: xallocx */
    ROLE_FREE,      /* frees `pointer` */
    ROLE_MAP,       /* the allocator's way to grow: returns a new mapping, as mmap does */
    ROLE_BREAK,     /* likewise: returns the old end of the heap, as sbrk does */
    ROLE_RETURN,    /* not an entry: an instruction at which calls end */
};

/* How the usable size of a block follows. */
enum size_rule {
    SIZE_REQUESTED,  /* unknown: the requested size stands in */
    SIZE_GLIBC,      /* from the chunk header */
    SIZE_JEMALLOC,   /* from the size classes and the alignment */
    SIZE_JEMALLOC_8, /* the same, in a build whose quantum is 8 bytes */
    SIZE_TCMALLOC,   /* from the size classes, the alignment and the size before a realloc */
    SIZE_MIMALLOC,   /* from the descriptor of the block's page */
    SIZE_MUSL,       /* known to be the requested size */
};

enum probe_flag {
    PROBE_BY_SITES = 0,       /* every call ends at ROLE_RETURN sites */
    PROBE_MAY_THROW = 2,      /* runs the program's own code (a new-handler) and may never return */
    PROBE_PAGE_ALIGNED = 4,   /* valloc, pvalloc */
    PROBE_ALIGN_IN_FLAGS = 8, /* `align` holds mallocx flags, whose low 6 bits are its log2 */
    PROBE_ZERO_FREES = 16,    /* realloc(p, 0) that returns NULL has freed p */
    PROBE_SINGLE_STEPPED = 32, /* the kernel cannot emulate the instruction, so a hit costs more */
    PROBE_GROWTH = 64, /* on a path by which the allocator gets memory, not one of its own */
};

#define BREAKPOINT 0xcc
#define NO_ARGUMENT 0xff

/* Travels as the probe's 64-bit cookie. Each argument is the DWARF number of the register that
 * holds it at the probed instruction, or NO_ARGUMENT. At an entry site, the stack pointer is still
 * that of the function's first instruction. */
struct probe_cookie {
    __u8 role;      /* enum probe_role */
    __u8 size_rule; /* enum size_rule */
    __u8 flags;     /* enum probe_flag */
    __u8 size;
    __u8 count; /* multiplies the size: calloc */
    __u8 align;
    __u8 pointer;
    __u8 spare;
};
_Static_assert(sizeof(struct probe_cookie) == sizeof(__u64), "a cookie has 64 bits");

#endif
