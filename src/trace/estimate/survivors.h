/* Survivors are blocks whose frees go unseen, so they are checked from outside. */
#pragma once

#include "trace/estimate/identity.h"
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
    uint64_t time;
    struct fingerprint print;
    struct stack_standing standing;
    uint32_t stack;
    float weight;
    enum window_aim aim;
    /* That thread sets these. */
    enum block_change change;
    uint32_t found; /* as in a `traced_block` */
};

struct survivor_copies {
    ARRAY(struct survivor_copy) list;
    uint64_t secret; /* of the fingerprints */
};

/* A scan can find the blocks from before either of these. */
struct scan_start {
    uint64_t time_ns;
    uint32_t last_epoch;
};

struct survivors;

struct survivors *survivors_new(const struct block_reader *reader, uint64_t seed);
void survivors_free(struct survivors *survivors);
size_t survivors_count(const struct survivors *survivors);

/* From now on, keeps those whose contents have been replaced, for scans to judge. */
void survivors_expect_scans(struct survivors *survivors);

/* The next window is aimed. */
void survivors_aim(struct survivors *survivors, enum window_aim aim);
/* Adds a window block: one that the open window has seen. `digests` are as in a `birth_event`. */
void survivors_note_allocation(struct survivors *survivors, const struct seen_block *block,
                               const uint16_t *digests);
/* The address was freed, or handed out again. Returns whether it was a window block's, and then
 * gives that block. */
bool survivors_note_free(struct survivors *survivors, uint64_t address, uint64_t time,
                         struct seen_block *freed);
/* Fingerprints a sample of the window blocks. While frees are still being seen, so that a
 * fingerprint is never that of the address's next owner. */
void survivors_fingerprint(struct survivors *survivors);
/* Fingerprints the window blocks whose owners have had time to fill them. Returns when the next one
 * has, or UINT64_MAX; or 0 if the window has blocks enough. */
uint64_t survivors_fingerprint_early(struct survivors *survivors, uint64_t now);
/* Frees go unseen from here on: the sample becomes survivors. */
void survivors_admit(struct survivors *survivors, struct sample_weight weight);
/* The same for an aimed window. One that was aimed at sizes has seen `calls` of any size. */
void survivors_admit_aimed(struct survivors *survivors, double weight, uint64_t calls);
/* In place of those, if some frees may have gone unseen. */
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
/* The share of all allocations that windows have seen, if their sizes were aimed at. */
double survivors_seen_share(const struct survivors *survivors);
void survivors_copy(struct survivors *survivors, struct scan_start start,
                    struct survivor_copies *out);
/* Counts what a scan has found of the copies as a check. `kinds` has the keys of that scan's. */
void survivors_take_findings(struct survivors *survivors, const struct survivor_copies *copies,
                             const struct table *kinds, uint64_t now);
