/* Closes an epoch, and collects it with those that the probes have closed before it. */
#pragma once

#include "trace/schedule/scheduler.h"

struct epochs {
    ARRAY(struct epoch) list;
};

struct drain *drain_new(struct event_reader *events, struct scheduler *scheduler);
void drain_free(struct drain *drain);
/* Closes the open epoch with so many snapshots that the user has asked for, and appends it to `out`
 * after those that the probes have closed. */
int drain_epochs(struct drain *drain, uint32_t snapshots, struct epochs *out);
/* When the latest drain had its epochs, or 0. */
uint64_t drain_collected_ns(const struct drain *drain);
/* Forgets all processes, which takes their probes out. */
void drain_forget_all(struct drain *drain);
