/* A bounded queue of profiles, and the thread that delivers them. They go in order, unless one
 * keeps failing: then the others pass it. */
#pragma once

#include "app/serve/http_client.h"

enum push_outcome {
    PUSH_SENT,
    PUSH_REFUSED, /* by the server, for good or again and again */
    PUSH_DROPPED, /* for want of room, or of time at the end */
    PUSH_OUTCOME_COUNT
};

struct push_stats {
    uint64_t by_outcome[PUSH_OUTCOME_COUNT];
    uint64_t failed_requests;
    size_t waiting; /* the one that is being sent included */
    size_t waiting_bytes;
    bool failing; /* the latest request did */
};

struct push_queue;

struct push_queue_limits {
    size_t bytes; /* past them the oldest are dropped, but never the newest or one being sent */
    uint64_t first_pause_ns; /* after a failure; it doubles with each further one */
};

int push_queue_open(const struct push_options *options, struct push_queue_limits limits,
                    struct push_queue **out, struct error *error);
/* Takes over both, and never waits for the network. */
void push_queue_add(struct push_queue *queue, char *query, struct pprof_bytes body);
struct push_stats push_queue_stats(struct push_queue *queue);
/* Goes on for as long as profiles arrive, within a limit, and says what never arrived. */
void push_queue_close(struct push_queue *queue);
