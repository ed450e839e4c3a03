/* The records of gperftools' tcmalloc, which have had this form from 2.9 to 2.18.
 *
 * The heap is made of spans, which are runs of pages. A span is free, or is one large block, or is
 * divided into the blocks of one size class. */
#pragma once

#include "base/base.h"
#include "bpf/allocator/tcmalloc.h"

#define MAX_CLASSES 128

struct tcmalloc_span {
    uint64_t first_page;
    uint64_t pages;
    uint64_t next;
    uint64_t previous;
    uint64_t free_list; /* or, if it is sampled, a record that starts with the requested size */
    uint16_t taken;     /* how many of its blocks are in use or in a cache */
    uint8_t class;      /* 0 for a large block */
    uint8_t flags;
    uint32_t padding;
};

#define SPAN_IS_FREE 3
#define SPAN_IS_RETURNED 2 /* to the kernel */
#define SPAN_IS_SAMPLED 4

/* The page map has two levels. It leads to a span's record from its first and last pages, and from
 * each page of a span that is divided. Other entries are left over from earlier spans. */
#define LEAF_ENTRIES (1ULL << 18)
#define LEAF_BYTES (8 * LEAF_ENTRIES)
#define ROOT_ENTRIES (1ULL << 17)
#define ROOT_BYTES (8 * ROOT_ENTRIES)
#define CLASS_CACHE_BYTES (512 << 10) /* before the root; its entries are parts of addresses */

#define TRANSFER_SLOTS 64

/* There is one for each class, in an array. */
struct tcmalloc_central_list {
    uint64_t lock;
    uint64_t class;
    struct tcmalloc_span spans[2]; /* the heads of two rings */
    uint64_t span_count;
    uint64_t free_count;
    /* The transfer cache. Each slot has one batch of free blocks. */
    struct {
        uint64_t head;
        uint64_t tail;
    } batches[TRANSFER_SLOTS];
    uint32_t batch_count;
    uint32_t batch_limits[2];
    char padding[52];
};

struct tcmalloc_thread_list {
    uint64_t head;
    uint32_t length;
    uint32_t limits[3];
    uint32_t size; /* of its blocks */
    uint32_t padding;
};

/* The fields after the lists differ between versions, but two of them link all caches. */
struct tcmalloc_thread_cache {
    struct tcmalloc_thread_list lists[MAX_CLASSES];
    uint64_t rest[8];
};

/* This follows the bytes that give each size its class. */
struct tcmalloc_classes {
    uint32_t batches[MAX_CLASSES]; /* how many blocks move between caches at once */
    uint32_t sizes[MAX_CLASSES];
};

/* All records but the static ones are cut from chunks of this size. */
#define METADATA_CHUNK (8 << 20)

_Static_assert(sizeof(struct tcmalloc_span) == 48, "as in tcmalloc");
_Static_assert(sizeof(struct tcmalloc_central_list) == 1216, "as in tcmalloc");
