/* Runs a heap walker, keeps what it gives, and checks what must hold whatever the heap contains. */
#pragma once

#include "allocator/heap_walk.h"

#include <string.h>

struct checked_range {
    enum heap_range_kind kind;
    uint64_t start;
    uint64_t end;
};

/* All zeroes is one that has not walked yet. */
struct checked_walk {
    struct heap_walk walk;
    ARRAY(struct block_run) runs;
    ARRAY(struct checked_range) ranges;
    uint64_t blocks;
    uint64_t bytes;
    uint64_t header_bytes;
    uint64_t range_bytes[HEAP_RANGE_UNREAD + 1]; /* overlaps count twice */
    uint64_t end;                                /* of the last run */
    const char *fault;                           /* a rule that the walker broke, or NULL */
};

static inline void checked_add_blocks(struct heap_walk *walk, struct block_run run)
{
    struct checked_walk *checked = (struct checked_walk *)walk;
    unsigned __int128 end =
        run.address + ((unsigned __int128)run.size + run.header) * run.count - run.header;

    if (!run.count || !run.size)
        checked->fault = "a run is empty";
    else if (run.address < run.header || end > UINT64_MAX)
        checked->fault = "a run leaves the address space";
    else if (run.address - run.header < checked->end)
        checked->fault = "a run starts before the end of the one before it";
    checked->end = (uint64_t)end;
    checked->blocks += run.count;
    checked->bytes += run.count * run.size;
    checked->header_bytes += (uint64_t)run.count * run.header;
    *array_add(&checked->runs) = run;
}

static inline void checked_add_range(struct heap_walk *walk, enum heap_range_kind kind,
                                     uint64_t start, uint64_t end)
{
    struct checked_walk *checked = (struct checked_walk *)walk;

    if (start > end)
        checked->fault = "a range ends before it starts";
    checked->range_bytes[kind] += end - start;
    *array_add(&checked->ranges) = (struct checked_range){kind, start, end};
}

/* Replaces the last walk's results, and hands the walker what it remembered from that one. */
static inline void checked_walk_run(struct checked_walk *checked, const struct heap_walker *walker,
                                    struct process_image *image)
{
    array_free(&checked->runs);
    array_free(&checked->ranges);
    *checked = (struct checked_walk){.walk = {.image = image,
                                              .add_blocks = checked_add_blocks,
                                              .add_range = checked_add_range,
                                              .memory = checked->walk.memory}};
    walker->walk(&checked->walk);
    if (checked->blocks && !checked->walk.is_found)
        checked->fault = "there are blocks in a heap that was not found";
    if (checked->walk.is_found && !*checked->walk.title)
        checked->fault = "a heap has no title";
}

static inline void checked_walk_free(struct checked_walk *checked, const struct heap_walker *walker)
{
    if (checked->walk.memory && walker->forget)
        walker->forget(checked->walk.memory);
    array_free(&checked->runs);
    array_free(&checked->ranges);
    *checked = (struct checked_walk){0};
}

/* The block that holds an address, as a run of one. Its count is 0 if there is none. */
static inline struct block_run checked_block_at(const struct checked_walk *checked,
                                                uint64_t address)
{
    size_t below = array_count_while(run, &checked->runs, run->address <= address);

    if (!below)
        return (struct block_run){0};

    struct block_run run = checked->runs.items[below - 1];
    uint64_t stride = run.size + run.header, index = (address - run.address) / stride;
    if (index >= run.count || (address - run.address) % stride >= run.size)
        return (struct block_run){0};
    return (struct block_run){run.address + index * stride, run.size, 1, run.header};
}

static inline bool checked_range_holds(const struct checked_walk *checked,
                                       enum heap_range_kind kind, uint64_t address)
{
    array_each (range, &checked->ranges)
        if (range->kind == kind && range->start <= address && address < range->end)
            return true;
    return false;
}
