/* Defines uprobe events in tracefs. A definition sets no breakpoint, but it belongs to the whole
 * machine and keeps its file open until someone deletes it. */
#pragma once

#include "base/base.h"

struct tracefs {
    int root;        /* of a mount that no path leads to */
    int definitions; /* uprobe_events */
    uint64_t owner;  /* in the names of our definitions; it counts as alive until the close */
};

/* Returns 0 or a negative errno. */
int tracefs_open(struct tracefs *out);
/* Also deletes our definitions, and those of the owners that have died. */
void tracefs_close(struct tracefs *tracefs);

/* Returns the event's id for perf_event_open, or a negative errno. `name` must be new. */
int tracefs_define(const struct tracefs *tracefs, uint64_t name, int file, uint64_t offset,
                   uint64_t semaphore);
/* The kernel refuses this while a perf event is open on it. */
void tracefs_delete(const struct tracefs *tracefs, uint64_t name);

/* The kernel opens and closes one event at a time, over the whole machine. With these, owners keep
 * out of each other's way. */
enum tracefs_flag {
    TRACEFS_URGENT,     /* a target would be slow for longer if its owner had to wait */
    TRACEFS_SLOW_CLOSE, /* one is under way */
    TRACEFS_FLAGS,
};

void tracefs_set_flag(const struct tracefs *tracefs, enum tracefs_flag flag, bool is_set);
bool tracefs_others_have_flag(const struct tracefs *tracefs, enum tracefs_flag flag);
