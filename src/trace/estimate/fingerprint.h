/* Fingerprints are hashes of a block's first words. The bytes themselves are never kept. */
#pragma once

#include "model/epoch.h"

#define FINGERPRINT_WORDS 16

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
    uint16_t words[FINGERPRINT_WORDS];
    uint16_t changed; /* a bit for each word that has ever changed */
    bool taken;
};

enum block_change {
    BLOCK_SAME,
    BLOCK_WRITTEN, /* a word or two have changed: a link, a counter */
    BLOCK_GONE,    /* the allocator says that it is free, or it holds something else */
};

/* Compares, and brings the fingerprint up to date. `secret` keys the hashes. */
enum block_change fingerprint_check(struct fingerprint *print, const struct block_place *place,
                                    const struct block_view *view, uint64_t secret);
