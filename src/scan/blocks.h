/* A list of blocks by rising address, in eight bytes each, that finds the one at any address. */
#pragma once

#include "base/base.h"

#define NO_BLOCK UINT32_MAX
/* The bits above are taken for a tag. */
#define ADDRESS_BITS 48
#define ADDRESS_MASK ((1ULL << ADDRESS_BITS) - 1)

#define SIZE_BITS 16
/* In place of the size of a block that is listed in `large`. */
#define LARGE_SIZE ((1U << SIZE_BITS) - 1)

#define HASHED_PAGES (1U << 18)

struct large_block {
    uint64_t start;
    uint64_t end;
    uint32_t index;
};

struct block_list {
    ARRAY(uint64_t) packed; /* the address above the size */
    ARRAY(struct large_block) large;

    /* `block_list_index` fills the rest. */
    uint64_t lowest;
    uint64_t floor; /* somewhat lower, since a heap of mappings grows downwards */
    uint64_t highest;
    uint8_t regions[(1 << (ADDRESS_BITS - 32)) / 8]; /* a bit for each 4 GiB that has blocks */
    uint8_t pages[HASHED_PAGES / 8]; /* likewise for each page, by the low bits of its number */
    /* For each GiB, NULL or a number for each KiB: 1 more than the first block there, or 0. */
    uint32_t **directory;
    ARRAY(uint32_t) filled; /* the places in `directory` that are not NULL */
};

/* In any order, but the blocks must not overlap. Returns false for one that cannot be listed. */
bool block_list_add(struct block_list *list, uint64_t address, uint64_t size);
/* Comes after the last block. It sorts them, and drops those that overlap all the same. */
void block_list_index(struct block_list *list);
/* Leaves an empty list. */
void block_list_free(struct block_list *list);

uint64_t block_list_large_size(const struct block_list *list, uint32_t index);

static inline uint32_t block_count(const struct block_list *list)
{
    return (uint32_t)list->packed.count;
}

static inline uint64_t block_start(const struct block_list *list, uint32_t index)
{
    return list->packed.items[index] >> SIZE_BITS;
}

static inline uint64_t block_size(const struct block_list *list, uint32_t index)
{
    uint64_t size = list->packed.items[index] & LARGE_SIZE;

    return size == LARGE_SIZE ? block_list_large_size(list, index) : size;
}

static inline uint64_t block_end(const struct block_list *list, uint32_t index)
{
    return block_start(list, index) + block_size(list, index);
}

/* glibc's free lists point to a free chunk's header, which is the last word of the block before. A
 * block that is carved from such a chunk keeps those links until the program overwrites them. */
static inline bool block_may_be_free_link(const struct block_list *list, uint32_t index,
                                          uint64_t value)
{
    return value % 16 == 0 && value != block_start(list, index) &&
           value + sizeof(uint64_t) == block_end(list, index);
}

/* A quick test that rules out most numbers. `address` has no tag. */
static inline bool block_list_may_hold(const struct block_list *list, uint64_t address)
{
    return (list->regions[address >> 35] >> (address >> 32 & 7) & 1) & (address >= list->floor);
}

/* A second one, which rules out most addresses if the blocks are few. */
static inline bool block_list_may_have_page(const struct block_list *list, uint64_t address)
{
    uint64_t page = (address >> 12) % HASHED_PAGES;

    return list->pages[page / 8] >> page % 8 & 1;
}

/* The first block that ends after `address`, or the count. */
uint32_t block_list_from(const struct block_list *list, uint64_t address);
/* The block that holds `address`, or NO_BLOCK. */
uint32_t block_list_find(const struct block_list *list, uint64_t address);
/* The same for many addresses without tags, whose waits for memory then overlap. */
void block_list_find_all(const struct block_list *list, const uint64_t *addresses, uint32_t *out,
                         size_t count);
