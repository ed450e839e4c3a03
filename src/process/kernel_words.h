/* The words that a process has left with the kernel, to get them back with an event. They can be
 * its only pointers to some blocks. */
#pragma once

#include "process/image.h"

struct kernel_words {
    ARRAY(uint64_t) of_epoll;
    ARRAY(uint64_t) of_timers;
    bool has_io_uring; /* whose requests in flight cannot be listed */
};

/* The kernel locks an epoll instance while it lists it, so this is not for every scan. */
void kernel_words_read(struct process_image *image, struct kernel_words *out);
void kernel_words_free(struct kernel_words *words);
