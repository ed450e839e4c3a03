/* A bounded queue of profiles, and the thread that delivers them in order. */
#ifndef MEMTRACE_SERVE_COURIER_H
#define MEMTRACE_SERVE_COURIER_H

#include "post.h"

enum fate {
    FATE_SENT,
    FATE_REFUSED, /* by the server, for good */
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

/* Past `most_bytes` the oldest are dropped, though never the newest or one that is being sent. */
int courier_open(const struct push_options *options, size_t most_bytes, struct courier **out,
                 struct error *error);
/* Takes over both, and never waits for the network. */
void courier_add(struct courier *courier, char *query, struct pprof_bytes body);
struct deliveries courier_deliveries(struct courier *courier);
/* Goes on for a few seconds at most, and says what never arrived. */
void courier_close(struct courier *courier);

#endif
