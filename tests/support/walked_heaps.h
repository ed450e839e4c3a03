/* The ways in which the walkers' tests and fuzzer run tests/targets/heaps.c. */
#pragma once

#include <stdbool.h>

struct walked_heap {
    const char *name;
    const char *allocator; /* its name in the table of allocators */
    const char *program;   /* under TEST_TARGETS */
    const char *setting;   /* a variable for its environment, or NULL */
    /* A variable that makes the allocator's statistics leave out cached blocks, or NULL. */
    const char *without_caches;
    bool has_no_statistics;
    bool is_fuzzed;
    /* The most that the allocator and the libraries hold for themselves, beside the program. */
    unsigned other_blocks;
};

#define GLIBC_WITHOUT_CACHES "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"
#define JEMALLOC_WITHOUT_CACHES "MALLOC_CONF=tcache:false"

static const struct walked_heap walked_heaps[] = {
    {"glibc", "glibc", "heaps", NULL, GLIBC_WITHOUT_CACHES, .is_fuzzed = true, .other_blocks = 8},
    /* This makes the main arena take its memory by mmap, also where there are no huge pages. */
    {"glibc-scattered", "glibc", "heaps", "GLIBC_TUNABLES=glibc.malloc.hugetlb=2",
     GLIBC_WITHOUT_CACHES ":glibc.malloc.hugetlb=2", .is_fuzzed = true, .other_blocks = 8},
    {"glibc-static", "glibc", "allocators/heaps-glibc-static", NULL, GLIBC_WITHOUT_CACHES,
     .other_blocks = 16},
    {"jemalloc", "jemalloc", "heaps-jemalloc", NULL, JEMALLOC_WITHOUT_CACHES, .is_fuzzed = true,
     .other_blocks = 8},
    {"jemalloc-stripped", "jemalloc", "allocators/heaps-jemalloc-stripped",
     "MALLOC_CONF=cache_oblivious:false,retain:false,dirty_decay_ms:0", JEMALLOC_WITHOUT_CACHES,
     .other_blocks = 16},
    {"tcmalloc", "tcmalloc", "allocators/heaps-tcmalloc", .is_fuzzed = true, .other_blocks = 12},
    {"tcmalloc-stripped", "tcmalloc", "allocators/heaps-tcmalloc-stripped", "TCMALLOC_SKIP_SBRK=1",
     .other_blocks = 16},
    {"mimalloc", "mimalloc", "allocators/heaps-mimalloc", .has_no_statistics = true,
     .is_fuzzed = true, .other_blocks = 8},
};
