/* pprof's profile.proto, as a file or in memory. */
#pragma once

#include "report/pprof/pprof_values.h"
#include "report/pprof/protobuf.h"

struct pprof_time {
    uint64_t start_unix_ns;
    uint64_t duration_ns; /* 0 for cumulative figures */
};

/* Appends the protocol buffer to `out`, which the caller frees with array_free(&out->list). The
 * aggregator gives names and losses; a stack that it no longer has is called [forgotten]. */
void pprof_encode(const struct aggregator *aggregator, const struct pprof_values *values,
                  struct pprof_time time, struct pprof_bytes *out);
void pprof_write(FILE *out, const struct report_input *input);
