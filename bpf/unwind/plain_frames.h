/* A short cut through plain frames, which most of a stack consists of. It takes the same steps as
 * `walk_step`, but several at a time and without a call, since a kernel that guards its returns
 * against speculation makes a call cost more than a step. */
#pragma once

#include "bpf/arch/plain_rule.h"
#include "bpf/unwind/mix.h"
#include "bpf/unwind/rows.h"

/* The verifier checks each of them. */
#define PLAIN_STEPS 16

/* A rule is cached beside its row. A return address can be any word of a broken stack, so the two
 * kinds of key are kept apart by their salts, as those of two processes are. */
static __always_inline __u64 rule_hash(const struct scratch *scratch, __u64 address)
{
    return cache_hash(scratch->rule_salt, address);
}

__noinline int cache_plain_rule(const struct scratch *scratch, __u64 address,
                                const struct unwind_row *row)
{
    struct row_cache *cache = the_row_cache();
    if (!scratch || !row || !cache)
        return 0;

    __u64 hash = rule_hash(scratch, address), rule = plain_rule_of(row);
    if (rule && cache_get(cache, hash) != rule)
        cache_put(cache, hash, rule);
    return 0;
}

/* Steps over frames that end at or below `highest_sp`, whose rules are cached and whose words are
 * in the stack buffer. Returns whether the next one may be such a frame too. */
__noinline int walk_plain_frames(struct scratch *scratch, __u64 highest_sp)
{
    struct row_cache *cache = the_row_cache();
    if (!scratch || !cache)
        return false;

    struct walk *walk = &scratch->stack.walk;
    __u64 lowest_sp = scratch->buffer_start + PLAIN_SAVED_WORDS * 8ULL;
    __u64 end = scratch->buffer_start + scratch->buffer_size, depth = walk->depth;
    end = end < highest_sp ? end : highest_sp;

    __u64 last = (end - lowest_sp) / 8;
    if (walk->known != CALLER_REGISTERS || walk->interrupted || walk->by_frame_pointer ||
        last > STACK_BUFFER_WORDS - PLAIN_SAVED_WORDS || depth > MAX_FRAMES - PLAIN_STEPS)
        return false;

    __u64 *frame = &walk->frames[depth], ip = walk->ip, steps;
    for (steps = 0; steps < PLAIN_STEPS; steps++) {
        __u64 rule = cache_get(cache, rule_hash(scratch, ip - 1));
        if (rule >= CACHED_VALUES)
            break;

        __u64 cfa = plain_rule_cfa(rule, walk);
        __u64 place = (plain_rule_saves_end(rule, cfa) - lowest_sp) / 8;
        if (place > last || (!PLAIN_SAVES_AT_TOP && cfa > highest_sp))
            break;
        /* Linux 6.1 takes no bound from that comparison. */
        barrier_var(place);
        place %= STACK_BUFFER_WORDS;
        frame[steps] = ip - 1;
        walk->hash = walk_mix(walk->hash, ip - 1);
        ip = plain_rule_apply(rule, walk, cfa, &scratch->stack_buffer[place]);
    }
    walk->ip = ip;
    walk->depth += steps;
    return steps == PLAIN_STEPS;
}
