/* Reads the kernel's rings, and hands each event to the module that it is for. That also happens in
 * the middle of a drain and while a window is being closed, and it can add processes and programs.
 */
#pragma once

#include "trace/events/marks.h"
#include "trace/events/scope_calls.h"
#include "trace/kernel/ring.h"

struct event_reader {
    struct trace_context *context;
    struct process_table *processes;
    struct ring event_ring;
    struct ring process_ring;
    struct ring mark_ring;
    uint64_t read_until_ns; /* a later event ends the reading */
    bool told_of_children;

    /* These hold what has come until it is drained. */
    struct scope_ids *scopes;
    struct stacks *stacks;
    struct marks *marks;
    struct scope_calls *scope_calls;
    ARRAY(struct counter_event) spilled; /* for which the map of counters had no room */
    ARRAY(struct block_event) gone;      /* freed while the block table is being read */
    size_t sampled_calls;                /* how many, since the last cut */
    uint64_t dropped_counts;             /* by us rather than the kernel, since the start */
};

void events_init(struct event_reader *events, struct process_table *processes);
/* The kernel must have been loaded. Returns 0 or a negative errno. */
int events_open_rings(struct event_reader *events);
void events_free(struct event_reader *events);
/* Handles the events that are in the rings now, and brings mappings and probes up to date. Returns
 * when it wants to run again at the latest. */
uint64_t events_handle(struct event_reader *events);
/* Also waits for the events of the programs that are running now. */
void events_handle_all(struct event_reader *events);
/* Does that, and makes up for the execs and mappings that the rings and the log may have missed. */
void events_after_cut(struct event_reader *events);
/* Drops the spilled counters for which `take` returns true. */
void events_offer_spilled(struct event_reader *events,
                          bool (*take)(const void *key, const void *counter, void *context),
                          void *context);
