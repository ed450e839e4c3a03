/* The usable size in gperftools' tcmalloc, from the process's table of size classes. */
#pragma once

/* The table begins with a byte for each range of sizes, which is its class.
 * src/allocator/tcmalloc checks this layout against the code. */
#define TCMALLOC_PAGE 8192
#define TCMALLOC_LARGEST_CLASS (256 << 10)
#define TCMALLOC_FINE_SIZES 1024 /* up to here a range is 8 bytes long, and then 128 */
#define TCMALLOC_COARSE_BIAS (127 + (120 << 7))
#define TCMALLOC_CLASS_SIZES 0xa7c  /* 32 bits for each class */
#define TCMALLOC_LEAST_PAGES 0x1080 /* of a span; from 2.11 */

#ifdef __bpf__
#include "bpf/allocator/size_reader.h"

static inline __u64 tcmalloc_index_of(__u64 size)
{
    return size <= TCMALLOC_FINE_SIZES ? (size + 7) >> 3 : (size + TCMALLOC_COARSE_BIAS) >> 7;
}

/* The size that is looked up. Alignments above a page are met in another way. */
static inline __u64 size_tcmalloc_aligned(__u64 size, __u64 align)
{
    if (!align)
        return size;
    return size_round_up(size ? size : 1, align > TCMALLOC_PAGE ? 1 : align);
}

/* Before 2.18, realloc keeps a block that stays half full, and grows one by at least a quarter. */
static inline int tcmalloc_realloc_keeps(__u64 size, __u64 old)
{
    return size <= old && size >= old / 2;
}

static inline __u64 size_tcmalloc_grown(__u64 size, __u64 old)
{
    return size > old && size < old + old / 4 ? old + old / 4 : size;
}

/* Before 2.18, the result of realloc depends on the old block's size, which may not be known. */
static __always_inline void check_tcmalloc_realloc(const struct pending_call *call)
{
    if (call->cookie.role == ROLE_REALLOC && call->pointer && !call->holds_old)
        note_guessed_size();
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
#endif
