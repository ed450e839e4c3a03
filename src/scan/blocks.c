#include "scan/blocks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LEAF_BITS 30
#define CELL_BITS 10
#define CELLS_PER_LEAF (1U << (LEAF_BITS - CELL_BITS))
#define FLOOR_SHIFT 16
#define PREFETCH_DISTANCE 16

bool block_list_add(struct block_list *list, uint64_t address, uint64_t size)
{
    if (!size || address > ADDRESS_MASK || size > ADDRESS_MASK - address ||
        list->packed.count >= NO_BLOCK - 1)
        return false;
    if (size >= LARGE_SIZE)
        *array_add(&list->large) = (struct large_block){address, address + size, 0};
    if (list->packed.count == list->packed.capacity)
        array_add(&list->packed);
    else
        list->packed.count++;
    list->packed.items[list->packed.count - 1] = address << SIZE_BITS | MIN(size, LARGE_SIZE);
    return true;
}

static const struct large_block *large_from(const struct block_list *list, uint64_t address)
{
    size_t below = array_count_while(block, &list->large, block->start <= address);

    return below ? &list->large.items[below - 1] : NULL;
}

uint64_t block_list_large_size(const struct block_list *list, uint32_t index)
{
    const struct large_block *block = large_from(list, block_start(list, index));

    return block ? block->end - block->start : 0;
}

/* Each walker's blocks are in order, so this merges a few runs. It copies only the shorter side. */
static void merge_runs(uint64_t *items, size_t middle, size_t end)
{
    size_t right = end - middle;

    if (right <= middle) {
        uint64_t *copy = memory_copy(items + middle, right * sizeof(*items));

        while (right)
            items[--end] =
                middle && items[middle - 1] > copy[right - 1] ? items[--middle] : copy[--right];
        free(copy);
        return;
    }

    uint64_t *copy = memory_copy(items, middle * sizeof(*items));
    for (size_t left = 0, at = 0, next = middle; left < middle;)
        items[at++] = next < end && items[next] < copy[left] ? items[next++] : copy[left++];
    free(copy);
}

static void sort_blocks(struct block_list *list)
{
    uint64_t *items = list->packed.items;

    for (size_t sorted = 0, end = 1; end <= list->packed.count; end++) {
        if (end < list->packed.count && items[end - 1] <= items[end])
            continue;
        if (sorted)
            merge_runs(items, sorted, end);
        sorted = end;
    }
}

static int by_start(const void *left, const void *right)
{
    const struct large_block *one = left, *other = right;

    return (one->start > other->start) - (one->start < other->start);
}

static void drop_overlaps(struct block_list *list)
{
    size_t kept = 0, kept_large = 0, next_large = 0;
    uint64_t end = 0;

    array_each (packed, &list->packed) {
        uint64_t start = *packed >> SIZE_BITS, size = *packed & LARGE_SIZE;
        const struct large_block *large =
            size == LARGE_SIZE ? &list->large.items[next_large++] : NULL;

        if (start < end)
            continue;
        end = large ? large->end : start + size;
        if (large)
            list->large.items[kept_large++] = (struct large_block){start, end, (uint32_t)kept};
        list->packed.items[kept++] = *packed;
    }
    list->packed.count = kept;
    list->large.count = kept_large;
    list->highest = end;
}

static void enter_cell(struct block_list *list, uint64_t cell, uint32_t index)
{
    uint32_t **leaf = &list->directory[cell / CELLS_PER_LEAF];

    if (!*leaf) {
        *leaf = memory_new(CELLS_PER_LEAF, sizeof(**leaf));
        *array_add(&list->filled) = (uint32_t)(cell / CELLS_PER_LEAF);
    }
    (*leaf)[cell % CELLS_PER_LEAF] = index + 1;
}

void block_list_index(struct block_list *list)
{
    uint64_t next_cell = 0;

    sort_blocks(list);
    if (list->large.count)
        qsort(list->large.items, list->large.count, sizeof(*list->large.items), by_start);
    drop_overlaps(list);
    list->directory = memory_new(1U << (ADDRESS_BITS - LEAF_BITS), sizeof(*list->directory));
    list->lowest = block_count(list) ? block_start(list, 0) : 0;
    list->floor = list->lowest - (list->lowest >> FLOOR_SHIFT);
    for (uint32_t i = 0; i < block_count(list); i++) {
        uint64_t start = block_start(list, i), last = block_end(list, i) - 1;

        for (uint64_t region = start >> 32; region <= last >> 32; region++)
            list->regions[region / 8] |= (uint8_t)(1U << region % 8);
        for (uint64_t page = start >> 12; page <= MIN(last >> 12, (start >> 12) + HASHED_PAGES);
             page++)
            list->pages[page % HASHED_PAGES / 8] |= (uint8_t)(1U << page % 8);
        /* A large block may be untouched, and so far larger than the memory that it takes. */
        if (last - start + 1 >= LARGE_SIZE)
            continue;
        for (next_cell = MAX(next_cell, start >> CELL_BITS); next_cell <= last >> CELL_BITS;)
            enter_cell(list, next_cell++, i);
    }
}

void block_list_free(struct block_list *list)
{
    array_each (place, &list->filled)
        free(list->directory[*place]);
    free(list->directory);
    array_free(&list->filled);
    array_free(&list->packed);
    array_free(&list->large);
    memset(list, 0, sizeof(*list));
}

uint32_t block_list_from(const struct block_list *list, uint64_t address)
{
    uint32_t below =
        (uint32_t)array_count_while(packed, &list->packed, *packed >> SIZE_BITS <= address);

    return below && block_end(list, below - 1) > address ? below - 1 : below;
}

static const uint32_t *cell_of(const struct block_list *list, uint64_t address)
{
    static const uint32_t empty = 0;
    const uint32_t *leaf = list->directory[address >> LEAF_BITS];

    return leaf ? &leaf[(address >> CELL_BITS) % CELLS_PER_LEAF] : &empty;
}

static uint32_t find_from_cell(const struct block_list *list, uint64_t address, uint32_t cell)
{
    if (cell) {
        const uint64_t *at = &list->packed.items[cell - 1];
        const uint64_t *last = &list->packed.items[list->packed.count - 1];
        uint64_t bound = address << SIZE_BITS | LARGE_SIZE;

        while (at < last && at[1] <= bound)
            at++;
        if (address - (*at >> SIZE_BITS) < (*at & LARGE_SIZE))
            return (uint32_t)(at - list->packed.items);
    }

    const struct large_block *large = large_from(list, address);
    return large && address < large->end ? large->index : NO_BLOCK;
}

uint32_t block_list_find(const struct block_list *list, uint64_t address)
{
    address &= ADDRESS_MASK;
    return block_list_may_hold(list, address)
               ? find_from_cell(list, address, *cell_of(list, address))
               : NO_BLOCK;
}

void block_list_find_all(const struct block_list *list, const uint64_t *addresses, uint32_t *out,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            __builtin_prefetch(cell_of(list, addresses[i + PREFETCH_DISTANCE]));
        out[i] = *cell_of(list, addresses[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count && out[i + PREFETCH_DISTANCE])
            __builtin_prefetch(&list->packed.items[out[i + PREFETCH_DISTANCE]]);
        out[i] = find_from_cell(list, addresses[i], out[i]);
    }
}
