/* What the probes on an allocator stand for. */
#pragma once

#include "size_rule.h"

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

enum probe_flag {
    PROBE_MAY_ESCAPE = 1,     /* has a way out on which no ROLE_RETURN site is certain */
    PROBE_MAY_THROW = 2,      /* runs the program's own code (a new-handler) and may never return */
    PROBE_PAGE_ALIGNED = 4,   /* valloc, pvalloc */
    PROBE_ALIGN_IN_FLAGS = 8, /* `align` holds mallocx flags, whose low 6 bits are its log2 */
    PROBE_ZERO_FREES = 16,    /* realloc(p, 0) that returns NULL has freed p */
    PROBE_SINGLE_STEPPED = 32, /* the kernel cannot emulate the instruction, so a hit costs more */
    PROBE_GROWTH = 64, /* on a path by which the allocator gets memory, not one of its own */
    PROBE_HAS_FRAME_POINTER = 128, /* at the site, that register points at its caller's value */
};

/* What sets a few functions apart from the others of their role. */
enum probe_quirk {
    QUIRK_NONE,
    QUIRK_SIZE_IN_WORDS,
    QUIRK_FAILURE_FREES, /* reallocf */
    /* These have ROLE_FREE and no argument. A call shows that something goes unseen. */
    QUIRK_DESTROYS_HEAP,
    QUIRK_SERVES_INLINED, /* the slow path of code that has been inlined into its callers */
};

#define NO_ARGUMENT 0xff

/* What becomes of a call that goes one way from a ROLE_RETURN site. */
enum end_kind {
    END_NOT_YET,
    END_IN_REGISTER, /* nothing that it still does changes its result, which is there */
    END_ZERO,        /* likewise, and the result is 0 */
    END_RESTARTS,    /* it jumps back to its entry */
};

#define MAX_FRAME_WORDS 127
#define MAX_ENTRY_FRAME 63

struct call_end {
    __u32 : 12;          /* where a cookie has its flags and role */
    __u32 condition : 4; /* of a branch, for `branch_is_taken` */
    __u32 if_false : 2;  /* enum end_kind, as the next */
    __u32 if_true : 2;
    __u32 result : 4;      /* the register's DWARF number */
    __u32 frame_words : 7; /* from the stack pointer up to that of the entry, */
    __u32 from_fp : 1;     /* or from the frame pointer */
};

/* Travels as the probe's 64-bit cookie. Each argument is the DWARF number of the register that
 * holds it at the probed instruction, or NO_ARGUMENT. At an entry site, the registers that a walk
 * follows are still those of the function's first instruction, but for the frame that it states. */
struct probe_cookie {
    union {
        struct {
            __u8 flags;     /* enum probe_flag */
            __u8 role : 4;  /* enum probe_role */
            __u8 quirk : 4; /* enum probe_quirk */
            __u8 size;
            __u8 count; /* multiplies the size: calloc */
            __u8 align;
            __u8 pointer;
            __u16 size_rule : 5; /* enum size_rule */
            __u16 entry : 5;     /* its number among the entry points, in an aimed window */
            __u16 frame : 6;     /* that the function has by then, in units of STACK_ALIGNMENT */
        };
        /* With ROLE_RETURN, these take the place of all but the flags and the role. */
        struct {
            struct call_end end;
            __s32 to_variable; /* from the site to the one that the size rule reads */
        };
    };
};
_Static_assert(LAST_SIZE_RULE < 1 << 5, "a cookie holds every size rule");
_Static_assert(sizeof(struct probe_cookie) == sizeof(__u64), "a cookie has 64 bits");
