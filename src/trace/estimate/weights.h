/* Scales the blocks that were seen up to estimates of all of them. */
#pragma once

#include "model/epoch.h"

/* How many blocks one that was seen stands for, and the bounds of that. */
struct sample_weight {
    double likely;
    double low;
    double high;
};

/* For a block picked by a Poisson process with one point in `mean_bytes`. */
struct sample_weight weight_of_sample(uint64_t requested, uint64_t mean_bytes);

/* Sums of weighted blocks, by kind, stack and birth. */
struct sums {
    struct table by_key;
    bool are_repeats; /* the blocks that come now were seen before, and are no new samples */
};

struct sums sums_new(void);
/* `key` gives all but the amount. */
void sums_add(struct sums *sums, const struct count *key, uint64_t requested, uint64_t actual,
              struct sample_weight weight);
/* Appends the sums to a process's counts and empties them. */
void sums_move(struct sums *sums, struct process_epoch *part);
void sums_free(struct sums *sums);
