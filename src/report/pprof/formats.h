/* Other profilers' formats: see docs/reference/formats.md. Write errors stay in the stream. */
#pragma once

#include "app/session/live.h"
#include "report/answer.h"

/* A `check` refuses what its format cannot hold, before anything is written. */
int jeprof_check(const struct answer *answer, struct error *error);
void jeprof_write(FILE *out, const struct answer *answer);
int gperftools_check(const struct answer *answer, struct error *error);
void gperftools_write(FILE *out, const struct answer *answer);
void pprof_write(FILE *out, const struct answer *answer);

/* --dump-dir: writes a file for jeprof at each snapshot. */
int dumps_open(const char *directory, struct watcher **out, struct error *error);

/* ---- pprof in memory ---- */

struct pprof_bytes {
    ARRAY(unsigned char) list;
};

/* The columns of a heap profile. */
enum {
    PPROF_ALLOC_OBJECTS,
    PPROF_ALLOC_SPACE,
    PPROF_INUSE_OBJECTS,
    PPROF_INUSE_SPACE,
    PPROF_COLUMNS
};

/* Those of any other: how many, and their bytes or nanoseconds. */
enum {
    PPROF_EVENTS,
    PPROF_AMOUNT
};

struct pprof_sample {
    uint32_t stack;           /* its id */
    const struct stack *part; /* in place of that, with VIEW_CHURN */
    bool off_cpu;
    bool estimate;
    int64_t values[PPROF_COLUMNS]; /* may be negative */
};

/* Figures by stack. They can be kept while the aggregator goes on, but for those of VIEW_CHURN. */
struct pprof_values {
    enum view view; /* VIEW_LIVE and VIEW_ALLOC differ only in the column that is shown first */
    enum weight weight;
    bool split_threads;
    bool estimate;
    bool suppressed; /* some stack was left out */
    ARRAY(struct pprof_sample) samples;
    struct profile parts; /* holds what `part` points to */
};

/* Whether a view has the four columns of a heap profile. */
bool pprof_has_heap_columns(enum view view);
/* Takes all that an aggregator has added up for a view. The request's measure does not count. */
void pprof_values_take(const struct aggregator *aggregator, enum view view,
                       const struct profile_request *request, struct pprof_values *out);
void pprof_values_free(struct pprof_values *values);

struct pprof_time {
    uint64_t start_unix_ns;
    uint64_t duration_ns; /* 0 for cumulative figures */
};

/* Appends the protocol buffer to `out`, which the caller frees with array_free(&out->list). The
 * aggregator gives names and losses; a stack that it no longer has is called [forgotten]. */
void pprof_encode(const struct aggregator *aggregator, const struct pprof_values *values,
                  struct pprof_time time, struct pprof_bytes *out);
/* Replaces the bytes by their gzip. It needs no aggregator, so a lock can be let go before. */
void bytes_gzip(struct pprof_bytes *bytes);
