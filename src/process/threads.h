/* What can be known of a process's threads without stopping them. */
#pragma once

#include "process/image.h"

/* The C library's record of a thread is no larger than this. */
#define THREAD_RECORD_BYTES 4096

/* Fills the image's empty list of threads. */
void image_read_threads(struct process_image *image);
/* The thread pointer of the thread, running or exited, for which the C library made this mapping
 * as a stack; or 0. */
uint64_t image_stack_owner(struct process_image *image, const struct maps_entry *mapping);
/* For such a thread pointer. A thread that is not listed may have started since. */
bool image_thread_has_exited(struct process_image *image, uint64_t pointer);
