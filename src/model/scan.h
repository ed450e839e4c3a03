/* What one scan of a process's memory found. It holds sums and names, and none of the bytes. */
#pragma once

#include "model/quantity.h"

/* The parts of RSS and swap. Recordings store the names.
 * id, name in JSON and /metrics, words */
#define MEMORY_PARTS(X)                                                   \
    X(PART_IN_USE, "in_use", "blocks in use")                             \
    X(PART_FREE, "free", "free memory that the allocator keeps")          \
    X(PART_METADATA, "metadata", "the allocator's metadata")              \
    X(PART_UNREAD, "unread", "heap that the scan could not account for")  \
    X(PART_STACKS, "stacks", "thread stacks")                             \
    X(PART_MAPPINGS, "mappings", "other anonymous mappings, and globals") \
    X(PART_FILES, "files", "files and shared memory")                     \
    X(PART_JAVA_HEAP, "java_heap", "the Java heap")                       \
    X(PART_METASPACE, "metaspace", "the JVM's metaspace")                 \
    X(PART_CODE_CACHE, "code_cache", "the JVM's code cache")

#define AS_PART_ID(id, ...) id,
enum memory_part {
    MEMORY_PARTS(AS_PART_ID) MEMORY_PART_COUNT
};

static inline bool part_is_of_jvm(enum memory_part part)
{
    return part >= PART_JAVA_HEAP;
}

/* How far a scan got. Each includes those before it. Recordings store these numbers. */
enum scan_depth {
    SCAN_PROC,   /* only the parts that /proc gives: no heap was walked */
    SCAN_CENSUS, /* the blocks in use, by size */
    SCAN_WHOLE,  /* their types, and whether each is lost or what holds it */
};

/* Recordings store these numbers. */
enum scan_note_kind {
    SCAN_NOTE_GAP,   /* why the scan is partial */
    SCAN_NOTE_DOUBT, /* why blocks that seem lost may be alive */
    SCAN_NOTE_FREE,  /* what the allocator's free memory is, and which setting bears on it */
};

struct scan_note {
    enum scan_note_kind kind;
    char *text; /* in lower case, without a full stop; not yet safe to print */
};

struct block_total {
    uint64_t blocks;
    uint64_t bytes; /* actual, whether they are resident or not */
};

struct scan_summary {
    enum scan_depth depth;
    char allocator[96]; /* those that were walked, as in "jemalloc 5.3.0, glibc"; or "" */
    uint64_t duration_ns;
    uint64_t cpu_ns;
    struct memory_use memory;
    uint64_t parts[MEMORY_PART_COUNT]; /* they add up to RSS and swap */
    uint32_t threads;
    uint32_t stacks; /* mappings of thread stacks, also of threads that have exited */

    /* From SCAN_CENSUS on. */
    struct block_total in_use;
    uint64_t header_bytes; /* before the blocks in use; glibc's statistics count them as in use */
    uint64_t census_gain;  /* of anonymous RSS and swap, while the census was taken */
    /* From SCAN_WHOLE on. */
    struct block_total lost;
    struct block_total certainly_lost; /* the part that no doubt applies to */

    ARRAY(struct scan_note) notes;
};

/* One step of a path from a root to the blocks that it holds. Steps are numbered from 1. */
struct holder_step {
    uint32_t parent; /* 0 for a root; always below its own number */
    uint32_t label;
};

/* The blocks in use that agree in all of the first six fields. */
struct scan_sum {
    uint32_t label;  /* their type, or else their size */
    uint32_t holder; /* the last step of their path, which stands for the blocks themselves; or 0 */
    uint32_t stack;  /* that allocated them, by its id in the recording; or 0 */
    bool is_inferred; /* the stack is that of traced blocks like them */
    bool is_lost;
    bool is_certain; /* that they are lost */
    struct block_total total;
    uint64_t resident; /* the part of their bytes that is in RSS or swap */
    uint64_t smallest; /* bounds of their actual sizes */
    uint64_t largest;
};

/* A scan has at most a few thousand sums, steps and labels. The least are merged under this. */
#define OTHER_LABEL "[other]"
#define OTHER_VARIABLES "[other Python variables]"

/* A sum as the recording has it. Its labels have become stacks of the catalog, and equal frames
 * give the same stack in every scan of a process. */
struct named_sum {
    uint32_t stack;  /* its frames in the views `heap` and `lost`, down to its label */
    uint32_t holder; /* its frames in the view `holders`; never 0 if they are reachable */
    uint32_t origin; /* the allocating stack, which `stack` repeats; or 0 */
    bool is_inferred;
    bool is_lost;
    bool is_certain;
    struct block_total total;
    uint64_t resident;
};

/* What links a stack to memory that a scan found. Recordings store these numbers. */
enum witness_kind {
    WITNESS_BLOCK,   /* it allocated these very blocks */
    WITNESS_ADDRESS, /* it allocated at their addresses, and their contents prove no more */
    WITNESS_TOUCH,   /* it was the first to touch some of their pages */
    WITNESS_MAPPING, /* it mapped them */
    WITNESS_KIND_COUNT
};

/* The witnesses that agree in all but the last two fields. A witness is something that the trace
 * saw before the scan, and that the scan found still in use. */
struct scan_witness {
    enum witness_kind kind;
    enum memory_part part; /* PART_IN_USE, or one from PART_STACKS on */
    uint32_t origin;       /* the stack, by its id in the recording */
    /* Of blocks in use; otherwise 0. Before naming, these two are as in a `scan_sum`. After it,
     * `label` is the stack of that label under UNKNOWN_STACK_FRAME, and `holder` is as in a
     * `named_sum`. */
    uint32_t label;
    uint32_t holder;
    bool is_lost;
    uint64_t count; /* of the blocks, touches or mappings that were really seen */
    uint64_t bytes; /* that those stand for, by their weights; of mappings, the resident bytes */
};

struct scan {
    struct scan_summary summary;
    ARRAY(char *) labels; /* numbered from 0; not yet safe to print */
    ARRAY(struct holder_step) steps;
    ARRAY(struct scan_sum) sums; /* they add up to `in_use` */

    ARRAY(struct scan_witness) witnesses;
    uint64_t taken_ns; /* the middle of its census, since the recording's start */

    /* Naming fills these in. A scan out of a recording has only them, `taken_ns` and its summary.
     */
    uint64_t time_ns; /* the end of its epoch, which is later */
    ARRAY(struct named_sum) named;
    ARRAY(struct scan_witness) named_witnesses;
};

void scan_add_note(struct scan_summary *summary, enum scan_note_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Adds another process's summary to `sum`, which has the lesser depth, and each note and allocator
 * once. The first is given to `scan_summary_copy` instead. */
void scan_summary_add(struct scan_summary *sum, const struct scan_summary *term);
struct scan_summary scan_summary_copy(const struct scan_summary *summary);
/* Clears and frees a scan that is on the heap. It may be NULL. */
void scan_free(struct scan *scan);
/* These leave it empty. */
void scan_summary_clear(struct scan_summary *summary);
void scan_clear(struct scan *scan);
