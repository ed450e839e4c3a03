/* Figures by time bucket, in bounded memory: buckets merge as the recording goes on. */
#pragma once

#include "analysis/aggregator/scopes.h"
#include "model/epoch_range.h"
#include "report/html/cells.h"

struct time_bucket {
    struct epoch_range epochs;
    struct span span;
    ARRAY(struct cell) cells; /* once it is closed, by kind, row and detail */
    struct table scopes;      /* process id << 32 | scope id to struct scope_total */
};

/* Bucket 0 is all that came before the selection. The last one is open. */
struct time_buckets {
    ARRAY(struct time_bucket) list;
    size_t most_buckets;
    size_t most_load; /* about the number of cells */
    size_t load;
    /* A bucket is full when its shares of these two come to one, so that neither a long quiet time
     * nor a burst of snapshots takes all the buckets. Both are 0 until the first merge. */
    double grain_ns;
    double grain_epochs;
    struct table places; /* of the open bucket's cells */
};

void time_buckets_init(struct time_buckets *buckets, size_t most_buckets, size_t most_load);
void time_buckets_free(struct time_buckets *buckets);

/* The index of the open bucket. */
static inline uint32_t time_buckets_now(const struct time_buckets *buckets)
{
    return (uint32_t)buckets->list.count - 1;
}

/* The bucket that holds an epoch; the open one for a later epoch. */
uint32_t time_buckets_find(const struct time_buckets *buckets, uint32_t epoch);
/* Whether the open bucket should be closed before a selected epoch. */
bool time_buckets_is_full(const struct time_buckets *buckets);
/* These add to the open bucket. */
void time_buckets_extend(struct time_buckets *buckets, const struct epoch *epoch);
void time_buckets_add(struct time_buckets *buckets, const struct cell *cell);
void time_buckets_add_scope(struct time_buckets *buckets, uint32_t process,
                            const struct scope_total *total);
/* Closes the open bucket, and opens another. If that made buckets merge, it gives the new index of
 * each old one, which the caller frees; otherwise NULL. */
uint32_t *time_buckets_close(struct time_buckets *buckets);
