#include "scan/residency.h"

#include <sys/param.h>

static bool takes_memory(uint8_t use, bool of_files)
{
    return of_files ? use == PAGE_OF_FILE : use == PAGE_ANONYMOUS || use == PAGE_IN_SWAP;
}

static uint64_t count(struct residency *residency, uint64_t start, uint64_t end, bool of_files)
{
    uint64_t page = residency->image->page_size, bytes = 0;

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
        bool is_taken = takes_memory(residency->uses[first], of_files);
        while (after < RESIDENCY_PAGES &&
               takes_memory(residency->uses[after], of_files) == is_taken &&
               (is_taken || residency->start + after * page < end))
            after++;

        uint64_t until = residency->start + after * page;
        bytes += is_taken ? MIN(end, until) - start : 0;
        if (is_taken && !of_files) {
            residency->full_from = start;
            residency->full_until = until;
        }
        start = until;
    }
    return bytes;
}

static bool is_known_full(const struct residency *residency, uint64_t start, uint64_t end)
{
    return start >= residency->full_from && end <= residency->full_until;
}

uint64_t residency_count(struct residency *residency, uint64_t start, uint64_t end)
{
    return is_known_full(residency, start, end) ? end - start : count(residency, start, end, false);
}

uint64_t residency_count_files(struct residency *residency, uint64_t start, uint64_t end)
{
    return is_known_full(residency, start, end) ? 0 : count(residency, start, end, true);
}
