/* Estimates from seeded streams, against the streams' own totals. */
#include "trace/estimate/weights.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct count sum_of(struct sums *sums)
{
    struct process_epoch part = {0};
    struct count count = {0};

    sums_move(sums, &part);
    assert_in_range(part.counts.count, 0, 1);
    if (part.counts.count)
        count = part.counts.items[0];
    array_free(&part.counts);
    return count;
}

/* Picks the blocks into which a point of a Poisson process falls. */
static struct count sample(uint64_t size, uint64_t blocks, uint64_t mean, uint64_t *random)
{
    struct count key = {.metric = METRIC_ALLOC, .stack = 1};
    struct sums sums = sums_new();
    double point = 0;

    for (;;) {
        point -= log(1 - random_unit(random)) * (double)mean;
        uint64_t block = (uint64_t)(point / (double)size);
        if (block >= blocks)
            return sum_of(&sums);
        sums_add(&sums, &key, size, size, weight_of_sample(size, mean));
        point = (double)((block + 1) * size);
    }
}

static void samples_are_unbiased_and_know_their_error_at_every_size(void **state)
{
    enum {
        RUNS = 400,
        MEAN = 65536
    };
    static const uint64_t sizes[] = {1, 64, 4096, MEAN / 2, MEAN, 3 * MEAN};
    uint64_t random = 1;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t blocks = 200ULL * MEAN / sizes[i];
        double truth = (double)(blocks * sizes[i]), bytes = 0, counted = 0;
        unsigned covered = 0;

        for (int run = 0; run < RUNS; run++) {
            struct count count = sample(sizes[i], blocks, MEAN, &random);
            double error = (double)count.amount.actual - truth;

            bytes += (double)count.amount.actual / RUNS;
            counted += (double)count.amount.blocks / RUNS;
            covered += fabs(error) <= 2 * sqrt(count.amount.variance);
        }
        /* The mean of the runs has a standard error of 0.35%. */
        assert_true(fabs(bytes / truth - 1) < 0.012);
        assert_true(fabs(counted / (double)blocks - 1) < 0.012);
        assert_in_range(covered, RUNS * 90 / 100, RUNS * 99 / 100);
    }
}

static void a_block_far_above_the_mean_stands_for_itself(void **state)
{
    (void)state;
    assert_true(weight_of_sample(1ULL << 40, 1024).likely == 1);
    assert_true(isfinite(weight_of_sample(0, 1ULL << 40).likely));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_are_unbiased_and_know_their_error_at_every_size),
        cmocka_unit_test(a_block_far_above_the_mean_stands_for_itself),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
