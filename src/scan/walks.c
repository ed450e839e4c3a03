#include "scan/walks.h"

#include "allocator/allocators.h"
#include "scan/blocks.h"

#include <stdlib.h>

struct receiver {
    struct heap_walk walk; /* first, so that a callback finds the rest */
    struct walks *walks;
    run_visitor *visit;
    void *context;
    uint64_t end; /* of the latest run */
    uint64_t range_bytes;
    uint64_t block_bytes;
};

static void add_range(struct heap_walk *walk, enum heap_range_kind kind, uint64_t start,
                      uint64_t end)
{
    struct receiver *receiver = (struct receiver *)walk;
    struct walks *walks = receiver->walks;

    if (kind == HEAP_RANGE_METADATA) {
        zones_add(&walks->metadata, (struct zone){start, end, .kind = ZONE_METADATA});
    } else if (kind == HEAP_RANGE_UNREAD) {
        zones_add(&walks->unread, (struct zone){start, end, .kind = ZONE_UNREAD});
    } else if (start < end) {
        zones_add(&walks->heap, (struct zone){start, end, .kind = ZONE_HEAP});
        receiver->range_bytes += end - start;
    }
}

static void add_blocks(struct heap_walk *walk, struct block_run run)
{
    struct receiver *receiver = (struct receiver *)walk;
    uint64_t bytes;

    if (!run.count || !run.size || run.size > ADDRESS_MASK || run.address > ADDRESS_MASK ||
        __builtin_mul_overflow(run_stride(run), run.count, &bytes) ||
        bytes > ADDRESS_MASK - run.address)
        return;
    if (run.address < receiver->end) {
        add_range(walk, HEAP_RANGE_UNREAD, run.address, run_end(run));
        return;
    }
    receiver->end = run_end(run);
    receiver->block_bytes += bytes;
    receiver->visit(receiver->context, run);
}

static void free_ranges(struct walks *walks)
{
    array_free(&walks->heap.list);
    array_free(&walks->unread.list);
    array_free(&walks->metadata.list);
}

static void run_walker(struct walk_result *result, struct receiver receiver)
{
    receiver.walk.add_blocks = add_blocks;
    receiver.walk.add_range = add_range;
    receiver.walk.memory = result->walk.memory;
    result->allocator->walker->walk(&receiver.walk);
    result->walk = receiver.walk;
    result->has_been_sure |= !*result->walk.doubt;
    result->free_bytes = receiver.range_bytes > receiver.block_bytes
                             ? receiver.range_bytes - receiver.block_bytes
                             : 0;
}

static int by_start(const void *left, const void *right)
{
    const struct address_range *one = left, *other = right;

    return (one->start > other->start) - (one->start < other->start);
}

/* pymalloc is walked first, so that glibc's walker need not search its arenas for mapped blocks. */
void walks_run(struct walks *walks, struct process_image *image, run_visitor *visit, void *context)
{
    struct receiver receiver = {
        .walk.image = image, .walks = walks, .visit = visit, .context = context};
    __typeof__(image->reserved) of_runtimes = image->reserved;

    free_ranges(walks);
    if (!walks->results.count) {
        allocators_each (allocator)
            if (allocator->walker)
                array_add(&walks->results)->allocator = allocator;
        array_add(&walks->results)->allocator = &pymalloc_allocator;
    }
    run_walker(&walks->results.items[walks->results.count - 1], receiver);
    array_unshare(&image->reserved);
    array_each (arenas, &walks->heap.list)
        *array_add(&image->reserved) = (struct address_range){arenas->start, arenas->end};
    qsort(image->reserved.items, image->reserved.count, sizeof(*image->reserved.items), by_start);
    for (size_t i = 0; i + 1 < walks->results.count; i++)
        run_walker(&walks->results.items[i], receiver);
    array_free(&image->reserved);
    image->reserved = of_runtimes;
}

bool walks_found_a_heap(const struct walks *walks)
{
    array_each (result, &walks->results)
        if (result->walk.is_found)
            return true;
    return false;
}

const struct python_heap *walks_python(const struct walks *walks)
{
    array_each (result, &walks->results)
        if (result->allocator == &pymalloc_allocator)
            return result->walk.memory;
    return NULL;
}

void walks_end(struct walks *walks)
{
    array_each (result, &walks->results)
        result->has_been_sure = false;
    free_ranges(walks);
}

void walks_free(struct walks *walks)
{
    array_each (result, &walks->results)
        if (result->walk.memory && result->allocator->walker->forget)
            result->allocator->walker->forget(result->walk.memory);
    array_free(&walks->results);
    free_ranges(walks);
}
