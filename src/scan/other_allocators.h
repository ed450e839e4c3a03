/* Says why memory that some allocator hands out is missing from a census. */
#pragma once

#include "model/scan.h"
#include "scan/walks.h"

/* What is known of the files of one process. Leave it zero at first. */
struct file_facts {
    struct table by_module;
};

void other_allocators_note(struct file_facts *facts, const struct process_image *image,
                           const struct walks *walks, struct scan_summary *summary);
/* The name of a language runtime with a heap of its own, or NULL. */
const char *image_runtime(const struct process_image *image);
void file_facts_free(struct file_facts *facts);
