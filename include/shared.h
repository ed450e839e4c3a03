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
    RULE_BEFORE_ROOT, /* the byte before a root that is returned to without having called */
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
#define LOSSES(X)                                                                                 \
    X(LOSS_BLOCKS, "blocks", "blocks not tracked, so missing from the live heap",                 \
      "raise --max-blocks")                                                                       \
    X(LOSS_COUNTS, "counts", "calls not counted by stack: the counter table was full",            \
      "shorten --interval")                                                                       \
    X(LOSS_STACKS, "stacks", "stacks lost: memtrace fell behind the target",                      \
      "give memtrace more CPU")                                                                   \
    X(LOSS_CALLS, "calls", "calls not seen: the kernel had no room for their thread's state",     \
      "check the machine's free memory")                                                          \
    X(LOSS_FREES, "frees", "frees not seen, found when the address was handed out again",         \
      "look for a free function that memtrace does not know")                                     \
    X(LOSS_MAPPINGS, "mappings", "calls of mmap or munmap lost: memtrace fell behind the target", \
      "give memtrace more CPU")                                                                   \
    X(LOSS_PROCESSES, "processes",                                                                \
      "times that a new process or program was missed: there were too many",                      \
      "trace fewer at once")                                                                      \
    X(LOSS_LATE, "late-probes", "times that a program ran before its probes were in place",       \
      "launch the program itself, or attach once it has started")                                 \
    X(LOSS_LATE_START, "late-start", "starts after which the heap probes took a moment to come",  \
      "leave out --late-start")                                                                   \
    X(LOSS_LATE_TRIGGER, "late-triggers",                                                         \
      "times that a library could run before its triggers were in place",                         \
      "give the library's whole path")                                                            \
    X(LOSS_MARKS, "marks",                                                                        \
      "snapshots, marks or calls of scopes lost: they came faster than memtrace could take them", \
      "ask for fewer, or give memtrace more CPU")                                                 \
    X(LOSS_MALLCTL, "mallctl",                                                                    \
      "times that mallctl went unwatched, since its probe cost more than the budget",             \
      "raise --budget, or use --heap exact")                                                      \
    X(LOSS_ARGUMENTS, "arguments", "calls of a trigger whose argument could not be read",         \
      "check the argument's number and offsets")                                                  \
    X(LOSS_TOTALS, "totals", "calls missing from the peak, the events or the histogram of sizes", \
      "shorten --interval, or trace fewer processes")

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
    ROLE_MAP,       /* the allocator's way to grow: returns a new mapping, as mmap does */
    ROLE_BREAK,     /* likewise: returns the old end of the heap, as sbrk does */
    ROLE_RETURN,    /* not an entry: a return instruction that ends calls flagged PROBE_BY_SITES */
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
    PROBE_BY_SITES = 1,       /* ends at ROLE_RETURN sites and must get no return probe */
    PROBE_MAY_THROW = 2,      /* runs the program's own code (a new-handler) and may never return */
    PROBE_PAGE_ALIGNED = 4,   /* valloc, pvalloc */
    PROBE_ALIGN_IN_FLAGS = 8, /* `align` holds mallocx flags, whose low 6 bits are its log2 */
    PROBE_ZERO_FREES = 16,    /* realloc(p, 0) that returns NULL has freed p */
    PROBE_SINGLE_STEPPED = 32, /* the kernel cannot emulate the instruction, so a hit costs more */
    PROBE_GROWTH = 64, /* on a path by which the allocator gets memory, not one of its own */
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

/* ---- Triggers ---- */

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
struct trigger_rule {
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
};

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

/* One probed instruction. At a function's entry, the stack pointer is still that of its first. */
struct trigger_site {
    __u32 triggers; /* a bit for each that acts here, by its index */
    __u32 flags;    /* enum site_flag */
    struct operand operands[MAX_OPERANDS];
    struct mib_start mibs[CONTROL_OTHER]; /* with SITE_MALLCTL_BY_MIB */
    /* At the entry of a function whose returns are probed: all the code that can run with its
     * return address, cold parts and tail calls included. None if that is not known. */
    __u32 span_count;
    struct code_span spans[MAX_SPANS];
};

