/* The chunks in thread caches and fast bins. They are free, but their headers say otherwise. */
#pragma once

#include "allocator/glibc/arenas.h"
#include "allocator/glibc/layout.h"

/* One bit of each word stands for a place where a chunk can start. */
#define MARKED_BYTES (64 * CHUNK_ALIGNMENT)

struct chunk_marks {
    uint64_t listed;
    uint64_t keyed;   /* it had the key when it was listed */
    uint64_t records; /* it is a thread's cache itself */
};

struct glibc_caches {
    const struct glibc_malloc *state;
    struct table marks; /* struct chunk_marks, by address / MARKED_BYTES */
    bool has_plain_links;
    uint64_t key; /* what the chunks in all thread caches hold, or 0 */
    /* A bit for each bin of the thread caches in which the key alone shows that a chunk is free.
     * That is so where some list changed while it was read. */
    uint64_t keyed_bins;
    /* Likewise for the fast bins that could not be followed, where a protected link shows it. */
    uint64_t linked_bins;
    const char *doubt; /* or NULL */

    uint64_t last_slot;
    struct chunk_marks last_marks;
};

enum chunk_use {
    CHUNK_IN_USE,
    CHUNK_CACHED,
    CHUNK_RECORD,
};

void glibc_caches_read(const struct glibc_malloc *state, struct glibc_caches *out);
void glibc_caches_free(struct glibc_caches *caches);
/* A quick test that most blocks in use pass, so that they need not be judged. */
static inline bool glibc_caches_exclude(const struct glibc_caches *caches, uint64_t address,
                                        const struct chunk *chunk)
{
    uint64_t next = link_target(address, chunk->link, caches->has_plain_links);

    return !is_aligned_address(next) &&
           chunk_size(chunk->header) - MIN_CACHE_CHUNK > MAX_CACHE_CHUNK - MIN_CACHE_CHUNK;
}

/* For a chunk that is in use by its neighbour's header. It may have changed since the lists were
 * read, so its contents count too. Rising addresses are the quickest. */
enum chunk_use glibc_caches_judge(struct glibc_caches *caches, uint64_t address,
                                  const struct chunk *chunk);
