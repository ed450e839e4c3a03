/* The weights of simulated windows, against the work that the simulated process did. */
#include "trace/estimate/pace.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TRAP_NS 1100.0
#define PROBE_NS 1500.0 /* with the program that runs */
#define HIT_BYTES 40

/* One thread, which works `own_ns` for each hit and is on a CPU for `duty` of the time. */
struct process {
    double own_ns;
    double duty;
    double burst_hits; /* between two sleeps, or 0 */
    double cold_ns;    /* that a trap adds to its own time */

    struct pace pace;
    uint64_t random;
    double truth; /* hits so far */
    struct sample_weight estimate;
};

static double between(double low, double high, uint64_t *random)
{
    return low * pow(high / low, random_unit(random));
}

/* A full window, and the pause before it. Gives the hits of both. */
static double next_window(struct process *process, struct window_facts *out)
{
    double hits = floor(between(2500, 3500, &process->random));
    double pause_ns = between(2e8, 6e8, &process->random), cpu_ns = pause_ns * process->duty;
    double bursts = process->burst_hits ? floor(hits / process->burst_hits) : 0;
    double slept_ns = bursts * process->burst_hits * process->own_ns * (1 / process->duty - 1);
    double busy_ns = hits * (process->own_ns + process->cold_ns + PROBE_NS);
    double all_hits = hits + cpu_ns / process->own_ns;
    struct pace_work work = {(uint64_t)hits, (uint64_t)hits * HIT_BYTES};

    *out = (struct window_facts){
        .span_ns = (uint64_t)(pause_ns + busy_ns + slept_ns),
        .length_ns = (uint64_t)(busy_ns + slept_ns),
        .stall_ns = (uint64_t)(hits * PROBE_NS * between(1 / 1.2, 1.2, &process->random)),
        .threads = 1,
        .is_full = true,
        .counts = {.work = work,
                   .gaps = work.hits,
                   .own_ns = (int64_t)(hits * (process->own_ns + process->cold_ns)),
                   .slept_ns = (uint64_t)slept_ns,
                   .bursts = (uint64_t)bursts,
                   .burst_hits = (uint64_t)(bursts * process->burst_hits),
                   .sleeps = process->burst_hits ? (uint64_t)(all_hits / process->burst_hits) : 0,
                   .cpu_ns = (uint64_t)(cpu_ns + busy_ns)},
        .recorded = work,
        .trap_ns = TRAP_NS,
        .knows_cpu = true,
        .cpu_before_ns = cpu_ns,
        .cpu_within_ns = busy_ns,
    };
    return all_hits;
}

static void tick(struct pace_counter *counter, const struct window_facts *window, double own,
                 double all)
{
    counter->own_work = window->counts.work;
    counter->own_ticks = (uint64_t)own;
    counter->ticks = (uint64_t)all;
}

static void add_window(struct process *process, const struct window_facts *window, double truth,
                       struct pace_counter *const *counters, size_t count)
{
    struct sample_weight weight = pace_weigh(&process->pace, window, counters, count);
    double hits = (double)window->recorded.hits;

    assert_true(1 <= weight.low && weight.low <= weight.likely && weight.likely <= weight.high);
    assert_true(isfinite(weight.high));
    process->truth += truth;
    process->estimate.likely += hits * weight.likely;
    process->estimate.low += hits * weight.low;
    process->estimate.high += hits * weight.high;
}

static void assert_estimate(const struct process *process, double error, double widest)
{
    struct sample_weight estimate = process->estimate;

    if (process->truth < estimate.low || process->truth > estimate.high ||
        fabs(estimate.likely / process->truth - 1) > error || estimate.high > widest * estimate.low)
        fail_msg("own %g ns, duty %g: %g is estimated as %g (%g to %g)", process->own_ns,
                 process->duty, process->truth, estimate.likely, estimate.low, estimate.high);
}

static void play_without_counters(struct process *process, int windows)
{
    struct window_facts window;

    for (int i = 0; i < windows; i++) {
        double truth = next_window(process, &window);

        add_window(process, &window, truth, NULL, 0);
    }
}

static void a_windows_range_contains_the_true_rate(void **state)
{
    uint64_t random = 1;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        struct process process = {.own_ns = between(5, 1e5, &random),
                                  .duty = round % 2 ? 1 : between(0.01, 1, &random),
                                  .cold_ns = between(1, 300, &random),
                                  .random = random_next(&random)};

        play_without_counters(&process, 1);
        assert_estimate(&process, INFINITY, INFINITY);
    }
}

static void cpu_time_scales_sparse_calls_and_leaves_dense_ones_vague(void **state)
{
    struct process sparse = {.own_ns = 2000, .duty = 1, .cold_ns = 200};
    struct process dense = {.own_ns = 20, .duty = 1, .cold_ns = 200};

    (void)state;
    play_without_counters(&sparse, 20);
    play_without_counters(&dense, 20);
    assert_estimate(&sparse, 0.25, 2.5);
    assert_true(dense.estimate.high > 4 * dense.estimate.low);
}

static void whole_bursts_scale_a_process_that_sleeps_between_them(void **state)
{
    struct process process = {.own_ns = 15, .duty = 0.02, .burst_hits = 1200, .cold_ns = 150};

    (void)state;
    play_without_counters(&process, 60);
    assert_estimate(&process, 0.05, 1.5);
}

