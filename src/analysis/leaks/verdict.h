/* What is known of one process's growth, before it is put into words. */
#pragma once

#include "analysis/aggregator/scan_history.h"
#include "analysis/leaks/trend.h"
#include "model/diagnosis.h"

struct verdict {
    uint32_t process; /* 0 if none could be judged */
    double seconds;
    struct trend memory;              /* anonymous RSS and swap */
    bool is_measured;                 /* by two scans or more */
    const struct scan_reading *scan;  /* the last, or NULL; it holds until the next epoch */
    const struct scan_reading *whole; /* likewise, of those that followed pointers */
    bool lost_is_level;               /* the last scan found no more lost than an earlier one */
    /* Bytes a second. CAUSE_UNKNOWN has the blocks that may be lost or held. */
    double by_cause[CAUSE_COUNT];
    double by_part[MEMORY_PART_COUNT];
    double java_heap_gain; /* bytes since the first scan */
    double unwritten_rate; /* of the bytes of blocks in use that are not resident */
    double minor_rate;     /* of growth that is explained, and is no cause */
    double upkeep_rate;    /* the part of that which a JVM has allocated for itself */
    double growth;
    double least_rate; /* that would have shown */
};

/* Sets what is unexplained and the whole growth, once the other causes have their rates. */
void verdict_complete(struct verdict *verdict);
/* The one with the highest rate, or CAUSE_NONE. It can be CAUSE_UNKNOWN, as above. */
enum cause verdict_cause(const struct verdict *verdict);
/* Of the JVM's own parts together, which count in CAUSE_MAPPINGS. */
double verdict_jvm_rate(const struct verdict *verdict);
/* The fastest of those parts if they are most of that cause, or else PART_MAPPINGS. */
enum memory_part verdict_jvm_part(const struct verdict *verdict);
