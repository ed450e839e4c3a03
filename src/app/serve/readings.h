/* Lets the threads of requests read a run that is going on, without holding it up. */
#pragma once

#include "app/serve/http.h"
#include "app/serve/stretch.h"

#include <pthread.h>

struct readings {
    struct live live;
    uint64_t start_ns; /* of the recording, by `clock_now_ns` */

    pthread_mutex_t turn; /* held along with the recorder's lock, and taken before it */
    uint64_t rested_ns;   /* when the next turn may begin */

    pthread_mutex_t lock; /* for the rest; taken after the recorder's */
    pthread_cond_t changed;
    ARRAY(struct waiter *) waiters;
    uint64_t cut_ns;  /* when one was last asked for */
    uint64_t paid_ns; /* until when the cuts so far use up the allowance */
    bool ended;
};

void readings_init(struct readings *readings);
void readings_start(struct readings *readings, const struct live *live);
/* As a watcher's `add`. */
void readings_add(struct readings *readings, const struct aggregator *aggregator,
                  const struct epoch *epoch);
/* No more epochs will come: those who wait get what there is. */
void readings_end(struct readings *readings);
void readings_free(struct readings *readings);

/* All requests together hold the recorder's lock at most half of the time. */
const struct aggregator *readings_lock(struct readings *readings);
void readings_unlock(struct readings *readings);

/* Gives the gzipped profile of the next `seconds`, or with 0 of the heap as it is now. Returns
 * false if the request was abandoned, or the epochs did not come in time. */
bool readings_profile(struct readings *readings, const struct request *request, enum view view,
                      unsigned seconds, struct pprof_bytes *out);
