/* A heap walker lists an allocator's blocks from outside the process, while the heap changes. */
#pragma once

#include "process/image.h"

enum heap_range_kind {
    /* Memory that the allocator has for blocks. What no block or other range covers there is free,
     * and the pointers in it keep nothing alive. */
    HEAP_RANGE_BLOCKS,
    /* The allocator's own records, wherever they lie. Their pointers keep nothing alive. */
    HEAP_RANGE_METADATA,
    /* A part that the walk could not account for. It may hold blocks, so its pointers count. */
    HEAP_RANGE_UNREAD,
};

/* Blocks in use that follow each other, with `size` usable bytes each. */
struct block_run {
    uint64_t address; /* as malloc returned it */
    uint64_t size;
    uint32_t count;
    uint32_t header; /* the allocator's bytes before each block, so also between them */
};

struct heap_walk {
    struct process_image *image;
    /* Runs come by rising address, and do not overlap. A block in a thread's cache is not in use.
     */
    void (*add_blocks)(struct heap_walk *walk, struct block_run run);
    /* Ranges come in any order, and may overlap each other. */
    void (*add_range)(struct heap_walk *walk, enum heap_range_kind kind, uint64_t start,
                      uint64_t end);
    /* NULL at a process's first walk. The walker may leave what speeds up the next one here, in
     * memory that `forget` frees. By then it may be out of date. */
    void *memory;

    /* The walker sets the rest. Texts are in lower case, without a full stop. */
    bool is_found;   /* the process has a heap of this allocator, and it was walked */
    char title[48];  /* with the version, if that is known */
    char gap[256];   /* why a heap that is there was not walked, or not all of it; or "" */
    char doubt[256]; /* why a free block may pass for one in use; or "" */
    /* What the free memory of this heap is, and which setting bears on it. */
    char free_meaning[400];
};

struct heap_walker {
    /* Runs on every process, so it returns quickly if the allocator is not there. Its time and
     * memory are bounded by the resident memory of the process, whatever that holds. */
    void (*walk)(struct heap_walk *walk);
    void (*forget)(void *memory); /* or NULL */
};
