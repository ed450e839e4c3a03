/* One process's time, cut into three parts, and the stacks that are judged by it. */
#pragma once

#include "analysis/aggregator/stack_stats.h"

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
struct trial {
    const struct aggregator *aggregator;
    const struct sliced_time *sliced;
    const struct process_heap *heap;
    bool from_start;
    bool takes_turns; /* its windows are few and uneven */
    enum heap_mode mode;
    size_t edges[PART_COUNT + 1]; /* each part's first slice, and the end of the last */
    struct span span;
    double seconds[PART_COUNT];
    double windows[PART_COUNT];
    double samples[PART_COUNT];
    double later_seconds;
    struct memory_rates memory;
    ARRAY(struct candidate) candidates;
    uint32_t groups; /* found so far, in earlier trials too */
};

/* From the start of a slice, which is not the first, to the trial's end. */
struct memory_rates trial_memory_since(const struct trial *trial, size_t slice);
/* What most of its later bytes rest on. */
enum grounds candidate_grounds(const struct candidate *candidate);
/* Bytes a second that the growth of memory leaves room for. */
double trial_growth_limit(const struct trial *trial);
/* What it has gained after the early part. */
struct seen_amount candidate_gain(const struct trial *trial, const struct candidate *candidate);
/* Sets its suspicion if it is a suspect by itself. */
void candidate_judge(const struct trial *trial, struct candidate *candidate);
void candidate_find_ages(const struct trial *trial, const struct candidate *candidate);

/* Sets the suspicion of each candidate that is a suspect. */
void trial_judge_sums(struct trial *trial);
void trial_judge_survivors(struct trial *trial);
/* Part of either, for the candidates that are no suspects by themselves. */
void trial_judge_groups(struct trial *trial);
/* Completes the groups, once their members' rates are settled. */
void trial_total_groups(struct trial *trial);
/* Follows either, for the leaks that began too late for them. */
void trial_judge_onsets(struct trial *trial);
