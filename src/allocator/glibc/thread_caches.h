/* Finds each thread's cache, a tcache_perthread_struct, through its thread-local storage. */
#pragma once

#include "allocator/glibc/arenas.h"

#define SMALL_CACHE_BINS 64
#define MAX_CACHE_BINS 76

struct thread_cache {
    uint64_t chunk;
    uint64_t heads; /* the address of the first list's head */
    size_t bins;
    bool is_guess; /* no thread was seen to point to it, so only its lists can prove it */
};

struct thread_caches {
    ARRAY(struct thread_cache) list;
    bool misses_threads;
};

void thread_caches_find(const struct glibc_malloc *state, struct thread_caches *out);
/* Whether a list of free chunks could lead to that block. */
bool may_be_listed(const struct glibc_malloc *state, uint64_t block);
