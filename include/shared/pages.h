/* The watch on a process's pages: who first touches them, who maps them, and when they go. */
#pragma once

#include "arch/arch.h"

/* How many calls there have been in the latest slice of time. */
struct call_count {
    __u32 slice;
    __u32 count;
};

/* Part of each process's state. */
struct page_watch {
    __u32 sees_mappings;
    __u32 has_missed_unmapping; /* the ring was full; user space clears this */
    /* These two are parts of `spent_ns`. When their sum reaches `alarm_ns`, user space is woken. */
    __u64 fault_ns; /* of the faults that were not sampled, since a longer period saves only that */
    __u64 mapping_ns;
    __u64 alarm_ns;
    __u64 last_touch; /* the latest that was sampled, until its thread faults again */
    __u64 last_toucher;
    struct call_count touches; /* that their sites have let through, as the next */
    struct call_count mappings;
};

/* Says whether a word has changed, and gives none of its bytes away. A word of 0 has the print 0,
 * since it may not have been written yet. */
SHARED_INLINE __u16 word_print(__u64 word)
{
    return word ? (__u16)(word * 0x9e3779b97f4a7c15ULL >> 48) | 1 : 0;
}
