/* Fingerprints are hashes of a block's first words. The bytes themselves are never kept. */
#pragma once

#include "model/epoch.h"
#include "shared.h"

/* What there is to read at a block. */
struct block_view {
    enum {
        PAGE_RESIDENT,
        PAGE_ABSENT,
        PAGE_UNKNOWN, /* swapped out, or the process has gone */
        PAGE_FORBIDDEN,
    } page;
    uint64_t header; /* the word before the block, if its allocator has `block_headers` */
    uint64_t words[FINGERPRINT_WORDS];
    uint64_t next_header; /* the next block's; 0 when it was not read */
};

struct block_place {
    uint64_t address;
    uint64_t requested;
    uint64_t actual;
    enum size_rule rule;
};

struct fingerprint {
    uint16_t words[FINGERPRINT_WORDS]; /* until it is taken, their digests at the block's birth */
    /* These have a bit for each word. One that held zeroes at first is in neither of the last two.
     */
    uint16_t changed;   /* since it was taken */
    uint16_t own;       /* the owner had written it by then */
    uint16_t inherited; /* it still held what an earlier owner had left */
    bool taken;
};

enum block_change {
    BLOCK_SAME,
    BLOCK_WRITTEN,     /* a word or two have changed: a link, a counter */
    BLOCK_OVERWRITTEN, /* more have, so it may be another block */
    BLOCK_GONE,        /* the allocator or the kernel says that it is free */
};

/* Compares, and brings the fingerprint up to date. `secret` keys the hashes. */
enum block_change fingerprint_check(struct fingerprint *print, const struct block_place *place,
                                    const struct block_view *view, uint64_t secret);
