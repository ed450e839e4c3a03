/* What a trace tells a scan about pages. Each item begins with its range of addresses. */
#pragma once

#include "model/address_range.h"

/* A sample of something that a stack did to pages that have not been unmapped since. */
struct page_sample {
    struct address_range range;
    uint64_t time_ns; /* by `clock_now_ns` */
    uint32_t stack;
    float weight; /* how many it stands for */
};

/* The first touch of one page. */
struct traced_touch {
    struct page_sample sample;
    uint64_t address;
    /* Where its thread faulted next, and the `word_print` at `address` by then. Until then, 0. */
    uint64_t next_address;
    uint16_t print;
};

/* A mapping, or a piece by which `brk` has extended the heap. */
struct traced_mapping {
    struct page_sample sample;
    /* If the allocator may have got it for one block, that block ends in the page before this
     * address, or at it. Otherwise 0. */
    uint64_t block_end;
    uint32_t wish;       /* its number, if the call chose the address; or 0 */
    float thread_weight; /* the factor in its weight that is for the start of a thread, or 0 */
    bool is_break;
};

/* Both lists are by rising address. */
struct traced_pages {
    ARRAY(struct traced_touch) touches;
    ARRAY(struct traced_mapping) mappings;
};
