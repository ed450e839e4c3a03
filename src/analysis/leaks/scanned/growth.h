/* The first three questions of a diagnosis, from a process's scans: where memory grew, by which
 * blocks, and whether those are lost or held. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/leaks/trend.h"
#include "model/diagnosis.h"

/* What the scans are read against. */
struct growth_setting {
    const struct aggregator *aggregator;
    const struct scan_history *history;
    struct trend memory;
    struct memory_use now;
    double end_seconds; /* to which gains are carried on from the last scan */
    bool has_ended;
};

/* Some memory that grows: a kind of blocks, or another part of RSS. */
struct growing_place {
    uint64_t place;                  /* as a witness has it */
    const struct scanned_kind *kind; /* in the last scan; NULL for another part */
    const struct scanned_kind *like; /* the same blocks in the last whole scan, or NULL */
    uint64_t peers;                  /* equal for kinds that one stack may well make */
    enum cause cause;                /* CAUSE_UNKNOWN for blocks that only a census saw */
    struct trend trend;              /* of all that it was judged with */
    bool may_be_noise;
    double rate;
    double gain;    /* since the traced time began */
    bool was_freed; /* before the exit, and the scans of that time are left out */
};

struct scanned_growth {
    const struct aggregator *aggregator;
    bool is_measured; /* there are scans enough; otherwise only the next three are set */
    const struct scan_reading *first; /* of those that are compared, as the next */
    const struct scan_reading *last;
    const struct scan_reading *whole;   /* the last that was whole, or NULL */
    const struct scan_reading *earlier; /* at about a third of the time */
    ARRAY(struct growing_place) places;
    double free_rate; /* 0 unless it grows, as the next */
    double metadata_rate;
    /* Of the JVM's parts. Who touches these first has not caused their growth, so they are no
     * places. The gains are since the first scan. */
    double jvm_rates[MEMORY_PART_COUNT];
    double jvm_gains[MEMORY_PART_COUNT];
    double blocks_rate; /* of all blocks together, whether that is growth or not */
    double least_rate;  /* that held blocks could have grown by unnoticed */
};

struct growth_setting growth_setting_of(const struct aggregator *aggregator,
                                        const struct process_heap *heap);
/* It holds until the history changes. */
void growth_measure(const struct growth_setting *setting, struct scanned_growth *out);
void growth_free(struct scanned_growth *growth);
/* By how much any amount but that of lost blocks can be off in a scan. */
double growth_census_error(const struct scan_reading *reading);
/* The most that blocks in use can have gained since the last scan. */
double growth_room(const struct growth_setting *setting, const struct scan_reading *last);
