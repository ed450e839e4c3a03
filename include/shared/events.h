/* What goes through the rings. */
#pragma once

#include "counts.h"

enum event_type {
    EVENT_STACK,
    EVENT_STACK_PAGE,
    EVENT_MEMORY,
    EVENT_CODE, /* follows the memory that a runtime's code object is read from */
    EVENT_COUNTER,
    EVENT_BLOCK_GONE,
    EVENT_ALLOCATED,
    EVENT_FREED,
    EVENT_FREED_BY, /* `address` is the stack that freed */
    EVENT_MARK,
    EVENT_SCOPE,
    EVENT_CALL_PART,
    EVENT_CALL,
    EVENT_MAPPED,
    EVENT_BREAK_MOVED,
    EVENT_TOUCHED,
    EVENT_MAPPING,
    EVENT_PAGE_TOUCHED, /* without a stack, it only takes the page from an earlier touch */
    EVENT_PAGE_WRITTEN, /* `start` is an earlier touch, and `end` its thread's next fault */
    EVENT_PAGES_MAPPED,
    EVENT_PAGES_GONE,
    EVENT_WISH_REFUSED,
    EVENT_THREAD_STARTED, /* `start` is its control block */
    EVENT_ALARM,
    EVENT_EXEC,
    EVENT_EXEC_BY_THREAD,   /* by another than the main thread, whose place it takes */
    EVENT_FORK,             /* a child that is not traced */
    EVENT_NEW_PROCESS,      /* one that is */
    EVENT_DESCENDANTS_TRAP, /* `sweep_alarm_ns` has been reached */
    EVENT_ATTACHED_THREAD_EXIT,
};

struct event_header {
    __u16 type; /* enum event_type */
    __u16 slot; /* of the process_state */
    __u32 process;
    __u64 time;
};

#define MAX_HIJACKED 4

/* A return address that a return probe has replaced with the trampoline's. */
struct hijacked_return {
    __u64 slot;
    __u64 address;
};

enum stack_flag {
    STACK_IN_LIBRARY = 1, /* wanted from the caller of the allocator or the C library on */
    STACK_BY_THREAD = 2,
    STACK_OF_SLEEPER = 4, /* no pages come with it: they can be read from the thread itself */
    STACK_KERNEL_ONLY = 8,
};

/* Sent with only `walk.depth` frames: the kernel's, Python's, and then the native ones. An
 * unfinished walk follows the pages of its stack. */
struct stack_event {
    struct event_header header;
    __u64 id;
    __u32 flags;  /* enum stack_flag */
    __u32 thread; /* this and its name are set with STACK_BY_THREAD */
    __u64 thread_name[2];
    __u64 scope;
    __u64 trampoline;
    __u64 thread_handle; /* set with STACK_OF_SLEEPER */
    struct hijacked_return hijacked[MAX_HIJACKED];
    struct walk walk;
};

struct stack_page_event {
    struct event_header header;
    __u64 id;
    __u64 address;
    __u64 words[MIN_PAGE_SIZE / 8];
};

#define MEMORY_PIECE_BYTES 256

struct code_event {
    struct event_header header;
    __u64 id; /* which is in the list of sent stacks */
    __u64 address;
};

/* An aligned piece of the memory for a code object. */
struct memory_event {
    struct code_event piece;
    __u8 bytes[MEMORY_PIECE_BYTES];
};

/* One call that found the counter table full. */
struct counter_event {
    struct event_header header;
    struct counter_key key;
    struct counter counter;
};

struct block_event {
    struct event_header header;
    __u64 address;
    __u32 epoch;
    __u16 temporary;
    __u16 size_rule;
    struct block block;
};

/* An allocation in a window. */
struct birth_event {
    struct block_event block;
    __u16 digests[FINGERPRINT_WORDS]; /* of what the block held before its owner got it */
};

/* The heap has grown by a large piece. A run of first touches is sent again as it gets longer. */
struct growth_event {
    struct event_header header; /* a run keeps the time of its start */
    __u64 address;
    __u64 size;
    __u64 stack;
    __u64 epoch;
};

/* What was at [old_start, old_end) is gone, and then [start, end) is there. */
struct mapping_event {
    struct event_header header;
    __u64 old_start;
    __u64 old_end;
    __u64 start;
    __u64 end;
    __u64 stack;
    __u32 epoch;
    __u32 moved; /* by mremap, so the new range counts only if the old one did */
};

/* From the watch on pages. */
struct page_event {
    struct event_header header;
    __u64 start;
    __u64 end;
    __u64 stack;
    __u32 weight;
    union {
        __u32 period; /* of the faults that are looked at */
        __u16 print;
        __u32 is_break;
    };
    /* If the mapping is only wished for: a number for the wish, and the pages at its start that the
     * call has already. */
    __u32 wish;
    __u32 own_pages;
};

#define LARGE_BLOCK_BYTES (128U << 10)

struct process_event {
    struct event_header header; /* of the new image, if there is one */
    __u32 pid;                  /* of a new process or child, or of the attached thread */
    __u32 parent_slot;          /* of a new process, or MAX_PROCESSES */
    __u32 epoch;
    char name[16]; /* always terminated */
};

/* As EVENT_SCOPE, it says that scope `number` is for the value in `text`, or in `words[0]`. */
struct mark_event {
    struct event_header header;
    __u64 number; /* an event's, or a size */
    __u64 stack;
    __u32 epoch;
    __s32 result;
    __u8 kind; /* enum mark_kind */
    __u8 trigger;
    __u8 has_cut; /* it has closed `epoch` */
    __u8 has_result;
    __u32 mib_length; /* if not 0, `words` holds a MIB */
    union {
        char text[TEXT_BYTES];
        __u64 words[TEXT_BYTES / 8];
    };
};

/* What one stack has done in a call that is ending. These come before the call's own event. */
struct call_part_event {
    struct event_header header;
    __u32 epoch;
    __u32 thread;
    __u64 stack;
    struct bytes kept;
    struct bytes at_peak; /* only if the call may be its epoch's highest */
};

struct call_event {
    struct event_header header;
    __u32 epoch;
    __u32 thread;
    __u32 scope;
    __u32 returned;
    __u64 number;
    __u64 start_ns;
    struct call_figures figures;
};
