/* Unwind rows, their tables in the kernel, and a walk up a stack. */
#pragma once

#include "arch/arch.h"
#include "losses.h"
#include "runtime.h"

/* How to find the canonical frame address (CFA), which is the caller's stack pointer. */
enum unwind_row_kind {
    ROW_NONE,        /* no unwind data covers the address */
    ROW_UNSUPPORTED, /* the data says something that these rows cannot */
    ROW_ROOT,        /* the outermost frame: its return address is undefined */
    ROW_OFFSET,      /* cfa_register + cfa_offset */
    ROW_DEREF,       /* *(cfa_register + cfa_offset) + cfa_addend: a realigned stack */
    ROW_PLT,         /* sp + cfa_offset, and 8 more if plt_has_pushed(ip, cfa_addend) */
    ROW_BEFORE_ROOT, /* the byte before a root that is returned to without having called */
    ROW_SIGNAL,      /* the signal trampoline: sp points at the signal frame */
};

/* Where the caller's value of a register is. */
enum saved_kind {
    SAVED_SAME,        /* still in the register */
    SAVED_AT_CFA,      /* at CFA + offset */
    SAVED_AT_FP,       /* at this frame's frame pointer + offset */
    SAVED_IN_REGISTER, /* in the register whose DWARF number is the offset */
    SAVED_LOST,
    SAVED_AT_BASE, /* at cfa_register + offset: too far from the CFA, in a large frame */
};

struct unwind_row {
    __s32 cfa_offset;
    __s16 cfa_addend;
    __s16 return_offset;
    __s16 fp_offset;
    __s16 extra_offset;
    __u8 kind; /* enum unwind_row_kind */
    __u8 cfa_register;
    __u8 return_saved; /* enum saved_kind, as the next two */
    __u8 fp_saved : 4;
    __u8 extra_saved : 4;
};
_Static_assert(sizeof(struct unwind_row) == 16, "rows are compared as bytes");

/* How a walk ended: name, name in recordings, explanation. Recordings store the name. */
#define STACK_ENDINGS(X)                                                                   \
    X(STACK_WHOLE, "whole", "reached its root")                                            \
    X(STACK_TOO_DEEP, "too-deep", "deeper than 1024 frames")                               \
    X(STACK_NO_UNWIND_DATA, "no-unwind-data", "code with no unwind data or frame pointer") \
    X(STACK_UNSUPPORTED, "unsupported-rule", "an unwind rule that is not supported")       \
    X(STACK_UNREADABLE, "unreadable", "stack memory that could not be read")               \
    X(STACK_BAD_FRAME, "bad-frame", "a return address that points at no code")             \
    X(STACK_SKIPS, "skips-frames", "frames are missing in between")                        \
    X(STACK_LOST, "lost", "its frames were dropped on the way from the kernel")

enum stack_ending {
    STACK_ENDINGS(AS_ENUM) STACK_ENDING_COUNT
};

#define MAX_FRAMES 1024
#define MAX_UNWIND_ROWS (1U << 16)

/* A file's rows are kept by page of code, so that one lookup finds them and a large file can be
 * loaded in part. A page with too many rows is split in four, and so on. Those of the last level
 * always fit. */
#define PAGE_ROWS 64
#define CODE_PAGE_SHIFT 10
#define PAGE_LEVELS 3
#define PAGE_SHIFT_AT(level) (CODE_PAGE_SHIFT - 2 * (level))
#define PAGE_IS_SPLIT 0xffff /* in start[0] */

struct unwind_page {
    __u16 start[PAGE_ROWS]; /* ascending from 0, then padded with 0xffff */
    __u16 row[PAGE_ROWS];   /* index into the table of distinct rows; 0 is ROW_NONE */
};

static inline __u64 unwind_page_key(__u32 module, __u64 address, __u32 level)
{
    __u64 page = (address & 0xffffffffffULL) >> PAGE_SHIFT_AT(level);

    return (__u64)module << 36 | (__u64)level << 34 | page;
}

/* A process's executable mappings, sorted, in chunks keyed by (list number << 32 | chunk). A list
 * never changes: user space writes a new one and then switches the process over. */
#define CHUNK_MAPPINGS 32
#define MAX_MAPPINGS (1U << 14)

struct code_mapping {
    __u64 start;
    __u64 end;
    __u64 bias;
    __u64 module; /* 0 for code outside any readable file */
};

struct mapping_chunk {
    struct code_mapping mappings[CHUNK_MAPPINGS];
};

#define REGISTER_BIT(number) (1U << (number))
#define ALL_REGISTERS (~0U >> (32 - DWARF_REGISTERS))
#define CALLER_REGISTERS \
    (REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_EXTRA))

/* A walk up a stack, which BPF can start and user space can finish. */
struct walk {
    __u64 registers[DWARF_REGISTERS];
    __u64 ip;
    __u32 known;       /* a bit for each register that holds this frame's value */
    __u16 interrupted; /* ip is the next instruction to run, not a return address */
    __u16 by_frame_pointer;

    __u64 stack_start; /* the main thread's first stack pointer */
    __u64 signal_sp;   /* on another stack: of what a signal interrupted, or of a goroutine */
    __u64 hash;
    __u32 ending; /* enum stack_ending, or WALK_UNFINISHED */
    __u32 depth;
    __u32 first_native;       /* the index of the frame that the registers first stood for */
    __u32 next_entry;         /* that of the first TAG_ENTRY, plus one; or 0 */
    __u64 frames[MAX_FRAMES]; /* each has an enum frame_tag */
};

/* The part of a walk that says where it stands. */
#define WALK_POSITION_BYTES __builtin_offsetof(struct walk, stack_start)

#define WALK_UNFINISHED 0xff
