/* The budget, driven as capture drives it, against a simulated target. */
#include "trace/estimate/budget.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SEEDS 20

struct load {
    double threads;
    uint64_t fixed_ns;  /* to open and close a window */
    double stall_share; /* of its allowance that a window uses; above 1 for a late close */
};

struct run {
    struct budget budget;
    uint64_t random;
};

/* Gives the slowdown over that much time. */
static double simulate(struct run *run, struct load load, uint64_t length_ns)
{
    double spent = 0, worked = 0;

    for (uint64_t now = 0; now < length_ns;) {
        uint64_t allowance =
                     budget_window_allowance(budget_spell(run->budget.share, 0), load.fixed_ns, 1),
                 cost = 0;

        if (!budget_is_overdrawn(&run->budget, allowance))
            cost = load.fixed_ns + (uint64_t)((double)allowance * load.stall_share *
                                              (0.5 + random_unit(&run->random)));
        budget_spend(&run->budget, cost);
        budget_earn(&run->budget, cost);

        uint64_t pause = budget_pause(&run->budget, load.threads, &run->random);
        budget_earn(&run->budget, (uint64_t)((double)pause * load.threads));
        spent += (double)cost;
        worked += (double)cost + (double)pause * load.threads;
        now += pause + (uint64_t)((double)cost / load.threads);
    }
    return spent / worked;
}

static void expect_near(double slowdown, double share)
{
    if (slowdown > 1.05 * share || slowdown < 0.85 * share)
        fail_msg("a budget of %g gave a slowdown of %g", share, slowdown);
}

static void the_share_is_held_and_used_in_each_phase_of_a_changing_load(void **state)
{
    static const double shares[] = {0.005, 0.01, 0.02};
    static const struct load phases[] = {
        {1, NS_PER_MS, 1}, {8, NS_PER_MS, 1}, {1, 3 * NS_PER_MS, 0.1},
        {2, NS_PER_MS, 4}, {1, NS_PER_MS, 1},
    };

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        for (size_t i = 0; i < COUNT_OF(shares); i++) {
            struct run run = {budget_new(shares[i]), seed};

            for (size_t phase = 0; phase < COUNT_OF(phases); phase++)
                expect_near(simulate(&run, phases[phase], 60 * NS_PER_S), shares[i]);
        }
    }
}

static void the_share_is_held_when_attaching_is_slow(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct run run = {budget_new(0.02), seed};

        expect_near(simulate(&run, (struct load){1, 200 * NS_PER_MS, 1}, 1200 * NS_PER_S), 0.02);
    }
}

static void an_idle_hour_buys_no_run_of_windows(void **state)
{
    struct run run = {budget_new(0.02), 1};

    (void)state;
    budget_earn(&run.budget, 3600 * NS_PER_S);
    assert_true(run.budget.credit_ns <= BUDGET_BURST_NS);
    assert_true(simulate(&run, (struct load){1, NS_PER_MS, 1}, NS_PER_S) < 0.03);
}

static void pauses_fall_evenly_over_a_periodic_targets_phases(void **state)
{
    enum {
        PHASES = 10,
        PAUSES = 20000
    };
    unsigned seen[PHASES] = {0};
    uint64_t random = 1, now = 0;

    (void)state;
    for (int i = 0; i < PAUSES; i++) {
        struct budget budget = budget_new(0.02);

        /* Without jitter each pause would be the target's period, 100 ms. */
        budget_spend(&budget, 2 * NS_PER_MS);
        now += budget_pause(&budget, 1, &random);
        seen[now / (10 * NS_PER_MS) % PHASES]++;
    }
    for (int phase = 0; phase < PHASES; phase++)
        assert_in_range(seen[phase], PAUSES / PHASES * 9 / 10, PAUSES / PHASES * 11 / 10);
}

static void windows_leave_room_for_the_sampler_but_never_get_nothing(void **state)
{
    (void)state;
    assert_float_equal(budget_aim(0.02, false, false), 0.018, 1e-9);
    assert_float_equal(budget_aim(0.04, true, false), 0.0375 * 0.9, 1e-9);
    assert_float_equal(budget_aim(0.04, true, true), 0.0375 * 0.55, 1e-9);
    assert_float_equal(budget_aim(0.0001, true, false), 0.00005 * 0.9, 1e-9);
}

static void a_lower_budget_slows_the_sampler_and_leaves_windows_their_part(void **state)
{
    (void)state;
    assert_int_equal(budget_frequency(0.5), 99);
    assert_int_equal(budget_frequency(0.02), 99);
    assert_int_equal(budget_frequency(0.005), 25);
    assert_int_equal(budget_frequency(0.0001), 9);
    assert_float_equal(budget_aim(0.005, true, false), budget_aim(0.02, true, false) / 4, 1e-4);
}

