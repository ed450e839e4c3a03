/* Follows in which stretches of time a stack's live blocks were born.
 *
 * A recording counts the frees of old blocks by cohort, and a cohort can span several stretches.
 * Its frees are then shared out by a guess, which leaves a doubt of 1 on the last of those
 * stretches and of -1 on the first. So the doubts from a stretch on add up to more than 0 just if
 * a guess crossed that stretch's start, and they stay right when stretches merge. */
#pragma once

#include "report/html/time_buckets.h"

struct litter {
    uint32_t stretch;
    bool guessed;
    int64_t doubts;
    struct quantity live;
};

/* All zeroes but for `cell` is an empty one. Each change is also added to the annals. */
struct births {
    struct cell_key {
        enum cell_kind kind;
        uint32_t process;
        uint32_t row;
    } cell;
    struct quantity live;
    ARRAY(struct litter) litters; /* oldest first */
};

void births_add(struct births *births, struct annals *annals, const struct count *count);
void births_remove(struct births *births, struct annals *annals, const struct count *count);
void births_empty(struct births *births, struct annals *annals);
/* Adds a count that changes no running sum to the annals, by the stretches of its births. */
void births_spread(struct cell_key cell, struct annals *annals, const struct count *count);
/* Follows a merge of stretches. */
void births_renumber(struct births *births, const uint32_t *indexes);
