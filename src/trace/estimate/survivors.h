/* Survivors are blocks whose frees go unseen, so they are checked from outside. */
#pragma once

#include "trace/estimate/seen_block.h"
#include "trace/estimate/weights.h"

struct survivor;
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
/* Fingerprints the blocks that have been added since. */
void survivors_fingerprint_latest(struct survivors *survivors);
/* Fingerprints the window blocks whose owners have had time to fill them. Returns when the next one
 * has, or UINT64_MAX; or 0 if the window has blocks enough. */
uint64_t survivors_fingerprint_early(struct survivors *survivors, uint64_t now);
/* Frees go unseen from here on: the sample becomes survivors. */
void survivors_admit(struct survivors *survivors, struct sample_weight weight);
/* The same for an aimed window. One that was aimed at sizes has seen `calls` of any size. `later`
 * is the time since the other windows, as a multiple of that which they stand for. */
void survivors_admit_aimed(struct survivors *survivors, double weight, uint64_t calls,
                           double later);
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
/* Counts what a check has found, and sets the time of the next. Returns whether to keep it. */
bool survivor_note_check(struct survivors *survivors, struct survivor *survivor,
                         enum block_change change, uint64_t now);