static void a_window_may_stall_each_of_up_to_four_threads_alike(void **state)
{
    (void)state;
    assert_int_equal(budget_window_allowance(NS_PER_MS, 0, 0.1), NS_PER_MS);
    assert_int_equal(budget_window_allowance(NS_PER_MS, 0, 2), 2 * NS_PER_MS);
    assert_int_equal(budget_window_allowance(NS_PER_MS, 0, 128), 4 * NS_PER_MS);
    assert_int_equal(budget_window_allowance(NS_PER_MS, 30 * NS_PER_MS, 2), 30 * NS_PER_MS);
}

static void a_spell_leaves_room_for_the_removal_and_grows_with_a_raised_budget(void **state)
{
    (void)state;
    assert_in_range(budget_spell(0.02, 0), NS_PER_MS, 2 * NS_PER_MS);
    assert_int_equal(budget_spell(0.02, 0) - budget_spell(0.02, 300000), 300000);
    assert_int_equal(budget_spell(0.001, 0), budget_spell(0.02, 0));
    assert_int_equal(budget_spell(0.02, NS_PER_S), NS_PER_MS / 2);
    assert_int_equal(budget_spell(0.5, 0), LONG_SPELL_NS);
}

static void a_week_without_news_costs_a_small_part_of_the_budget(void **state)
{
    const uint64_t cost_ns = 2 * NS_PER_MS, week_ns = 7 * NS_PER_S * 24 * 3600;
    struct budget budget = budget_new(0.02);
    uint64_t spent_ns = 0;

    (void)state;
    assert_int_equal(budget_rest(&budget, 1, budget_effort(30 * NS_PER_S, false), cost_ns), 0);
    assert_float_equal(budget_effort(60 * NS_PER_S, false), 0.5, 1e-6);
    assert_float_equal(budget_effort(10 * NS_PER_S, true), 0.1, 1e-6);
    for (uint64_t now = 31 * NS_PER_S; now < week_ns; spent_ns += cost_ns)
        now += budget_rest(&budget, 1, budget_effort(now, false), cost_ns);
    assert_in_range(spent_ns, week_ns / 50 / 40, week_ns / 50 / 30);
    assert_int_equal(budget_rest(&budget, 0, budget_effort(week_ns, false), cost_ns),
                     30 * NS_PER_S);
}

static void our_time_costs_no_more_than_the_target_has_waited(void **state)
{
    (void)state;
    assert_float_equal(budget_contention(1, 0, 0.1), 0, 1e-6);
    assert_float_equal(budget_contention(1, 0.02, 0.1), 0.2, 1e-6);
    assert_float_equal(budget_contention(0.1, 0.3, 0.1), 0.4, 1e-6);
}

static void a_longer_window_is_seldom_the_longest_and_never_more(void **state)
{
    uint64_t random = 1;
    unsigned doubled = 0;

    (void)state;
    for (int i = 0; i < 1000; i++) {
        uint64_t allowance = budget_longer_allowance(5 * NS_PER_MS, &random);

        assert_in_range(allowance, 5 * NS_PER_MS, 20 * NS_PER_MS);
        doubled += allowance >= 10 * NS_PER_MS;
    }
    assert_in_range(doubled, 450, 550);
    assert_int_equal(budget_longer_allowance(30 * NS_PER_MS, &random), 30 * NS_PER_MS);
}

static void our_time_counts_while_the_target_wants_a_cpu(void **state)
{
    (void)state;
    assert_float_equal(budget_demand(0.3, 0.2), 0.5, 1e-6);
    assert_float_equal(budget_demand(4, 1), 1, 1e-6);
    assert_float_equal(budget_demand(0, 0), 0.1, 1e-6);
}

static void our_time_counts_twice_where_the_target_fills_every_cpu(void **state)
{
    (void)state;
    assert_int_equal(budget_own_cost(1000, 1.9, 2), 2000);
    assert_int_equal(budget_own_cost(1000, 1.1, 2), 1000);
    assert_int_equal(budget_own_cost(1000, 1.9, 64), 1000);
    assert_int_equal(budget_own_cost(1000, 1, 1), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_leave_room_for_the_sampler_but_never_get_nothing),
        cmocka_unit_test(a_lower_budget_slows_the_sampler_and_leaves_windows_their_part),
        cmocka_unit_test(a_spell_leaves_room_for_the_removal_and_grows_with_a_raised_budget),
        cmocka_unit_test(a_week_without_news_costs_a_small_part_of_the_budget),
        cmocka_unit_test(our_time_costs_no_more_than_the_target_has_waited),
        cmocka_unit_test(a_window_may_stall_each_of_up_to_four_threads_alike),
        cmocka_unit_test(the_share_is_held_and_used_in_each_phase_of_a_changing_load),
        cmocka_unit_test(the_share_is_held_when_attaching_is_slow),
        cmocka_unit_test(an_idle_hour_buys_no_run_of_windows),
        cmocka_unit_test(a_longer_window_is_seldom_the_longest_and_never_more),
        cmocka_unit_test(our_time_counts_while_the_target_wants_a_cpu),
        cmocka_unit_test(our_time_counts_twice_where_the_target_fills_every_cpu),
        cmocka_unit_test(pauses_fall_evenly_over_a_periodic_targets_phases),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
