#include "allocator/slots/block_set.h"

/* A list that changes is followed again, so some steps add no block. */
#define STEPS_PER_BLOCK 4
#define SPARE_STEPS (1 << 20)

bool block_set_follow(struct block_set *set, struct read_cache *cache, uint64_t head,
                      size_t longest)
{
    /* The mark moves on at each power of two, so a loop comes back to it. */
    uint64_t mark = 0;

    set->list.count = 0;
    for (uint64_t block = head; block;) {
        if (block % sizeof(block) || block == mark || set->list.count == longest ||
            ++set->steps > SPARE_STEPS + STEPS_PER_BLOCK * set->count)
            return false;
        *array_add(&set->list) = block;
        if (!(set->list.count & (set->list.count - 1)))
            mark = block;

        /* The kernel may have replaced a page that held only the last link by its page of zeroes.
         */
        if (read_cache_read(cache, block, &block, sizeof(block)) & ~READ_ABSENT)
            return false;
    }
    return true;
}

void block_set_add(struct block_set *set, uint64_t block)
{
    struct block_set_page *page = table_put(&set->pages, block / BLOCK_SET_PAGE);
    uint64_t word = block % BLOCK_SET_PAGE / 8, bit = 1ULL << word % 64;

    set->count += !(page->bits[word / 64] & bit);
    page->bits[word / 64] |= bit;
}

void block_set_add_list(struct block_set *set)
{
    array_each (block, &set->list)
        block_set_add(set, *block);
}

void block_set_free(struct block_set *set)
{
    table_free(&set->pages);
    array_free(&set->list);
}
