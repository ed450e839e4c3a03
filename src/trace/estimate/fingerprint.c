#include "trace/estimate/fingerprint.h"

#include "bpf/allocator/glibc.h"

#define MOST_WRITTEN_WORDS 2

#define GLIBC_PREVIOUS_IN_USE 1
/* The next block of a free list is seldom farther away, and a stray value seldom nearer. */
#define GLIBC_NEIGHBOURHOOD (1ULL << 28)

/* A chunk that has been merged or binned no longer has its size, or is marked in its neighbour. */
static bool glibc_header_says_free(const struct block_place *place, const struct block_view *view)
{
    uint64_t usable = size_glibc(view->header, place->address);

    /* A block that is known only by its mapping is taken to fill it. From glibc 2.43 on, it leaves
     * the last word unused. */
    if (view->header & GLIBC_OWN_MAPPING)
        return !usable || (usable != place->actual && usable + 8 != place->actual);
    return usable != place->actual ||
           (view->next_header && !(view->next_header & GLIBC_PREVIOUS_IN_USE));
}

/* The thread cache and the fast bins leave the headers alone. They write a link into the first
 * word, mixed with the block's own page number. */
static bool is_glibc_free_link(uint64_t word, uint64_t address)
{
    uint64_t next = word ^ address >> 12;

    return !next ||
           (next % 16 == 0 && next - address + GLIBC_NEIGHBOURHOOD < 2 * GLIBC_NEIGHBOURHOOD);
}

enum block_change fingerprint_check(struct fingerprint *print, const struct block_place *place,
                                    const struct block_view *view, uint64_t secret)
{
    bool glibc = place->rule == SIZE_GLIBC;
    size_t words = place->actual / 8 < FINGERPRINT_WORDS ? place->actual / 8 : FINGERPRINT_WORDS;
    unsigned changed = 0;

    /* A page that was there and is not has gone back to the kernel. glibc touches every block. */
    if (view->page == PAGE_ABSENT && (print->taken || glibc))
        return BLOCK_GONE;
    if (view->page != PAGE_RESIDENT)
        return BLOCK_SAME;
    if (glibc && glibc_header_says_free(place, view))
        return BLOCK_GONE;

    for (size_t i = 0; i < words; i++) {
        uint64_t state = view->words[i] ^ secret ^ place->address * (2 * i + 1);
        uint16_t hash = (uint16_t)random_next(&state);

        if (print->taken && hash != print->words[i])
            changed |= 1U << i;
        print->words[i] = hash;
    }
    print->taken = true;
    print->changed |= changed;
    if (!changed)
        return BLOCK_SAME;
    if (glibc && changed & 1 && is_glibc_free_link(view->words[0], place->address))
        return BLOCK_GONE;

    size_t ever = (size_t)__builtin_popcount(print->changed);
    return ever > MOST_WRITTEN_WORDS || ever == words ? BLOCK_GONE : BLOCK_WRITTEN;
}
