/* What the BPF programs and user space both know. */
#ifndef MEMTRACE_SHARED_H
#define MEMTRACE_SHARED_H

#include <linux/types.h>

/* ---- Unwind rules ---- */

/* DWARF's numbers for the x86-64 registers. */
enum dwarf_register {
    DWARF_AX,
    DWARF_DX,
    DWARF_CX,
    DWARF_BX,
    DWARF_SI,
    DWARF_DI,
    DWARF_BP,
    DWARF_SP,
    DWARF_R8,
    DWARF_R9,
    DWARF_REGISTERS = 16,
};

/* How to find the canonical frame address (CFA), which is the caller's stack pointer. */
enum rule_kind {
    RULE_NONE,        /* no unwind data covers the address */
    RULE_UNSUPPORTED, /* the data says something that these rules cannot */
    RULE_ROOT,        /* the outermost frame: its return address is undefined */
    RULE_OFFSET,      /* cfa_register + cfa_offset */
    RULE_DEREF,       /* *(cfa_register + cfa_offset) + cfa_addend: a realigned stack */
    RULE_PLT,         /* sp + cfa_offset, and 8 more when (ip & 15) >= cfa_addend */
    RULE_SIGNAL,      /* the signal trampoline: sp points at a ucontext_t */
};

/* Where the caller's value of a register is. */
enum saved_kind {
    SAVED_SAME,        /* still in the register */
    SAVED_AT_CFA,      /* at CFA + offset */
    SAVED_AT_BP,       /* at this frame's bp + offset */
    SAVED_IN_REGISTER, /* in the register whose DWARF number is the offset */
    SAVED_LOST,
};

struct unwind_rule {
    __s32 cfa_offset;
    __s16 cfa_addend;
    __s16 return_offset;
    __s16 bp_offset;
    __s16 bx_offset;
    __u8 kind; /* enum rule_kind */
    __u8 cfa_register;
    __u8 return_saved; /* enum saved_kind, as the next two */
    __u8 bp_saved : 4;
    __u8 bx_saved : 4;
};
_Static_assert(sizeof(struct unwind_rule) == 16, "rules are compared as bytes");

/* How a walk ended: name, name in recordings, explanation. Recordings store the name. */
#define STACK_ENDINGS(X)                                                             \
    X(STACK_WHOLE, "whole", "reached its root")                                      \
    X(STACK_TOO_DEEP, "too-deep", "deeper than 1024 frames")                         \
    X(STACK_NO_RULE, "no-unwind-data", "code with no unwind data or frame pointer")  \
    X(STACK_UNSUPPORTED, "unsupported-rule", "an unwind rule that is not supported") \
    X(STACK_UNREADABLE, "unreadable", "stack memory that could not be read")         \
    X(STACK_BAD_FRAME, "bad-frame", "a return address that points at no code")       \
    X(STACK_LOST, "lost", "its frames were lost on their way from the kernel")

#define AS_ENUM(name, ...) name,
enum stack_ending {
    STACK_ENDINGS(AS_ENUM) STACK_ENDING_COUNT
};

/* What can be lost: name, name in recordings, what was lost, remedy. Recordings store the name. */
#define LOSSES(X)                                                                             \
    X(LOSS_BLOCKS, "blocks", "blocks not tracked, so missing from the live heap",             \
      "raise --max-blocks")                                                                   \
    X(LOSS_COUNTS, "counts", "calls not counted by stack: the counter table was full",        \
      "shorten --interval")                                                                   \
    X(LOSS_STACKS, "stacks", "stacks lost: memtrace fell behind the target",                  \
      "give memtrace more CPU")                                                               \
    X(LOSS_CALLS, "calls", "calls not seen: the kernel had no room for their thread's state", \
      "check the machine's free memory")                                                      \
    X(LOSS_FREES, "frees", "frees not seen, found when the address was handed out again",     \
      "look for a free function that memtrace does not know")                                 \
    X(LOSS_LATE, "late-probes", "times that a program ran before its probes were in place",   \
      "launch the program itself, or attach once it has started")

enum loss {
    LOSSES(AS_ENUM) LOSS_COUNT
};

/* ---- Probes ---- */

/* What a probed function does. */
enum probe_role {
    ROLE_ALLOC,     /* returns a block */
    ROLE_ALLOC_OUT, /* returns 0 and stores the block through `pointer`: posix_memalign */
    ROLE_REALLOC,   /* returns the block that replaces `pointer` */
    ROLE_RESIZE,    /* resizes `pointer` in place and returns its usable size: xallocx */
    ROLE_FREE,      /* frees `pointer` */
    ROLE_RETURN,    /* not an entry: a return instruction that ends calls flagged PROBE_BY_SITES */
};

/* How the usable size of a block follows. */
enum size_rule {
    SIZE_REQUESTED, /* unknown: the requested size stands in */
    SIZE_GLIBC,     /* from the chunk header */
    SIZE_JEMALLOC,  /* from the size classes and the alignment */
};

enum probe_flag {
    PROBE_BY_SITES = 1,       /* ends at ROLE_RETURN sites and must get no return probe */
    PROBE_MAY_THROW = 2,      /* runs the program's own code (a new-handler) and may never return */
    PROBE_PAGE_ALIGNED = 4,   /* valloc, pvalloc */
    PROBE_ALIGN_IN_FLAGS = 8, /* `align` holds mallocx flags, whose low 6 bits are its log2 */
    PROBE_ZERO_FREES = 16,    /* realloc(p, 0) that returns NULL has freed p */
    PROBE_SINGLE_STEPPED = 32, /* the kernel cannot emulate the instruction, so a hit costs more */
};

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
