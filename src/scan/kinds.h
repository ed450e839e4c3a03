/* Gives each kind of block a key that it keeps from scan to scan. */
#pragma once

#include "model/traced_blocks.h"
#include "scan/sums.h"

struct kind_keys {
    const struct holders *holders;
    uint64_t *of_labels; /* hashes of their texts, or 0 until they are needed */
    uint64_t *of_steps;  /* likewise of their paths */
};

/* Comes once every block has its holder. */
struct kind_keys kind_keys_new(const struct holders *holders);
uint32_t kind_key_of_block(struct kind_keys *keys, uint32_t block);
/* Lists the kinds among the sums, which must not be finished yet. */
void kinds_list(struct kind_keys *keys, const struct scan_sums *sums, struct traced_blocks *out);
void kind_keys_free(struct kind_keys *keys);
