/* A bounded queue of profiles, and the thread that delivers them. They go in order, unless one
 * keeps failing: then the others pass it. */
#pragma once

#include "app/serve/post.h"

enum fate {
    FATE_SENT,
    FATE_REFUSED, /* by the server, for good or again and again */
    FATE_DROPPED, /* for want of room, or of time at the end */
    FATE_COUNT
};

struct deliveries {
    uint64_t by_fate[FATE_COUNT];
    uint64_t failed_requests;
    size_t waiting; /* the one that is being sent included */
    size_t waiting_bytes;
    bool failing; /* the latest request did */
};

struct courier;

struct courier_limits {
    size_t
        bytes; /* past them the oldest are dropped, but not the newest or one that is being sent */
    uint64_t first_pause_ns; /* after a failure; it doubles with each further one */
};

int courier_open(const struct push_options *options, struct courier_limits limits,
                 struct courier **out, struct error *error);
/* Takes over both, and never waits for the network. */
void courier_add(struct courier *courier, char *query, struct pprof_bytes body);
struct deliveries courier_deliveries(struct courier *courier);
/* Goes on for as long as profiles arrive, within a limit, and says what never arrived. */
void courier_close(struct courier *courier);
