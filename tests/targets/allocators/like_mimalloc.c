/* Stands in for mimalloc 3, with the layout of the version that VERSION names. Each block has a
 * page to itself, and lies in its second slot. */
#include "stand_in.h"

#ifndef VERSION
#define VERSION 30401
#endif
#define SLICE (1UL << 16)
#define REGION (1UL << 28)
#define HAS_REGIONS (VERSION == 30600)

struct page {
    uint64_t other_fields[HAS_REGIONS ? 4 : 5];
    size_t block_size;
#if HAS_REGIONS
    uint64_t other_field;
    size_t first_block; /* in bytes from here */
#elif VERSION >= 30400
    uint32_t first_block; /* in words from here */
    uint32_t other_field;
#else
    char *first_block;
#endif
};

int mi_version(void)
{
    return VERSION;
}

#if HAS_REGIONS
static inline struct page **entry_of(const void *block)
{
    uintptr_t address = (uintptr_t)block;

    return (struct page **)((address & -REGION) | (address >> 9 & 0x7ff80));
}

/* The entries fill the start of each region. */
static struct page *take_page(size_t size)
{
    for (;;) {
        char *page = take(0, size, SLICE);
        uintptr_t within = (uintptr_t)page % REGION;
        static _Bool has_begun;

        if (!has_begun || within + size > REGION)
            take(0, 8 * SLICE, REGION);
        else if (within >= 8 * SLICE)
            return (struct page *)page;
        has_begun = 1;
    }
}

static void set_first_block(struct page *page, char *first, const void *block)
{
    page->first_block = (size_t)(first - (char *)page);
    *entry_of(block) = page;
}

static inline char *first_block_of(struct page *page)
{
    return (char *)page + page->first_block;
}
#else
/* It has a section of its own, so that the code names it and not a group of variables. */
__attribute__((section(".bss.page_map"))) static struct page ***volatile page_map;

static inline struct page **entry_of(const void *block)
{
    uintptr_t address = (uintptr_t)block, slice = address >> 16;

    __asm__("" : "+r"(slice)); /* keeps the shift and the mask as they are written */
    return &page_map[address >> 29][slice & 0x1fff];
}

static struct page *take_page(size_t size)
{
    return (struct page *)take(0, size, SLICE);
}

static void set_first_block(struct page *page, char *first, const void *block)
{
    if (!page_map)
        page_map = (struct page ***)take(0, 8 << 19, 0);
    if (!page_map[(uintptr_t)block >> 29])
        page_map[(uintptr_t)block >> 29] = (struct page **)take(0, 8 << 13, 0);
    *entry_of(block) = page;
#if VERSION >= 30400
    page->first_block = (uint32_t)((first - (char *)page) / 8);
    page->other_field = ~0U;
#else
    page->first_block = first;
#endif
}

static inline char *first_block_of(struct page *page)
{
#if VERSION >= 30400
    return (char *)page + 8 * (size_t)page->first_block;
#else
    return page->first_block;
#endif
}
#endif

static void *place(size_t size, size_t align)
{
    size_t slot = round_up(size + align + 1, 48);
    struct page *page = take_page(128 + 2 * slot);
    char *first = (char *)page + 128;
    void *block = (void *)round_up((uintptr_t)first + slot, align ? align : 1);

    page->block_size = slot;
    set_first_block(page, first, block);
    return block;
}

size_t mi_usable_size(void *block)
{
    struct page *page = *entry_of(block);

    return page->block_size - (size_t)((char *)block - first_block_of(page)) % page->block_size;
}

size_t malloc_usable_size(void *block) ALIAS(mi_usable_size);
void *mi_malloc(size_t size) ALIAS(malloc);
void mi_free(void *block) ALIAS(free);

void *calloc(size_t count, size_t size)
{
    return place(count * size, 0);
}

void *mi_umalloc(size_t size, size_t *usable)
{
    void *block = place(size, 0);

    *usable = mi_usable_size(block);
    return block;
}

void *mi_urealloc(void *old, size_t size, size_t *before, size_t *after)
{
    void *block = move(old, size);

    *before = mi_usable_size(old);
    *after = mi_usable_size(block);
    return block;
}

void mi_ufree(void *block, size_t *usable)
{
    *usable = mi_usable_size(block);
}

void mi_free_small(void *block)
{
    __asm__ volatile("" : : "r"(block));
}

void *mi_theap_get_default(void)
{
    return (void *)mi_version;
}

void *mi_theap_calloc(void *heap, size_t count, size_t size)
{
    (void)heap;
    return place(count * size, 0);
}

void *mi_theap_malloc_aligned(void *heap, size_t size, size_t align)
{
    (void)heap;
    return place(size, align);
}

void *mi_wmalloc_small(size_t words)
{
    return place(8 * words, 0);
}

#if VERSION > 30600
void *mi_malloc_tomorrow(size_t size)
{
    return place(size, 0);
}
#endif
