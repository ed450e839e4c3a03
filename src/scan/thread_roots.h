/* Holds the blocks that the threads' registers point to, while the scan goes on. */
#pragma once

#include "scan/reading.h"

/* Leave it zero at first. */
struct thread_roots {
    ARRAY(struct sampled_thread) samplers;
    struct table sampled; /* the ids of the threads that have given a sample */
};

/* Asks for a sample of each thread that has hidden registers. */
void thread_roots_ask(struct thread_roots *threads, struct heap_reading *reading);
/* Follows the samples that have come, and sets the reading's count of hidden registers. */
void thread_roots_take(struct thread_roots *threads, struct heap_reading *reading);
void thread_roots_free(struct thread_roots *threads);
