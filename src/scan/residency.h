/* Counts the bytes of ranges that take memory. It is quick for ranges that come by rising address.
 */
#pragma once

#include "process/image.h"

#define RESIDENCY_PAGES 2048

/* Set `image`, and leave the rest zero. */
struct residency {
    struct process_image *image;
    uint64_t start; /* of the pages that are known */
    uint64_t end;
    uint64_t full_until; /* all the pages from the last range's up to here take memory */
    uint64_t full_from;
    uint8_t uses[RESIDENCY_PAGES];
};

/* Those that are anonymous and resident, or swapped out. */
uint64_t residency_count(struct residency *residency, uint64_t start, uint64_t end);
/* Those of files and shared memory that are resident. */
uint64_t residency_count_files(struct residency *residency, uint64_t start, uint64_t end);
