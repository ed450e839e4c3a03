/* One process's time, cut into three parts, and the stacks that are judged by it. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/sums/profile_entry.h"

enum part {
    EARLY,
    MIDDLE,
    RECENT,
    PART_COUNT
};

/* The fewest blocks or samples that can show a pattern. */
#define FEWEST_SEEN 6
/* Growth must be this many standard deviations. */
#define SIGNIFICANT 3
#define LARGE_MUST_EXPLAIN 0.3
/* Memory grows in steps, and a leak can first fill holes. */
#define GROWTH_SLACK 1.5
#define NOTABLE_GROWTH (1024.0 * 1024)

/* Bytes a second; each is 0 unless it grew. */
struct memory_rates {
    double resident; /* anonymous RSS and swap */
    double data;
};

/* A stack with those that read alike. */
struct candidate {
    struct profile_entry *entry;
    struct stack_history history;
    struct quantity held;               /* in the running sum */
    struct quantity later;              /* survivors that were born after the early part */
    double by_evidence[EVIDENCE_COUNT]; /* their bytes */
    double later_blocks;                /* the growth after the early part */
    bool is_group;                      /* it stands for many that share their innermost calls */
};

/* Rates are taken after the early part, which holds the start-up. */
struct leak_analysis {
    const struct aggregator *aggregator;
    const struct sliced_time *sliced;
    const struct process_heap *heap;
    bool from_start;
    bool sparse_windows; /* they are few and uneven */
    enum heap_mode mode;
    size_t edges[PART_COUNT + 1]; /* each part's first slice, and the end of the last */
    struct span span;
    double seconds[PART_COUNT];
    double windows[PART_COUNT];
    double samples[PART_COUNT];
    double later_seconds;
    struct memory_rates memory;
    ARRAY(struct candidate) candidates;
    uint32_t groups; /* found so far, in earlier processes too */
};

/* Chooses the time to judge and cuts it into parts. Returns false if it is too short to tell. */
bool leak_analysis_begin(struct leak_analysis *analysis);
/* The last reading of memory before a slice. It is empty if there was none. */
const struct memory_reading *leak_analysis_reading_before(const struct leak_analysis *analysis,
                                                          size_t slice);
/* From the start of a slice, which is not the first, to the end. */
struct memory_rates leak_analysis_memory_since(const struct leak_analysis *analysis, size_t slice);
/* Bytes a second that the growth of memory leaves room for. */
double leak_analysis_growth_limit(const struct leak_analysis *analysis);
/* The growth that blocks of at least this rate would be part of. Address space grows in large
 * steps, so it serves only for blocks that are not touched. */
double leak_analysis_growth_behind(const struct leak_analysis *analysis, double rate);
