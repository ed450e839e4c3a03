/* Gives each program its part of an epoch, with all that does not come from the kernel's maps. */
#pragma once

#include "trace/events/events.h"

/* The epochs from `first` to `last` are drained together, and `epoch` is the one in hand. */
struct epoch_batch {
    struct event_reader *events;
    struct epoch *epoch;
    uint32_t first;
    uint32_t last;
    struct deferred *deferred; /* private to counters.c */
};

/* Adds a part for each program that ran in the epoch, which has its marks by now. */
void parts_add(const struct epoch_batch *batch);
/* The program's part of the epoch in hand, or NULL. */
struct process_epoch *part_of(const struct epoch *epoch, const struct traced_program *program);
/* Adds what has come through the rings, and the use of memory. */
void parts_complete(const struct epoch_batch *batch);
/* Comes before the probes go for good. The kernel then frees its copies of the probed pages, which
 * would pass for a fall in the process's memory, and hide a small leak. */
void parts_read_last_memory(const struct traced_process *process);
