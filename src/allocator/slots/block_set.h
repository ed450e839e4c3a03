/* A set of blocks that are not in use although their slots say so, such as those in the threads'
 * caches. Such a list of free blocks is linked through their first words, and crosses the heap. */
#pragma once

#include "allocator/slots/read_cache.h"

#define BLOCK_SET_PAGE 4096
#define BLOCK_SET_WORDS (BLOCK_SET_PAGE / 8 / 64)

struct block_set_page {
    uint64_t bits[BLOCK_SET_WORDS]; /* one for each word of the page at which a block starts */
};

struct block_set {
    struct table pages;   /* struct block_set_page, by page number */
    ARRAY(uint64_t) list; /* the blocks of the list that was followed last */
    uint64_t steps;       /* along all lists */
    uint64_t count;
};

#define EMPTY_BLOCK_SET ((struct block_set){.pages = TABLE_OF(struct block_set_page)})

/* Fills `list`. Returns whether that came to its end within `longest` blocks. Lists that loop or
 * share their blocks cannot make the calls take much longer than there are blocks in the set. */
bool block_set_follow(struct block_set *set, struct read_cache *cache, uint64_t head,
                      size_t longest);
void block_set_add(struct block_set *set, uint64_t block);
void block_set_add_list(struct block_set *set);
void block_set_free(struct block_set *set);
