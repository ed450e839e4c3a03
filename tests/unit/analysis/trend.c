/* The trend test, on series whose truth is known. */
#include "analysis/leaks/trend.h"
#include "tests/support/scratch.h"

#include <math.h>

#define SEEDS 400

struct curve {
    double rate;
    double from; /* when it begins to grow, and when it ends if that is not 0 */
    double until;
    double period; /* after which it falls to nothing, if that is not 0 */
    double noise;
};

/* The readings grow rarer, as scans do. */
static struct time_series series_of(struct curve curve, double seconds, uint64_t seed)
{
    struct time_series series = {0};
    double phase = curve.period * random_unit(&seed);

    for (double now = -1; now < seconds;) {
        now = fmin(now + fmax(1, now / 8), seconds);

        double grown = fmax((curve.until > 0 ? fmin(now, curve.until) : now) - curve.from, 0);

        if (curve.period > 0)
            grown = fmod(now + phase, curve.period);
        series_add(&series, (struct point){.seconds = now,
                                           .amount = 1e9 + curve.rate * grown +
                                                     curve.noise * random_unit(&seed)});
    }
    return series;
}

static unsigned count_growing(struct curve curve, double seconds)
{
    unsigned growing = 0;

    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct time_series series = series_of(curve, seconds, seed);

        growing += trend_of(&series).grows;
    }
    return growing;
}

static void a_noisy_line_grows_and_the_range_holds_its_slope(void **state)
{
    unsigned held = 0, slowing = 0;

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct time_series series =
            series_of((struct curve){.rate = 1000, .noise = 3000}, 30, seed);
        struct trend trend = trend_of(&series);

        assert_true(trend.grows);
        assert_false(trend.began_late);
        slowing += trend.is_slowing;
        assert_float_equal(trend.rate, 1000, 200);
        held += trend.range.low <= 1000 && 1000 <= trend.range.high;
    }
    assert_in_range(slowing, 0, SEEDS / 50);
    assert_in_range(held, SEEDS * 88 / 100, SEEDS);
}

static void noise_cycles_and_plateaus_do_not_grow(void **state)
{
    (void)state;
    assert_in_range(count_growing((struct curve){.noise = 1e6}, 30), 0, SEEDS / 100);
    for (int period = 2; period <= 14; period++)
        assert_in_range(count_growing((struct curve){1000, .period = period + 0.3}, 30), 0,
                        SEEDS / 50);
    for (int until = 1; until <= 23; until++)
        assert_in_range(count_growing((struct curve){1000, .until = until, .noise = 100}, 30), 0,
                        SEEDS / 50);
}

static void a_late_start_is_found_and_does_not_lower_the_rate(void **state)
{
    (void)state;
    for (int from = 16; from <= 30; from += 4) {
        struct time_series series = series_of((struct curve){1000, .from = from}, 46, 1);
        struct trend trend = trend_of(&series);

        assert_true(trend.grows && trend.began_late);
        assert_float_equal(trend.rate, 1000, 1);
        assert_float_equal(trend.since, from, 3);
    }
}

static void a_cache_that_fills_is_slowing(void **state)
{
    struct time_series series = {0};

    (void)state;
    for (int second = 0; second <= 20; second++)
        series_add(&series, (struct point){.seconds = second, .amount = -expm1(-second / 15.0)});
    assert_true(trend_of(&series).grows && trend_of(&series).is_slowing);
}

static void a_creep_after_a_fill_is_no_growth(void **state)
{
    struct time_series series = series_of((struct curve){1000, .until = 10}, 30, 1);

    (void)state;
    for (size_t i = 0; i < series.count; i++)
        series.items[i].amount += 10 * series.items[i].seconds;
    assert_false(trend_of(&series).grows);
}

static void only_a_process_that_ended_has_a_clean_up(void **state)
{
    struct time_series series = series_of((struct curve){.rate = 1000}, 12, 1);

    (void)state;
    series_add(&series, (struct point){.seconds = 12.5, .amount = 1e9});
    assert_false(trend_of(&series).grows);
    series.has_ended = true;
    assert_true(trend_of(&series).grows);
    assert_float_equal(trend_of(&series).rate, 1000, 1);
}

static void the_rates_of_parts_add_up(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct time_series one = series_of((struct curve){500, .noise = 1e4}, 30, seed);
        struct time_series other = series_of((struct curve){-100, .noise = 1e4}, 30, ~seed);
        struct time_series sum = one;

        for (size_t i = 0; i < sum.count; i++)
            sum.items[i].amount += other.items[i].amount;

        struct trend trend = trend_of(&sum);
        assert_float_equal(series_rate(&one, &trend) + series_rate(&other, &trend), trend.rate,
                           0.01);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_noisy_line_grows_and_the_range_holds_its_slope),
        cmocka_unit_test(noise_cycles_and_plateaus_do_not_grow),
        cmocka_unit_test(a_late_start_is_found_and_does_not_lower_the_rate),
        cmocka_unit_test(a_cache_that_fills_is_slowing),
        cmocka_unit_test(a_creep_after_a_fill_is_no_growth),
        cmocka_unit_test(only_a_process_that_ended_has_a_clean_up),
        cmocka_unit_test(the_rates_of_parts_add_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
