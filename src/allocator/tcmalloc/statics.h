/* Finds tcmalloc's static records in a file's data by their shape, so no symbols are needed. */
#pragma once

#include "allocator/slots/evidence.h"
#include "allocator/tcmalloc/layout.h"

struct tcmalloc_statics {
    const struct image_file *file;
    uint64_t central_lists;
    uint64_t root; /* of the page map */
    struct tcmalloc_classes classes;
    uint32_t class_count;
    ARRAY(uint64_t) thread_caches; /* those that static variables point to */
};

/* The address of the central lists, or 0. It is quick on a file that has none. */
uint64_t tcmalloc_find_central_lists(struct process_image *image, const struct image_file *file);
/* Fills in what follows `central_lists`. Returns false if it is not all there; `thread_caches` must
 * still be freed. */
bool tcmalloc_find_statics(struct process_image *image, struct tcmalloc_statics *statics);
/* Only the first few lists need have been read. */
bool tcmalloc_is_thread_cache(const struct tcmalloc_statics *statics,
                              const struct tcmalloc_thread_list *lists);
