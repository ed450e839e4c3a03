/* Older versions of tcmalloc allocate an object of the class MallocExtension as they start, and
 * then drop the pointer to it. It is not the program's leak, so it counts as metadata. */
#pragma once

#include "allocator/slots/slots.h"

/* All zeroes is a search that has not begun. */
struct extension_search {
    unsigned spans;
    unsigned vtables;
    bool is_over;
};

/* Call it for each span, just before slots_report. */
void tcmalloc_set_extension_aside(struct extension_search *search, const struct image_file *file,
                                  struct slots *slots);
