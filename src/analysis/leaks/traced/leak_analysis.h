/* One process's time, cut into three parts, and the stacks that are judged by it. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/leaks/thresholds.h"
#include "analysis/leaks/trend.h"
#include "analysis/sums/profile_entry.h"

enum part {
    EARLY,
    MIDDLE,
    RECENT,
    PART_COUNT
};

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
};

/* Rates are taken after the early part, which holds the start-up. */
struct leak_analysis {
    const struct aggregator *aggregator;
    const struct sliced_time *sliced;
    const struct process_heap *heap;
    struct trend memory_trend;
    bool from_start;
    bool sparse_windows; /* they are few and uneven */
    enum heap_mode mode;
    size_t edges[PART_COUNT + 1]; /* each part's first slice, and the end of the last */
    struct span span;
    double seconds[PART_COUNT];
    double windows[PART_COUNT];
    double later_seconds;
    struct memory_rates memory;
    ARRAY(struct candidate) candidates;
    uint32_t groups; /* found so far, in earlier processes too */
};

/* Chooses the time to judge and cuts it into parts. Returns false if it is too short to tell. */
bool leak_analysis_begin(struct leak_analysis *analysis);
/* Bytes a second that the growth of memory leaves room for. */
double leak_analysis_growth_limit(const struct leak_analysis *analysis);
/* The growth that blocks of at least this rate would be part of. Address space grows in large
 * steps, so it serves only for blocks that are not touched. */
double leak_analysis_growth_behind(const struct leak_analysis *analysis, double rate);
