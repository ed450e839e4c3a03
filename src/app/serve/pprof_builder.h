/* The profiles that are served and pushed. All of these need the aggregator to be locked. */
#pragma once

#include "report/pprof/pprof.h"

/* What happened in some epochs in a row. It is added up from the epochs, since the difference of
 * two of the aggregator's profiles would miss what --keep forgot between them. */
struct pprof_builder {
    enum view view;       /* VIEW_LIVE, VIEW_ALLOC or VIEW_CPU */
    struct table samples; /* stack id to struct pprof_sample */
    uint64_t stopped_ns;  /* of the span */
    struct span span;
    struct quantity totals[PPROF_COLUMNS / 2]; /* they tell whether a pair of columns is vague */
    bool has_epochs;
    bool estimate;
};

struct pprof_builder pprof_builder_new(enum view view);
/* Leaves it as new. */
void pprof_builder_clear(struct pprof_builder *builder);

/* Adds the epoch's allocations, or its CPU samples. */
void pprof_builder_add_epoch(struct pprof_builder *builder, const struct aggregator *aggregator,
                             const struct epoch *epoch);
/* Adds the live heap, or with a `sign` of -1 takes it away. Does nothing for VIEW_CPU. */
void pprof_builder_add_live(struct pprof_builder *builder, const struct aggregator *aggregator,
                            int sign);
/* Adds the live heap and all allocations of the run. Their total never falls. */
void pprof_builder_add_run(struct pprof_builder *builder, const struct aggregator *aggregator);
/* As pprof, not yet compressed. Without epochs it is of this moment, and has no duration. */
struct pprof_bytes pprof_builder_encode(const struct pprof_builder *builder,
                                        const struct aggregator *aggregator,
                                        uint64_t start_unix_ns);
/* Likewise for a view of the last scans, with the time of the latest. `suppressions` may be NULL.
 */
struct pprof_bytes pprof_builder_encode_scans(const struct aggregator *aggregator, enum view view,
                                              const struct suppressions *suppressions,
                                              uint64_t start_unix_ns);

struct part_limits {
    size_t samples;
    size_t bytes; /* which only a part of one sample can exceed */
};

struct pprof_parts {
    ARRAY(struct pprof_bytes) list;
};

/* The same as one or more whole profiles, all of the same time, with each sample in one of them. */
struct pprof_parts pprof_builder_encode_parts(const struct pprof_builder *builder,
                                              const struct aggregator *aggregator,
                                              uint64_t start_unix_ns, struct part_limits limits);
