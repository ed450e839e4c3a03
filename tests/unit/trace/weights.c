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

static double between(double low, double high, uint64_t *random)
{
    return low * pow(high / low, random_unit(random));
}

/* Each thread works `gap` between calls. Probes either add to that, or, when calls come at a set
 * pace, use up the idle time. The model of their cost is off by up to 40%. */
static void a_windows_range_contains_the_true_rate(void **state)
{
    uint64_t random = 1;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        double threads = (double)(1 + random_next(&random) % 8), gap = between(20, 1e5, &random);
        double cost = between(500, 5000, &random), calls = floor(between(200, 5000, &random));
        double period = round % 2 ? gap + cost : fmax(gap, cost + 20);
        struct window_facts window = {
            .length_ns = (uint64_t)(calls * period),
            .span_ns = (uint64_t)(calls * period * between(2, 200, &random)),
            .stall_ns = (uint64_t)(calls * threads * cost * between(1 / 1.4, 1.4, &random)),
            .calls = (uint64_t)(calls * threads),
            .threads = threads,
        };
        double truth = calls + (double)(window.span_ns - window.length_ns) / gap;
        struct sample_weight weight = weight_of_window(&window);

        assert_true(weight.low <= weight.likely && weight.likely <= weight.high);
        if (truth < 0.999 * calls * weight.low || truth > 1.001 * calls * weight.high)
            fail_msg("round %d: %g is not within %g..%g", round, truth, calls * weight.low,
                     calls * weight.high);
    }
}

static void a_window_that_hardly_slows_its_target_gives_a_narrow_range(void **state)
{
    struct window_facts window = {NS_PER_S, 100 * NS_PER_MS, NS_PER_MS, 500, 1};
    struct sample_weight weight = weight_of_window(&window);

    (void)state;
    assert_true(weight.low >= 10 && weight.high < 10.2);
}

static void a_degenerate_window_has_a_finite_weight(void **state)
{
    static const struct window_facts windows[] = {
        {0, 0, 0, 0, 0},
        {NS_PER_S, 0, NS_PER_S, 0, 1},
        {1, NS_PER_S, UINT64_MAX, UINT64_MAX, 128},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        struct sample_weight weight = weight_of_window(&windows[i]);

        assert_true(1 <= weight.low && weight.low <= weight.likely && weight.likely <= weight.high);
        assert_true(isfinite(weight.high));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_are_unbiased_and_know_their_error_at_every_size),
        cmocka_unit_test(a_block_far_above_the_mean_stands_for_itself),
        cmocka_unit_test(a_windows_range_contains_the_true_rate),
        cmocka_unit_test(a_window_that_hardly_slows_its_target_gives_a_narrow_range),
        cmocka_unit_test(a_degenerate_window_has_a_finite_weight),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
