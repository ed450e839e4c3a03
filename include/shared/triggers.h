/* Triggers, their sites, and the marks and figures that they give. */
#pragma once

#include "probes.h"
#include "unwind.h"

#define MAX_TRIGGERS 32
#define MAX_TRIGGER_SITES 16384
#define MAX_OPERANDS 12
#define MAX_LOADS 3
/* Of a string that is read from the target, with its terminator. The rest is cut off. */
#define TEXT_BYTES 128

/* Where several have one site, they act in this order. */
enum trigger_action {
    TRIGGER_EVENT_END,
    TRIGGER_STOP,
    TRIGGER_START,
    TRIGGER_EVENT,
    TRIGGER_SCOPE,
};

enum operand_kind {
    OPERAND_UNKNOWN,
    OPERAND_CONSTANT, /* value */
    OPERAND_REGISTER, /* base */
    OPERAND_MEMORY,   /* *(base + value) */
};

/* The base of an operand that is relative to the probed instruction's own address. */
#define BASE_SITE DWARF_REGISTERS

/* Where an argument is, at a probed instruction. */
struct operand {
    __s64 value;
    __u8 kind; /* enum operand_kind */
    __u8 base; /* enum dwarf_register, or BASE_SITE */
    __u8 size; /* 1, 2, 4 or 8 bytes, which are extended to 64 bits */
    __u8 is_signed;
    __u32 zero; /* in place of padding, since sites are compared as bytes */
};

enum path_type {
    PATH_NONE,
    PATH_NUMBER,
    PATH_STRING,
};

/* The way from an argument to a value: `loads` times `value = *(value + offsets[i])`, of which a
 * number's last reads only `size` bytes; then `offsets[loads]` is added. A number is the low `size`
 * bytes of the result, extended. A string starts there. */
struct value_path {
    __s32 offsets[MAX_LOADS + 1];
    __u8 type;     /* enum path_type */
    __u8 argument; /* from 0 */
    __u8 loads;
    __u8 size; /* 1, 2, 4 or 8; 0 for that of the operand */
    __u8 is_signed;
};

/* What a trigger does, and at which calls. */
struct trigger_spec {
    __s64 number;          /* that `match` must give */
    char text[TEXT_BYTES]; /* likewise; padded with zeroes */
    struct value_path match;
    struct value_path split; /* a scope for each value */
    __u32 action;            /* enum trigger_action */
};

enum site_flag {
    SITE_RETURNS = 1, /* a return instruction, at which calls of scopes and events end */
    SITE_USDT = 2,    /* no function starts here */
    SITE_MALLCTL = 4,
    SITE_MALLCTL_BY_MIB = 8,
    SITE_SINGLE_STEPPED = 16,
    SITE_JUMPS = 32,              /* a kind of longjmp */
    SITE_CATCHES = 64,            /* called by the frame that has caught an exception */
    SITE_MALLCTL_RETURNS = 128,   /* calls of mallctl end here */
    SITE_RESULT_FOLLOWS = 256,    /* each way out of this mallctl has such a site */
    SITE_HAS_FRAME_POINTER = 512, /* that register points at its caller's value */
};

#define MALLCTL_SITES (SITE_MALLCTL | SITE_MALLCTL_BY_MIB)
#define ENDING_SITES (SITE_RETURNS | SITE_JUMPS | SITE_CATCHES)

/* The names of mallctl that BPF tells apart. Those that end in a dot stand for all below them. */
#define CONTROLS(X)                       \
    X(CONTROL_DUMP, "prof.dump")          \
    X(CONTROL_ACTIVE, "prof.active")      \
    X(CONTROL_RESET, "prof.reset")        \
    X(CONTROL_NEW_ARENA, "arenas.create") \
    X(CONTROL_NEW_CACHE, "tcache.create") \
    X(CONTROL_EPOCH, "epoch")             \
    X(CONTROL_LOOKUP, "arenas.lookup")    \
    X(CONTROL_STATISTICS, "stats.")       \
    X(CONTROL_EXPERIMENTAL, "experimental.")

enum control_name {
    CONTROLS(AS_ENUM) CONTROL_OTHER
};

#define MAX_MIB 8

/* The start of a MIB, which stands for a name in one build of jemalloc. */
struct mib_start {
    __u16 length; /* 1 or 2; 0 if the build lacks the name */
    __u16 parts[2];
};

#define MAX_SPANS 8

/* Code, in bytes from a probed instruction. */
struct code_span {
    __s32 start;
    __s32 end;
};

/* One probed instruction. */
struct trigger_site {
    __u32 triggers; /* a bit for each that acts here, by its index */
    __u32 flags;    /* enum site_flag */
    /* Of the function, at an entry or a return. A hit adds it to the stack pointer at once. */
    __u64 frame_bytes;
    struct operand operands[MAX_OPERANDS];
    struct mib_start mibs[CONTROL_OTHER]; /* with SITE_MALLCTL_BY_MIB */
    struct call_end end;                  /* with SITE_MALLCTL_RETURNS */
    /* At the entry of a function whose returns are probed: all the code that can run with its
     * return address, cold parts and tail calls included. None if that is not known. */
    __u32 span_count;
    struct code_span spans[MAX_SPANS];
};

/* name, name in recordings, words for people, whether it is a snapshot */
#define MARK_KINDS(X)                                                                     \
    X(MARK_DUMP, "dump", "prof.dump", true)                                               \
    X(MARK_ASKED, "asked", "asked for", true)                                             \
    X(MARK_START, "start", "recording started", true)                                     \
    X(MARK_STOP, "stop", "recording stopped", true)                                       \
    X(MARK_EVENT, "event", "end of event", true)                                          \
    X(MARK_ABOVE, "above", "the heap passed the threshold", true)                         \
    X(MARK_PAUSE, "pause", "prof.active paused recording", false)                         \
    X(MARK_RESUME, "resume", "prof.active resumed recording", false)                      \
    X(MARK_RESET, "reset", "prof.reset started the figures afresh", false)                \
    X(MARK_MALLCTL, "mallctl", "mallctl", false)                                          \
    X(MARK_CHILD, "child", "started its first child, and children are not traced", false) \
    X(MARK_REQUEST, "request", "large request", false)                                    \
    X(MARK_KILLED, "killed", "died of a signal", false)                                   \
    X(MARK_THREADS, "threads", "exited with other threads still running", false)

enum mark_kind {
    MARK_KINDS(AS_ENUM) MARK_KIND_COUNT
};

/* Of a call of a scope, without the scopes inside it. Bytes are actual ones, but for `requested`
 * and `largest`. */
struct call_figures {
    __u64 allocations;
    __u64 frees;
    __u64 requested;
    __s64 added;   /* what it allocated, minus what it freed of any traced block */
    __u64 peak;    /* the most that its own blocks came to */
    __u64 largest; /* request */
};

/* Class n has the sizes above 2^(n-1) and up to 2^n. The first has 0 too, and the last no end. */
#define SIZE_CLASSES 41

struct size_class {
    __u64 blocks;
    __u64 bytes;
};

struct size_histogram {
    struct size_class requested[SIZE_CLASSES];
    struct size_class actual[SIZE_CLASSES];
};
