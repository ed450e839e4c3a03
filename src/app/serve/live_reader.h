/* Lets the threads of requests read a run that is going on, without holding it up. */
#pragma once

#include "app/serve/http_server.h"
#include "app/serve/pprof_builder.h"
#include "app/session/watcher.h"

#include <pthread.h>

struct live_reader {
    struct live live;
    uint64_t start_ns; /* of the recording, by `clock_now_ns` */

    pthread_mutex_t access;    /* held along with the recorder's lock, and taken before it */
    uint64_t backoff_until_ns; /* when a request may take the locks again */

    pthread_mutex_t lock; /* for the rest; taken after the recorder's */
    pthread_cond_t changed;
    ARRAY(struct waiter *) waiters;
    uint64_t cut_ns;            /* when one was last asked for */
    uint64_t allowance_used_ns; /* until when the cuts so far use up the allowance */
    bool ended;
};

void live_reader_init(struct live_reader *reader);
void live_reader_start(struct live_reader *reader, const struct live *live);
/* As a watcher's `add`. */
void live_reader_add(struct live_reader *reader, const struct aggregator *aggregator,
                     const struct epoch *epoch);
/* No more epochs will come: those who wait get what there is. */
void live_reader_end(struct live_reader *reader);
void live_reader_free(struct live_reader *reader);

/* All requests together hold the recorder's lock at most half of the time. */
const struct aggregator *live_reader_lock(struct live_reader *reader);
void live_reader_unlock(struct live_reader *reader);

/* Gives the gzipped profile of the next `seconds`, or with 0 of the heap as it is now. Returns
 * false if the request was abandoned, or the epochs did not come in time. */
bool live_reader_profile(struct live_reader *reader, const struct http_request *request,
                         enum view view, unsigned seconds, struct pprof_bytes *out);
/* The same for a view of the last scans. Returns false if none can give it. */
bool live_reader_scan_profile(struct live_reader *reader, enum view view, struct pprof_bytes *out);