/* The clock fits the windows perfectly, and the count of requests only to within one. */
static void a_count_of_the_work_is_preferred_to_a_clock_and_to_an_erratic_count(void **state)
{
    struct process process = {.own_ns = 20, .duty = 1, .cold_ns = 150};
    struct pace_counter clock = {0}, erratic = {0}, requests = {0};
    struct window_facts window;

    (void)state;
    for (int i = 0; i < 100; i++) {
        double truth = next_window(&process, &window), hits = (double)window.recorded.hits;

        tick(&clock, &window, (double)window.length_ns, (double)window.span_ns);
        tick(&erratic, &window, hits * between(0.3, 3, &process.random), 3 * truth);
        tick(&requests, &window, hits / 9, truth / 9);
        add_window(&process, &window, truth, (struct pace_counter *[]){&clock, &erratic, &requests},
                   3);
    }
    assert_estimate(&process, 0.03, 1.5);
}

/* Two windows in three see only a timer's few calls, which must not stand for the bursts. */
static void the_work_that_a_quiet_window_has_missed_goes_to_a_busy_one(void **state)
{
    struct process process = {.own_ns = 20, .duty = 0.3, .cold_ns = 150};
    struct pace_counter requests = {0};
    struct window_facts window;

    (void)state;
    for (int i = 0; i < 151; i++) {
        double truth = next_window(&process, &window), before = process.estimate.likely;

        if (i % 3) {
            window.is_full = false;
            window.length_ns = window.span_ns / 2;
            window.stall_ns = 6 * PROBE_NS;
            window.recorded = (struct pace_work){6, 6ULL * HIT_BYTES};
            window.counts = (struct pace_counts){.work = window.recorded, .sleeps = 100};
        }
        tick(&requests, &window, i % 3 ? 0 : (double)window.recorded.hits / 9, truth / 9);
        add_window(&process, &window, truth, (struct pace_counter *[]){&requests}, 1);
        assert_true(i % 3 == 0 || process.estimate.likely - before < 13);
    }
    assert_estimate(&process, 0.05, 1.5);
}

/* Between the windows, blocks are half as large again as within them. */
static void a_weight_lies_between_those_of_calls_and_of_bytes(void **state)
{
    struct process process = {.own_ns = 20, .duty = 1, .cold_ns = 150};
    struct pace_counter calls = {0}, bytes = {0};
    struct window_facts window;

    (void)state;
    for (int i = 0; i < 100; i++) {
        double truth = next_window(&process, &window);

        window.counts.work.bytes += random_next(&process.random) % 2000;
        tick(&calls, &window, (double)window.recorded.hits, truth);
        tick(&bytes, &window, (double)window.counts.work.bytes, 1.5 * truth * HIT_BYTES);
        add_window(&process, &window, truth, (struct pace_counter *[]){&calls, &bytes}, 2);
    }
    assert_true(fabs(process.estimate.likely / process.truth - sqrt(1.5)) < 0.03);
    assert_true(process.estimate.low < process.truth);
    assert_true(process.estimate.high > 1.5 * process.truth);
}

static void a_window_that_hardly_slows_its_target_gives_a_narrow_range(void **state)
{
    struct window_facts window = {NS_PER_S, 100 * NS_PER_MS, NS_PER_MS, 1, .recorded.hits = 1500};
    struct sample_weight weight = pace_weigh(&(struct pace){0}, &window, NULL, 0);

    (void)state;
    assert_true(weight.low > 9.999 && weight.high < 10.2);
}

static uint64_t any_size(uint64_t *random)
{
    return random_next(random) % 4 ? random_next(random) >> random_next(random) % 64 : 0;
}

/* The target controls its counters. */
static void any_window_has_a_finite_weight(void **state)
{
    struct process process = {.random = 1};
    struct pace_counter counter = {0};
    uint64_t *random = &process.random;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        struct window_facts window = {
            any_size(random),
            any_size(random),
            any_size(random),
            (double)(random_next(random) % 3),
            random_next(random) % 2,
            {{any_size(random), any_size(random)},
             any_size(random),
             any_size(random),
             (int64_t)any_size(random),
             any_size(random),
             any_size(random),
             any_size(random),
             any_size(random),
             any_size(random),
             any_size(random)},
            {any_size(random), any_size(random)},
            .knows_cpu = random_next(random) % 2,
            .cpu_before_ns = (double)any_size(random),
        };

        if (round % 10 == 0) {
            process.pace = (struct pace){0};
            counter = (struct pace_counter){0};
        }
        counter.own_work = window.counts.work;
        counter.own_ticks = any_size(random);
        counter.ticks = any_size(random);
        add_window(&process, &window, 0, (struct pace_counter *[]){&counter}, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_windows_range_contains_the_true_rate),
        cmocka_unit_test(cpu_time_scales_sparse_calls_and_leaves_dense_ones_vague),
        cmocka_unit_test(whole_bursts_scale_a_process_that_sleeps_between_them),
        cmocka_unit_test(a_count_of_the_work_is_preferred_to_a_clock_and_to_an_erratic_count),
        cmocka_unit_test(the_work_that_a_quiet_window_has_missed_goes_to_a_busy_one),
        cmocka_unit_test(a_weight_lies_between_those_of_calls_and_of_bytes),
        cmocka_unit_test(a_window_that_hardly_slows_its_target_gives_a_narrow_range),
        cmocka_unit_test(any_window_has_a_finite_weight),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
