/* Marks the pages of which user space has a sample, so that it hears when those go, and hears
 * nothing of the many others. */
#pragma once

#include "bpf/processes.h"
#include "bpf/scratch.h"

#define REGION_WORDS 8
#define REGION_PAGES (64 * REGION_WORDS)
/* The unmapping of more regions than this is sent without a look. Only so many are marked of a
 * larger mapping. */
#define MOST_REGIONS 16

struct region_marks {
    __u64 touched[REGION_WORDS];
    __u64 mapped[REGION_WORDS];
};

struct region_key {
    __u64 process;
    __u64 region;
};

/* Nothing is deleted, since another thread may be marking the same region. */
MAP(page_marks, BPF_MAP_TYPE_LRU_HASH, struct region_key, struct region_marks, SET_BY_LOADER, 0);

__noinline int send_page_event(__u32 slot, __u32 type, struct page_event *event)
{
    const struct process_state *process = process_at(slot);
    if (!process || !event)
        return false;

    event->header = (struct event_header){type, slot, process->id, bpf_ktime_get_ns()};
    return !bpf_ringbuf_output(&events, event, sizeof(*event), wakeup_flags());
}

enum mark_change {
    MARK_MAPPED,
    MARK_TOUCHED,
    CLEAR_TOUCHED,
    CLEAR_ALL,
};

static __always_inline bool clear_bits(__u64 *word, __u64 bits)
{
    if (!(READ_ONCE(*word) & bits))
        return false;
    __sync_fetch_and_and(word, ~bits);
    return true;
}

/* Changes the pages from `first` up to `end` that share a word with `first`. */
__noinline int change_word(struct region_marks *marks, __u64 first, __u64 end, __u32 change)
{
    __u64 count = end - first, index = first / 64;
    __u64 bits = (count < 64 ? (1ULL << count) - 1 : ~0ULL) << first % 64;

    barrier_var(index);
    index %= REGION_WORDS;
    if (!marks)
        return false;
    if (change == CLEAR_ALL)
        return (int)clear_bits(&marks->touched[index], bits) |
               (int)clear_bits(&marks->mapped[index], bits);
    if (change == CLEAR_TOUCHED)
        return clear_bits(&marks->touched[index], bits);
    __sync_fetch_and_or(change == MARK_TOUCHED ? &marks->touched[index] : &marks->mapped[index],
                        bits);
    return false;
}

/* Likewise for those that share a region with `first`. */
__noinline int change_region(__u32 process, __u64 first, __u64 end, __u32 change)
{
    static const struct region_marks none;
    struct region_key key = {process, first / REGION_PAGES};
    struct region_marks *marks = change == MARK_MAPPED || change == MARK_TOUCHED
                                     ? find_or_insert(&page_marks, &key, &none)
                                     : bpf_map_lookup_elem(&page_marks, &key);
    int cleared = 0;

    for (int i = 0; marks && i < REGION_WORDS; i++) {
        cleared |= change_word(marks, first, end, change);
        first = (first | 63) + 1;
        if (first >= end || first % REGION_PAGES == 0)
            break;
    }
    return cleared;
}

/* Returns whether it has cleared a mark, or has left some of the range out. */
__noinline int change_marks(__u32 process, __u64 start, __u64 end, __u32 change)
{
    __u64 page = start / PAGE_SIZE, end_page = page_end(end) / PAGE_SIZE;
    int cleared = 0;

    for (int i = 0; i < MOST_REGIONS && page < end_page; i++) {
        cleared |= change_region(process, page, end_page, change);
        page = (page | (REGION_PAGES - 1)) + 1;
    }
    return cleared || page < end_page;
}

/* This comes before the pages go, since another thread may get their address at once. */
__noinline int forget_pages(__u32 slot, __u64 start, __u64 end)
{
    struct process_state *process = process_at(slot);
    struct page_event event = {.start = start, .end = page_end(end)};

    if (process && start == page_start(start) && change_marks(process->id, start, end, CLEAR_ALL) &&
        !send_page_event(slot, EVENT_PAGES_GONE, &event))
        process->pages.has_missed_unmapping = true;
    return 0;
}
