/* Decides when kept probes are deleted. Each deletion holds up the closes of every tracer, so it
 * keeps out of the way of windows: ours, and those of other memtraces. */
#pragma once

#include "shared.h"
#include "trace/guard/kept_probes.h"

/* The heap probes that the guard holds, from the least urgent to take out. */
enum heap_probes {
    HEAP_PROBES_NONE,
    HEAP_PROBES_STAYING,
    HEAP_PROBES_WINDOW,
};

struct expired_probe {
    struct kept_probe *probe;
    uint64_t closed_ns; /* as the probe had it then */
    uint64_t expired_ns;
    uint64_t urgency; /* 0, unless it is in a debugger's way */
};

struct expiry {
    struct kept_probes *kept;
    const __u64 *site_hits;
    ARRAY(struct expired_probe) expired; /* the next to go is the last */
    uint64_t search_ns;                  /* when to look for more */
    uint64_t due_ns;                     /* when to call `expiry_begin_deletion` again */
    int wake_fd;                         /* readable when that is to be done at once */
    bool is_debugged[MAX_PROCESSES];
};

void expiry_init(struct expiry *expiry, struct kept_probes *kept, const __u64 *site_hits);
/* Makes the process's probes expire at once. Any thread may call it. */
void expiry_note_debugger(struct expiry *expiry, uint32_t slot);
/* Comes before probes go in. It keeps other memtraces from deleting, and waits for one that is. */
void expiry_hold_off(struct expiry *expiry);
/* Returns whether to call `expiry_delete` now. */
bool expiry_begin_deletion(struct expiry *expiry, enum heap_probes held);
void expiry_delete(struct expiry *expiry, enum heap_probes held);
/* For the end, when none is in use. */
void expiry_delete_all(struct expiry *expiry);
