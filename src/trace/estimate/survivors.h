/* Survivors are blocks whose frees go unseen, so they are checked from outside. */
#pragma once

#include "trace/estimate/fingerprint.h"
#include "trace/estimate/weights.h"

struct block_reader {
    void (*read)(void *context, const struct block_place *places, struct block_view *views,
                 size_t count);
    void *context;
};

struct seen_block {
    struct block_place place;
    uint32_t stack;
    uint32_t epoch;
    uint64_t time;
};

/* Copies of survivors, which another thread can check. */
struct survivor_copy {
    struct block_place place;
    struct fingerprint print;
    uint32_t stack;
    float weight;
};

struct survivor_copies {
    ARRAY(struct survivor_copy) list;
    uint64_t secret; /* of the fingerprints */
};

struct survivors;

struct survivors *survivors_new(const struct block_reader *reader, uint64_t seed);
void survivors_free(struct survivors *survivors);
size_t survivors_count(const struct survivors *survivors);

/* Adds a window block: one that was allocated while frees are being seen. */
void survivors_note_allocation(struct survivors *survivors, const struct seen_block *block);
/* The address was freed, or handed out again. Returns whether it was a window block's, and then
 * gives that block. */
bool survivors_note_free(struct survivors *survivors, uint64_t address, uint64_t time,
                         struct seen_block *freed);
/* Fingerprints a sample of the window blocks. While frees are still being seen, so that a
 * fingerprint is never that of the address's next owner. */
void survivors_fingerprint(struct survivors *survivors);
/* Frees go unseen from here on: the sample becomes survivors. */
void survivors_admit(struct survivors *survivors, struct sample_weight weight);
/* In place of that, if some frees may have gone unseen. */
void survivors_discard_window(struct survivors *survivors);
/* Adds a block that is known to be live. Its first check takes its fingerprint. */
void survivors_adopt(struct survivors *survivors, const struct seen_block *block);
/* The same for one found on a growth path. One that was `touched` comes again, with the same time,
 * as it turns out to be larger. */
void survivors_adopt_large(struct survivors *survivors, const struct seen_block *block,
                           bool touched);
/* Checks at most `most` of those that are due. Returns whether more are. */
bool survivors_check(struct survivors *survivors, uint64_t now, size_t most);
/* Adds those that pass as METRIC_SURVIVOR. */
void survivors_census(struct survivors *survivors, uint64_t now, uint32_t epoch, struct sums *sums);
/* Copies those from before that time whose address is not in doubt of having been used again. */
void survivors_copy(struct survivors *survivors, uint64_t now, uint64_t before_ns,
                    struct survivor_copies *out);
