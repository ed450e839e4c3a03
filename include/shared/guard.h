/* What the BPF programs tell the guard, the process that holds the probes' links. */
#pragma once

#include <linux/types.h>

enum guard_event_type {
    GUARD_OVER_LIMIT, /* a process's probes have cost more than its `limit_ns` */
    GUARD_FORK,       /* it has forked while its heap probes were in */
    GUARD_FOLLOWED,   /* the same, and the child `pid` is to get probes of its own */
    GUARD_DEBUGGER,   /* it has been stopped under ptrace */
    /* The rest concern code that has or had breakpoints. */
    GUARD_CODE_WRITABLE, /* it is about to become writable */
    GUARD_CODE_COPIED,   /* other memory is about to run in its place */
};

/* The part of a mapped file at [start, end). A file is known by its size, since overlayfs gives one
 * file several inodes; the guard compares the bytes before it writes. */
struct file_piece {
    __u64 start;
    __u64 end;
    __u64 offset;
    __u64 file_size;
};

/* Where a copy lies until the system call puts it in the code's place. */
struct copy_source {
    enum {
        SOURCE_IN_PLACE,
        SOURCE_MEMORY,
        SOURCE_FILE,
    } kind;
    __s32 fd;
    __u64 position; /* an address, or an offset in the file */
};

struct guard_event {
    __u16 type; /* enum guard_event_type */
    __u16 slot;
    __u32 thread;
    __u32 pid;
    __u16 is_descendant; /* the thread's process has only inherited the slot's breakpoints */
    __u16 cpu;           /* on which it is held */
    __u64 ticket;        /* the thread waits until this is in its place in `answers`; or 0 */
    __u64 stack;         /* where the program's stack starts, which an exec changes */
    struct file_piece code;
    struct copy_source source;
};

#define GUARD_ANSWERS 64
