/* What BPF and user space share about the blocks of windows, and about aimed windows. */
#pragma once

#include "arch/arch.h"

#include <linux/types.h>

#define FINGERPRINT_WORDS 16

/* Tells the values of a word apart without keeping them. It is 0 for a word of zeroes. */
SHARED_INLINE __u16 word_digest(__u64 word)
{
    return (__u16)(word * 0x9e3779b97f4a7c15ULL >> 48);
}

/* Of what a window may cost. In the rest, it only watches frees. */
SHARED_INLINE __u64 recording_part(__u64 allowance_ns)
{
    return allowance_ns - allowance_ns / 7;
}

#define AIMED_RANGES 4
#define AIMED_ENTRIES 32

/* Of requested sizes, with both ends. One that is all zeroes is not in use. */
struct size_range {
    __u32 least;
    __u32 most;
};

enum window_aim {
    AIM_NONE,
    AIM_AT_SIZES,        /* all entry points that allocate are probed, and none that frees */
    AIM_AT_RARE_ENTRIES, /* of those, only the ones that are seldom called */
};

/* An aimed window records only the blocks of some sizes. */
struct aim_state {
    __u32 aim; /* enum window_aim, of the open window */
    __u32 unused[7];
    struct size_range sizes[AIMED_RANGES];
    __u32 calls[AIMED_ENTRIES]; /* of any size, by their cookies' `entry`; threads can lose some */
};

SHARED_INLINE int aim_takes_size(const struct size_range *sizes, __u64 size)
{
    __u32 capped = size < 0xffffffffU ? (__u32)size : 0xffffffffU;
    int is_taken = 0;

    for (int i = 0; i < AIMED_RANGES; i++)
        is_taken |= (capped >= sizes[i].least) & (capped <= sizes[i].most);
    return is_taken;
}
