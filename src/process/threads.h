/* What can be known of a process's threads without stopping them. */
#pragma once

#include "process/image.h"

/* Fills the image's empty list of threads. */
void image_read_threads(struct process_image *image);
/* The thread pointer of the thread, running or exited, for which the C library made this mapping
 * as a stack; or 0. */
uint64_t image_stack_owner(struct process_image *image, const struct maps_entry *mapping);