/* name, name in recordings, words for people, whether it is a snapshot */
#define MARK_KINDS(X)                                                      \
    X(MARK_DUMP, "dump", "prof.dump", true)                                \
    X(MARK_ASKED, "asked", "asked for", true)                              \
    X(MARK_START, "start", "recording started", true)                      \
    X(MARK_STOP, "stop", "recording stopped", true)                        \
    X(MARK_EVENT, "event", "end of event", true)                           \
    X(MARK_ABOVE, "above", "the heap passed the threshold", true)          \
    X(MARK_PAUSE, "pause", "prof.active paused recording", false)          \
    X(MARK_RESUME, "resume", "prof.active resumed recording", false)       \
    X(MARK_RESET, "reset", "prof.reset started the figures afresh", false) \
    X(MARK_MALLCTL, "mallctl", "mallctl", false)                           \
    X(MARK_REQUEST, "request", "large request", false)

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

/* ---- Unwind tables ---- */

#define MAX_FRAMES 1024
#define MAX_RULES (1U << 16)
#define RULE_CACHE_SIZE (1U << 16)

/* A file's rules are kept by page of code, so that one lookup finds them and a large file can be
 * loaded in part. A page with too many rows is split into fine pages, which always fit. */
#define PAGE_ROWS 64
#define CODE_PAGE_SHIFT 10
#define FINE_PAGE_SHIFT 6
#define PAGE_IS_SPLIT 0xffff /* in start[0] */

struct rule_page {
    __u16 start[PAGE_ROWS]; /* ascending from 0, then padded with 0xffff */
    __u16 rule[PAGE_ROWS];  /* index into the table of distinct rules; 0 is RULE_NONE */
};

static inline __u64 rule_page_key(__u32 module, __u64 address, int fine)
{
    __u64 page = (address & 0xffffffffffULL) >> (fine ? FINE_PAGE_SHIFT : CODE_PAGE_SHIFT);

    return (__u64)module << 35 | (__u64)(fine != 0) << 34 | page;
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
    __u64 frames[MAX_FRAMES];
};

/* The part of a walk that says where it stands. */
#define WALK_POSITION_BYTES __builtin_offsetof(struct walk, stack_start)

#define WALK_UNFINISHED 0xff

/* ---- Processes ---- */

#define MAX_PROCESSES 4096

/* Mapped into user space. A slot follows a pid through its execs. */
struct process_state {
    __u32 id;         /* a new one at each exec */
    __u32 heap;       /* enum heap_state */
    __u32 generation; /* changes when probes come or go: older pending calls never end */
    __u32 layout;     /* changes when an address changes its meaning */
    __u64 mappings;   /* list number << 32 | length */
    /* BPF counts a change when executable memory differs from `code_pages` in a way that matters.
     * Until user space has caught up with the count, it finishes every walk itself. */
    __u64 code_pages;
    __u32 changes;
    __u32 changes_seen;
    __u32 heap_after_exec;   /* enum heap_state */
    __u32 reports_strangers; /* send the frees of blocks that are not in the table */
    __u32 watches_growth;
    __u32 taken;  /* BPF and user space both take slots, by an atomic exchange */
    __u32 anchor; /* the thread through which user space reaches the process */
    __u32 has_lost_code;

    /* On a cache line of their own, as every call writes some of them. */
    __s64 live;     /* actual bytes */
    __u64 spent_ns; /* what the probes have cost the process */
    __u64 alarm_ns; /* when that reaches this, user space is woken */
    __u64 watch_ns; /* and when it reaches this, HEAP_STATE_WINDOW turns into HEAP_STATE_WATCH */
    __u64 watch_began;
    __u64 events_begun;
    __u64 events_ended;
    __u64 mallctl_ns; /* the part of `spent_ns` that its traps took */

    __u32 paused;      /* no new blocks or samples are recorded */
    __u32 reset_epoch; /* blocks born up to this one are forgotten */
    __u32 has_triggers;
    __u32 passed_threshold;
    __u64 resumed_ns;
    __u64 reset_ns;
    __u64 padding[4];
};
_Static_assert(sizeof(struct process_state) == 192, "whole cache lines");

enum heap_state {
    HEAP_STATE_OFF,
    HEAP_STATE_COUNT,
    HEAP_STATE_SAMPLE, /* sends the allocations that a lottery picks, and their frees */
    HEAP_STATE_WINDOW, /* sends every allocation and free */
    HEAP_STATE_WATCH,  /* sends every free */
};

/* What a hit costs before any program runs. */
enum trap {
    TRAP_EMULATED,
    TRAP_STEPPED,
    TRAP_RETURN,
    TRAP_COUNT,
};

/* One page fault in this many is looked at. */
#define FAULT_PERIOD 8

/* ---- Counts ---- */

/* Stack ids are hashes. Those below this are process ids: that process's lost stack. */
#define FIRST_STACK_ID (1ULL << 32)

/* The stacks that user space has been sent, as a set-associative cache. */
#define SENT_SETS (1U << 17)
#define SENT_WAYS 4

