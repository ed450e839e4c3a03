/* What malloc_usable_size would say of the block that a call has just made. */
#pragma once

#include "size_rules.h"
#include "thread.h"

/* Each of these gives 0 if the allocator's memory is not as the rule expects. */

static __always_inline __u64 read_jemalloc_size(const struct pending_call *call)
{
    __u8 rule = call->cookie.size_rule;
    bool has_option = rule == SIZE_JEMALLOC_PAGES || rule == SIZE_JEMALLOC_PAGES_8;
    bool is_old = rule == SIZE_JEMALLOC_5_2 || rule == SIZE_JEMALLOC_5_2_8;
    bool is_fine =
        rule == SIZE_JEMALLOC_8 || rule == SIZE_JEMALLOC_5_2_8 || rule == SIZE_JEMALLOC_PAGES_8;

    if (has_option && call->size > JEMALLOC_FIRST_LARGE_CLASS && (__u8)user_word(call->variable))
        return size_round_up(call->size, SIZE_PAGE);
    return size_jemalloc(call->size, call->align, is_fine ? 8 : 16,
                         is_old ? SIZE_PAGE / 2 : SIZE_PAGE);
}

/* The environment can change the classes, so they are read from the process's own table. */
static __always_inline __u64 read_tcmalloc_size(const struct pending_call *call)
{
    __u8 rule = call->cookie.size_rule;
    __u64 table = call->variable, size = size_tcmalloc_aligned(call->size, call->align);

    if (call->holds_old && rule != SIZE_TCMALLOC_2_18) {
        if (tcmalloc_realloc_keeps(size, call->old.actual))
            return call->old.actual;
        size = size_tcmalloc_grown(size, call->old.actual);
    }
    if (size > TCMALLOC_LARGEST_CLASS || call->align > TCMALLOC_PAGE) {
        __u64 pages = rule == SIZE_TCMALLOC ? 1 : user_word(table + TCMALLOC_LEAST_PAGES);

        return size_round_up(size, pages * TCMALLOC_PAGE);
    }

    __u64 class = (__u8)user_word(table + tcmalloc_index_of(size));
    return (__u32)user_word(table + TCMALLOC_CLASS_SIZES + 4 * class);
}

static __always_inline __u64 read_mimalloc_size(__u64 address)
{
    __u64 slice = mimalloc_slice_of(address);
    __u64 page = slice - (__u32)user_word(slice + MIMALLOC_SLICE_BACK);

    return size_mimalloc(address, page, (__u32)user_word(page + MIMALLOC_PAGE_SLICES),
                         (__u32)user_word(page + MIMALLOC_PAGE_BLOCK_SIZE));
}

static __always_inline __u64 read_mimalloc_3_size(const struct pending_call *call, __u64 address)
{
    __u64 submap = user_word(user_word(call->variable) + 8 * (address >> MIMALLOC_3_MAP_SHIFT));
    __u64 page = user_word(submap + 8 * (address >> MIMALLOC_SLICE_SHIFT & MIMALLOC_3_SUBMAP_MASK));
    __u64 first = user_word(page + MIMALLOC_3_FIRST_BLOCK);

    if (call->cookie.size_rule == SIZE_MIMALLOC_3_4)
        first = page + 8 * (__u64)(__u32)first;
    return size_left_in_slot(address, first, user_word(page + MIMALLOC_3_BLOCK_SIZE));
}

static __always_inline __u64 read_mimalloc_3_6_size(__u64 address)
{
    __u64 page = user_word(mimalloc_3_6_slice_of(address));

    return size_left_in_slot(address, page + user_word(page + MIMALLOC_3_FIRST_BLOCK),
                             user_word(page + MIMALLOC_3_6_BLOCK_SIZE));
}

/* The process's sizes are then no longer called exact. */
__noinline int note_guessed_size(void)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);

    if (process)
        control.guessed_size_in[slot % MAX_PROCESSES] = process->id;
    return 0;
}

__noinline __u64 usable_size(const struct pending_call *call, __u64 address)
{
    __u64 usable;

    if (!call)
        return 0;
    switch (call->cookie.size_rule) {
    case SIZE_GLIBC:
        usable = size_glibc(user_word(address - 8), address);
        break;
    case SIZE_JEMALLOC:
    case SIZE_JEMALLOC_8:
    case SIZE_JEMALLOC_5_2:
    case SIZE_JEMALLOC_5_2_8:
    case SIZE_JEMALLOC_PAGES:
    case SIZE_JEMALLOC_PAGES_8:
        usable = read_jemalloc_size(call);
        break;
    case SIZE_TCMALLOC:
    case SIZE_TCMALLOC_2_11:
        /* The result depends on the size of a block that is not known. */
        if (call->cookie.role == ROLE_REALLOC && call->pointer && !call->holds_old)
            note_guessed_size();
        __attribute__((fallthrough));
    case SIZE_TCMALLOC_2_18:
        usable = read_tcmalloc_size(call);
        break;
    case SIZE_MIMALLOC:
        usable = read_mimalloc_size(address);
        break;
    case SIZE_MIMALLOC_3:
    case SIZE_MIMALLOC_3_4:
        usable = read_mimalloc_3_size(call, address);
        break;
    case SIZE_MIMALLOC_3_6:
        usable = read_mimalloc_3_6_size(address);
        break;
    default:
        return call->size;
    }
    if (usable && usable >= call->size)
        return usable;
    note_guessed_size();
    return call->size;
}
