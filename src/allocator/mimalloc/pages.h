/* Reports the blocks in use in a page of mimalloc, which is a run of 64 KiB slices with blocks of
 * one size. All versions keep the same free lists in a page's descriptor, but not in one place. */
#pragma once

#include "allocator/slots/evidence.h"
#include "allocator/slots/slots.h"
#include "bpf/allocator/mimalloc.h"

#include <string.h>

#define MAX_DESCRIPTOR 128

/* Offsets in a descriptor. The first three fields have 16 bits, and the others are pointers. */
struct page_fields {
    uint8_t reserved; /* how many blocks fit */
    uint8_t capacity; /* how many of them have been set up */
    uint8_t used;     /* how many of those are on neither of the next two lists */
    uint8_t free;
    uint8_t local_free;
    uint8_t thread_free; /* what other threads have freed; its low bits are flags */
};

struct mimalloc_page {
    uint64_t descriptor;
    unsigned char bytes[MAX_DESCRIPTOR];
    const struct page_fields *fields;
    struct code_range area; /* its slices */
    uint64_t first_block;
    uint64_t block_size;
};

static inline uint64_t descriptor_field(const struct mimalloc_page *page, size_t offset,
                                        size_t size)
{
    uint64_t value = 0;

    memcpy(&value, page->bytes + offset, size);
    return value;
}

/* Whether its counts and the heads of its lists agree with its area and its blocks. */
bool mimalloc_page_is_sound(const struct mimalloc_page *page);
/* The page must be sound. Its bytes may be read again. */
void mimalloc_report_page(struct slots *slots, struct mimalloc_page *page);