struct sent_set {
    __u64 stacks[SENT_WAYS];
};

struct block_key {
    __u64 address;
    __u64 process;
};

struct block {
    __u64 stack;
    __u64 requested;
    __u64 actual;
    __u32 born; /* epoch */
    __u32 thread;
    __u64
        call; /* the scope's call that made it, or 0. Only with scopes does the table hold this. */
};

#define SHORT_BLOCK_BYTES __builtin_offsetof(struct block, call)

/* A cohort is an aligned run of birth epochs, written as twice its first epoch plus its length.
 * The lowest set bit is thus the length. */
static inline __u32 cohort_of(__u32 born, __u32 epoch)
{
    __u32 eighth = born < epoch ? (epoch - born) >> 3 : 0;

    eighth |= eighth >> 1;
    eighth |= eighth >> 2;
    eighth |= eighth >> 4;
    eighth |= eighth >> 8;
    eighth |= eighth >> 16;

    __u32 length = (eighth >> 1) + 1;
    return 2 * (born & ~(length - 1)) + length;
}

static inline __u32 cohort_length(__u32 cohort)
{
    return cohort & -cohort;
}

static inline __u32 cohort_first(__u32 cohort)
{
    return (cohort - cohort_length(cohort)) / 2;
}

enum counter_kind {
    COUNTER_HEAP,
    COUNTER_CPU, /* this and the next two use only `allocated` */
    COUNTER_OFF_CPU,
    COUNTER_FAULT,
    COUNTER_UNTRACKED, /* `freed` holds blocks that left the block table without a free */
    COUNTER_FREED_BY,  /* `freed` holds frees by this stack, and `temporary` those within a call */
    COUNTER_FREED_LATER, /* `freed` holds blocks that had outlived their call */
};

struct counter_key {
    __u64 stack;
    __u64 origin; /* with COUNTER_FREED_BY, the stack that allocated */
    __u32 epoch;
    __u32 cohort;
    __u64 kind; /* enum counter_kind */
};

struct bytes {
    __s64 blocks;
    __s64 requested;
    __s64 actual;
};

/* The first change after each new peak saves `allocated - freed` in `at_peak`. A peak's height
 * serves as its number, since it only rises within an epoch. */
struct counter {
    struct bytes allocated;
    struct bytes freed;
    struct bytes temporary;
    struct bytes at_peak;
    __u64 peak_seen;
};

/* One process in one epoch, keyed by (epoch << 32 | process id). */
struct epoch_totals {
    __u64 peak;
    __u64 largest_request;
    __u64 older_frees;
    __u64 failed_allocations;
    __u64 events;
};

/* Each workspace has histograms of its own, so that no two CPUs write to one. */
struct sizes_key {
    __u32 epoch;
    __u32 process;
    __u64 workspace;
};

static inline __u32 size_class_of(__u64 size)
{
    __u64 rest = size ? size - 1 : 0;
    __u32 bits = 0;

    for (__u32 shift = 32; shift; shift /= 2) {
        /* Without a branch, which would multiply the verifier's paths. */
        __u32 step = shift & (__u32)((__s64)(0 - (rest >> shift)) >> 63);

        bits += step;
        rest >>= step;
    }
    bits += (__u32)rest;
    return bits < SIZE_CLASSES ? bits : SIZE_CLASSES - 1;
}

/* How many epochs the probes may close before user space has drained them. */
#define MAX_UNDRAINED_EPOCHS 2048
/* Half of it holds a mark for each of those. */
#define MARK_RING_BYTES (1U << 20)
/* Of all split scopes together. Further values share the scope whose id is their trigger's. */
#define MAX_SCOPE_VALUES 1024
/* Over all threads: calls of scopes and events, and the distinct stacks of each call. */
#define MAX_OPEN_CALLS (1U << 16)
#define MAX_CALL_PARTS (1U << 18)

/* The id of a trigger's scope. Those of split values follow. */
#define SCOPE_OF_TRIGGER(index) ((index) + 1)
#define NO_TRIGGER MAX_TRIGGERS
/* In a trigger's cookie, beside the number of its site. */
#define COOKIE_RETURNING (1ULL << 32)

/* ---- Events ---- */

enum event_type {
    EVENT_STACK,
    EVENT_STACK_PAGE,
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
    EVENT_ALARM,
    EVENT_EXEC,
    EVENT_EXEC_BY_THREAD, /* by another than the main thread, whose place it takes */
    EVENT_FORK,           /* a child that is not traced */
    EVENT_NEW_PROCESS,    /* one that is */
    EVENT_ANCHOR_GONE,
};

