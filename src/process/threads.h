/* What can be known of a process's threads without stopping them. A thread's record is the C
 * library's, and its address is what pthread_self gives. */
#pragma once

#include "process/image.h"

/* Fills the image's empty list of threads. Its files must be listed first. */
void image_read_threads(struct process_image *image);
/* A range that holds the record and its thread's static TLS, and may reach somewhat beyond them. */
struct address_range image_thread_data(const struct process_image *image, uint64_t record);
/* The record of the thread, running or exited, for which the C library made this mapping as a
 * stack; or 0. */
uint64_t image_stack_owner(struct process_image *image, const struct maps_entry *mapping);
/* A thread that is not listed may have started since. */
bool image_thread_has_exited(struct process_image *image, uint64_t record);
