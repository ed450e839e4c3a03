#include "trace/estimate/fingerprint.h"

#include "allocator/allocators.h"

#define MOST_WRITTEN_WORDS 2

enum block_change fingerprint_check(struct fingerprint *print, const struct block_place *place,
                                    const struct block_view *view, uint64_t secret)
{
    const struct block_headers *headers = block_headers_of(place->rule);
    size_t words = place->actual / 8 < FINGERPRINT_WORDS ? place->actual / 8 : FINGERPRINT_WORDS;
    unsigned changed = 0;

    /* A page that was there and is not has gone back to the kernel. Writing a header touches the
     * page of every block. */
    if (view->page == PAGE_ABSENT && (print->taken || headers))
        return BLOCK_GONE;
    if (view->page != PAGE_RESIDENT)
        return BLOCK_SAME;
    if (headers &&
        headers->show_free(place->address, place->actual, view->header, view->next_header))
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
    if (headers && changed & 1 && headers->is_free_link(place->address, view->words[0]))
        return BLOCK_GONE;

    size_t ever = (size_t)__builtin_popcount(print->changed);
    return ever > MOST_WRITTEN_WORDS || ever == words ? BLOCK_GONE : BLOCK_WRITTEN;
}