struct event_header {
    __u16 type; /* enum event_type */
    __u16 slot; /* of the process_state */
    __u32 process;
    __u64 time;
};

#define MAX_HIJACKED 5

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

#define MAX_KERNEL_FRAMES 127
#define IS_KERNEL_ADDRESS(address) ((__s64)(address) < 0)

/* Sent with only `walk.depth` frames, of which the kernel's come first. An unfinished walk follows
 * the pages of its stack. */
struct stack_event {
    struct event_header header;
    __u64 id;
    __u32 flags;  /* enum stack_flag */
    __u32 thread; /* with STACK_BY_THREAD, as the name */
    __u64 thread_name[2];
    __u64 scope;
    __u64 trampoline;
    struct hijacked_return hijacked[MAX_HIJACKED];
    struct walk walk;
};

#define STACK_PAGE_SIZE 4096

struct stack_page_event {
    struct event_header header;
    __u64 id;
    __u64 address;
    __u64 words[STACK_PAGE_SIZE / 8];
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
    __u32 moved; /* the new one is the old one, and of interest only if that was */
};

#define LARGE_BLOCK_BYTES (128U << 10)

struct process_event {
    struct event_header header; /* of the new image, if there is one */
    __u32 pid;                  /* of a new process, or of the anchor */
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

/* ---- Workspaces ---- */

#define STACK_WINDOW_WORDS 128

/* A program can be preempted, so it claims a workspace for each run. That makes the claims the
 * list of an epoch's writers, and lets the statistics do without atomic instructions. */
struct workspace {
    __u64 claimed;
    __u64 runs;
    __u64 losses[LOSS_COUNT];

    __u32 index;
    __u32 slot;
    __u32 process;
    __u32 epoch;
    __u32 thread;
    __u16 heap; /* enum heap_state, as it was at the claim */
    __u16 size_rule;
    __u32 paused;
    __u32 has_freed; /* `freed` holds a block that this run saw go, or zeroes for an unknown one */
    /* The thread's innermost open call. While `open_sp` is not 0, the walk checks that it is. */
    __u32 open_depth;
    __u32 scope;
    __u64 call;
    __u64 open_sp;
    __u64 open_return;
    __u64 site;                      /* its number, in a trigger's run */
    struct hijacked_return own_call; /* that the kernel may be taking over just now */
    __u64 cache_salt;
    __u64 mappings;
    __u64 word;
    __u64 address;
    struct block block;
    struct block freed;
    __u64 window_start;
    __u64 window_size;
    __u64 window[STACK_WINDOW_WORDS];
    __u64 first_position[WALK_POSITION_BYTES / 8];
    struct counter_event change;
    struct mark_event mark;
    struct call_part_event part;
    struct call_event ended;
    struct stack_event stack;
} __attribute__((aligned(64)));

/* What user space and BPF both read and write. */
struct control {
    __u32 epoch;
    __u32 last_process_id;
    /* memtrace's pid namespace, in which processes are known. */
    __u32 pid_level;
    __u32 scanning; /* user space is reading the block table, and must be told of each free */
    __u64 pid_namespace;
    __u64 sampling; /* from the start of the recording to its end */
    __u64 trap_ns[TRAP_COUNT];
    __u64 losses[LOSS_COUNT]; /* of programs that have no workspace */
    __u32 drained;            /* the latest epoch that user space has taken */
    __u32 table_is_full;      /* of counters, so more epochs would make it worse */
    __u32 return_probes;      /* mallctl has them */
    __u32 scope_values;
    __u8 has_acted[MAX_TRIGGERS];
    struct trigger_rule rules[MAX_TRIGGERS];
};

/* Fixed before loading. */
struct settings {
    __u64 min_size;
    __u64 max_size;
    __u32 workspaces;
    __u32 ring_size;
    __u64 sample_bytes;
    __u64 cpu_period_ns;
    __u32 follows_children;
    __u32 takes_all; /* trace whatever process a sample falls into */
    __u32 heap_by_thread;
    __u32 fault_period; /* of the faults that are counted by stack */
    __u32 free_stacks;
    __u32 has_scopes;
    __u32 has_event_end;
    __u32 has_open_calls; /* scopes, or events that end at a return */
    __u32 obeys_mallctl;
    __u64 start_event;
    __u64 stop_event;
    __u64 dump_every;
    __u64 scope_skip;
    __u64 snapshot_above; /* all ones for none, as the next */
    __u64 report_above;
};

/* Quantiles of the exponential distribution with a mean of 1, in units of 2^-16. */
#define SAMPLE_GAPS 1024

#endif
