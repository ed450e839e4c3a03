/* Runs every allocator's walker over a process. */
#pragma once

#include "allocator/heap_walk.h"
#include "runtime/python/pymalloc.h"
#include "scan/zones.h"

struct walk_result {
    const struct allocator *allocator;
    struct heap_walk walk;
    /* Some walk of this scan had no doubt. A block is lost only if every walk finds it in use. */
    bool has_been_sure;
    uint64_t free_bytes; /* in its ranges of blocks, resident or not */
};

/* All zeroes before a process's first walk. */
struct walks {
    ARRAY(struct walk_result) results; /* one for each walker, of the latest walk */
    struct zones heap;                 /* the ranges that they gave, by kind */
    struct zones unread;
    struct zones metadata;
};

typedef void run_visitor(void *context, struct block_run run);

/* Each allocator's runs come by rising address. */
void walks_run(struct walks *walks, struct process_image *image, run_visitor *visit, void *context);
bool walks_found_a_heap(const struct walks *walks);
/* NULL unless the process has a Python that we know. It holds until the next walk. */
const struct python_heap *walks_python(const struct walks *walks);
/* Ends a scan. It keeps what the walkers remember. */
void walks_end(struct walks *walks);
void walks_free(struct walks *walks);

static inline uint64_t run_stride(struct block_run run)
{
    return run.size + run.header;
}

static inline uint64_t run_end(struct block_run run)
{
    return run.address + run.count * run_stride(run) - run.header;
}
