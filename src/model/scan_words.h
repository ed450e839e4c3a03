/* A scan's summary as people read it, and what may be said from it. */
#pragma once

#include "base/units.h"
#include "model/catalog.h"
#include "model/scan.h"

extern const struct term memory_part_terms[MEMORY_PART_COUNT];
extern const struct term scan_depth_terms[SCAN_WHOLE + 1];
extern const struct term scan_note_terms[SCAN_NOTE_FREE + 1];

/* RSS and swap, which the parts add up to. */
uint64_t scan_memory(const struct scan_summary *summary);
/* Without a walk of the heap, its parts lie among the others, and their 0 means nothing. */
bool scan_knows_part(const struct scan_summary *summary, enum memory_part part);
/* Whether it says of some memory that it did not see it. */
bool scan_is_partial(const struct scan_summary *summary);
/* Whether the allocator's free memory is enough to need explaining. */
bool scan_has_much_free(const struct scan_summary *summary);
/* The text of the first of a kind, or NULL. */
const char *scan_first_note(const struct scan_summary *summary, enum scan_note_kind kind);

struct words words_block_total(struct block_total total); /* 1.50 MiB in 3 blocks */
/* "in use 540 MiB, free 20.0 MiB, files 12.0 MiB, the rest 1.20 MiB". It names the parts that have
 * a hundredth of the memory, and always the first two if they are known. */
struct words words_memory_parts(const struct scan_summary *summary);
