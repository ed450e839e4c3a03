#include "trace/estimate/fingerprint.h"

#include "allocator/allocators.h"

#define MOST_WRITTEN_WORDS 2

enum block_change fingerprint_check(struct fingerprint *print, const struct block_place *place,
                                    const struct block_view *view, uint64_t secret)
{
    const struct block_headers *headers = block_headers_of(place->rule);
    size_t words = place->actual / 8 < FINGERPRINT_WORDS ? place->actual / 8 : FINGERPRINT_WORDS;
    bool knows_birth = print->words[0];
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

        if (!print->taken && view->words[i])
            *(word_digest(view->words[i]) == print->words[i] ? &print->inherited : &print->own) |=
                (uint16_t)(1U << i);
        if (print->taken && hash != print->words[i])
            changed |= 1U << i;
        print->words[i] = hash;
    }

    bool has_new_link = print->taken ? changed & 1 : knows_birth && print->own & 1;
    print->taken = true;
    print->changed |= changed;
    if (headers && has_new_link && headers->is_free_link(place->address, view->words[0]))
        return BLOCK_GONE;
    if (!changed)
        return BLOCK_SAME;

    size_t ever = (size_t)__builtin_popcount(print->changed);
    return ever > MOST_WRITTEN_WORDS || ever == words ? BLOCK_OVERWRITTEN : BLOCK_WRITTEN;
}
