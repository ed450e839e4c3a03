#include "scan/residency.h"

#include <sys/param.h>

static bool takes_memory(uint8_t use)
{
    return use == PAGE_ANONYMOUS || use == PAGE_IN_SWAP;
}

uint64_t residency_count(struct residency *residency, uint64_t start, uint64_t end)
{
    uint64_t page = residency->image->page_size, bytes = 0;

    if (start >= residency->full_from && end <= residency->full_until)
        return end - start;
    while (start < end && !image_has_ended(residency->image)) {
        if (start < residency->start || start >= residency->end) {
            uint64_t first_page = start - start % page;

            if (end - start > RESIDENCY_PAGES * page)
                first_page = image_skip_unused(residency->image, first_page, end - end % page);
            start = MAX(start, first_page);
            residency->start = first_page;
            residency->end = residency->start + RESIDENCY_PAGES * page;
            image_pages(residency->image, start, residency->uses, RESIDENCY_PAGES);
        }

        size_t first = (start - residency->start) / page, after = first + 1;
        bool is_taken = takes_memory(residency->uses[first]);
        while (after < RESIDENCY_PAGES && takes_memory(residency->uses[after]) == is_taken &&
               (is_taken || residency->start + after * page < end))
            after++;

        uint64_t until = residency->start + after * page;
        if (is_taken) {
            bytes += MIN(end, until) - start;
            residency->full_from = start;
            residency->full_until = until;
        }
        start = until;
    }
    return bytes;
}
