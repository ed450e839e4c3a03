/* Closes an epoch, and collects it with those that the probes have closed before it. */
#pragma once

#include "trace/drain/untraced_children.h"
#include "trace/schedule/scheduler.h"

struct epochs {
    ARRAY(struct epoch) list;
};

/* All but the first two start as zeroes. */
struct drain {
    struct event_reader *events;
    struct scheduler *scheduler;
    struct table allocator_files; /* for the allocator checks */
    struct untraced_children children;
    uint64_t reported_losses[LOSS_COUNT];
    uint64_t counts_lost_before_rebase;
    uint64_t collected_ns; /* when the latest drain had its epochs */
};

void drain_free(struct drain *drain);
/* Closes the open epoch with so many snapshots that the user has asked for, and appends it to `out`
 * after those that the probes have closed. */
int drain_epochs(struct drain *drain, uint32_t snapshots, struct epochs *out);
