/* The pace and the turns of scans, against a simulated machine. */
#include "app/session/scan_pace.h"
#include "app/session/scan_turns.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SEEDS 10
#define BUDGET 0.02
#define MB 1000000ULL
#define CPU_NS_PER_BYTE 4
#define TICK_NS (10 * NS_PER_MS)
#define WINDOW_NS (6 * NS_PER_MS)

struct machine {
    unsigned cpus;
    double target;   /* how many of them it keeps busy */
    double collides; /* the share of a scan's time for which the target waits although CPUs idle */
    uint64_t memory;
    bool grows;
    uint64_t long_slice_ns; /* that a scan sometimes goes on for without being measured */
    uint64_t end_ns;        /* that the scans are told of */
};

struct run {
    struct machine machine;
    uint64_t random;
    struct scan_pace pace;
    uint64_t now;
    double idle_ns; /* less than a tick, which the kernel has not counted yet */

    struct budget budget; /* of the process, as the capture keeps it */
    uint64_t window_due_ns;

    /* The results. */
    double work_ns;
    double windows_ns;
    double stated_ns; /* for the scans */
    double lost_ns;   /* that the target has in truth waited for them */
    double scan_cpu_ns;
    double worst_excess_ns; /* of all costs over the budget, at any moment */
    unsigned scans;
    uint64_t least_gap_ns;
    struct scan_turn turn;
};

/* Lets time pass, in which the scan has the CPU for `own_ns`. */
static struct pace_span pass(struct run *run, uint64_t length_ns, uint64_t own_ns)
{
    const struct machine *machine = &run->machine;
    double wanted_ns = machine->target * (double)length_ns;
    double left_ns = machine->cpus * (double)length_ns - wanted_ns - (double)own_ns;
    double waiting_ns = fmax(-left_ns, machine->collides * (double)own_ns);
    double work_ns = fmax(machine->target, 1) * (double)length_ns;

    run->idle_ns += fmax(left_ns, 0);

    double counted_ns = floor(run->idle_ns / TICK_NS) * TICK_NS;
    run->idle_ns -= counted_ns;
    run->now += length_ns;
    run->work_ns += work_ns;
    run->lost_ns += waiting_ns;
    run->scan_cpu_ns += (double)own_ns;
    budget_earn(&run->budget, (uint64_t)work_ns);
    if (run->now >= run->window_due_ns) {
        if (!budget_is_overdrawn(&run->budget, WINDOW_NS)) {
            budget_spend(&run->budget, WINDOW_NS);
            run->windows_ns += WINDOW_NS;
        }
        run->window_due_ns =
            run->now + budget_pause(&run->budget, fmax(machine->target, 1), &run->random);
    }
    run->worst_excess_ns =
        fmax(run->worst_excess_ns, run->windows_ns + fmax(run->stated_ns, run->lost_ns) -
                                       run->budget.share * run->work_ns);
    return (struct pace_span){.length_ns = length_ns,
                              .own_ns = own_ns,
                              .spare_ns = (int64_t)counted_ns,
                              .running_ns = (uint64_t)(wanted_ns - waiting_ns),
                              .waiting_ns = (uint64_t)waiting_ns};
}

static void measure(struct run *run, uint64_t length_ns, uint64_t own_ns)
{
    struct pace_span span = pass(run, length_ns, own_ns);
    double cost_ns = (double)pace_account(&run->pace, &span);

    run->stated_ns += cost_ns;
    run->budget.owed_ns += cost_ns;
}

static void scan(struct run *run, uint64_t until_ns)
{
    struct scan_turn *turn = &run->turn;
    uint64_t began_ns = run->now, cpu_ns = 0;

    if (turn->is_taken && began_ns - turn->began_ns < run->least_gap_ns)
        run->least_gap_ns = began_ns - turn->began_ns;
    pace_restart(&run->pace, began_ns - turn->ended_ns, -1);
    measure(run, 4 * TICK_NS, 0);
    while (cpu_ns < run->machine.memory * CPU_NS_PER_BYTE) {
        uint64_t rest_ns = pace_rest_ns(&run->pace);
        uint64_t slice_ns = rest_ns ? 0 : SCAN_SLICE_NS + random_next(&run->random) % NS_PER_MS;

        if (slice_ns && random_next(&run->random) % 50 == 0)
            slice_ns += run->machine.long_slice_ns;
        if (run->now >= until_ns)
            return;
        measure(run, rest_ns ? (uint64_t)fmin((double)rest_ns + 1000, 5 * TICK_NS) : slice_ns,
                slice_ns);
        cpu_ns += slice_ns;
    }
    *turn = (struct scan_turn){0, true, began_ns, run->now, cpu_ns, run->machine.memory, 0, 0};
    run->scans++;
}

static struct run simulate(struct machine machine, uint64_t length_ns, uint64_t seed)
{
    struct run run = {.machine = machine,
                      .random = seed,
                      .pace = pace_new((struct pace_limits){BUDGET, true, false, machine.cpus}),
                      .budget = budget_new(budget_aim(BUDGET, true, false)),
                      .least_gap_ns = UINT64_MAX};

    while (run.now < length_ns) {
        struct scan_calendar calendar = {.end_ns = machine.end_ns,
                                         .latest = run.turn,
                                         .round_ns = run.turn.ended_ns - run.turn.began_ns};

        if (run.now >= scan_turn_due_ns(&calendar, &run.turn, machine.memory << machine.grows))
            scan(&run, length_ns);
        else
            pass(&run, TICK_NS, 0);
    }
    return run;
}

static void assert_at_most(double value, double most)
{
    if (!(value <= most))
        fail_msg("%g is more than %g", value, most);
}

/* What the windows and the scans may each have in hand. */
static void assert_budget_held(const struct run *run)
{
    assert_at_most(run->worst_excess_ns, 2 * WINDOW_NS + SCAN_BURST_NS + 3 * SCAN_SLICE_NS);
    assert_at_most(0.47 * run->budget.share * run->work_ns, run->windows_ns);
}

static void the_budget_holds_on_any_machine_and_windows_keep_half(void **state)
{
    static const uint64_t sizes[] = {MB, 300 * MB, 30000 * MB};

    (void)state;
    for (uint64_t seed = 0; seed < 6 * SEEDS; seed++) {
        uint64_t random = seed;
        struct machine machine = {.cpus = 1U << random_next(&random) % 5,
                                  .memory = sizes[seed % COUNT_OF(sizes)],
                                  .collides = seed % 4 ? 0 : random_unit(&random),
                                  .grows = true};

        machine.target = fmin(machine.cpus * 1.5 * random_unit(&random), machine.cpus);

        struct run run = simulate(machine, 120 * NS_PER_S, seed);
        assert_budget_held(&run);
        assert_true(run.scan_cpu_ns > 0);
    }
}

static void with_no_spare_cpu_all_of_a_scan_is_stated_and_a_huge_one_still_ends(void **state)
{
    struct machine full = {.cpus = 8, .target = 8, .memory = 30000 * MB, .grows = true};
    /* 120 s of CPU time, counted twice, at half of 1.575% of eight CPUs. */
    struct run run = simulate(full, 4200 * NS_PER_S, 1);

    (void)state;
    assert_budget_held(&run);
    assert_int_equal(run.scans, 1);
    assert_in_range(run.turn.ended_ns / NS_PER_S, 3800, 3900);
    assert_at_most(fabs(run.stated_ns / run.scan_cpu_ns - 2), 0.001);
}

static void a_spare_cpu_gives_five_scans_in_half_a_minute_at_no_cost(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct machine machine = {.cpus = 2, .target = 1, .memory = 300 * MB, .grows = true};

        machine.long_slice_ns = seed * 20 * NS_PER_MS;

        struct run run = simulate(machine, 30 * NS_PER_S, seed);
        assert_in_range(run.scans, 5, 7);
        assert_at_most(run.stated_ns, SCAN_SLICE_NS);
    }
}

static void scans_become_rarer_with_time_and_while_memory_is_flat(void **state)
{
    struct machine machine = {.cpus = 4, .target = 1, .memory = 30000 * MB, .grows = true};
    uint64_t day_ns = NS_PER_S * 24 * 3600;

    (void)state;
    assert_at_most(simulate(machine, day_ns / 4, 1).scan_cpu_ns, 0.035 * (double)day_ns / 4);
    machine.memory = MB;

    struct run growing = simulate(machine, day_ns / 24, 1);
    machine.grows = false;
    struct run flat = simulate(machine, day_ns / 24, 1);
    assert_true(growing.least_gap_ns >= NS_PER_S && flat.least_gap_ns >= NS_PER_S);
    assert_in_range(growing.scans, 60, 120);
    assert_in_range(flat.scans, 6, growing.scans / 2);
}

static void a_run_of_known_length_ends_with_a_fresh_scan(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 5 * SEEDS; seed++) {
        uint64_t random = seed, end_ns = 8 * NS_PER_S + random_next(&random) % (200 * NS_PER_S);
        struct machine machine = {.cpus = 2,
                                  .target = 1,
                                  .memory = MB + random_next(&random) % (200 * MB),
                                  .grows = seed % 2,
                                  .end_ns = end_ns};
        struct run run = simulate(machine, end_ns, seed);
        uint64_t took_ns = run.turn.ended_ns - run.turn.began_ns;

        assert_in_range(end_ns - run.turn.ended_ns, 1, took_ns + NS_PER_S * 3 / 4);
    }
}

static void a_kept_history_holds_a_scan_and_a_machine_has_one_a_second(void **state)
{
    struct scan_turn old = {0, true, 9000 * NS_PER_S, 9001 * NS_PER_S, NS_PER_MS, MB, 0, 0},
                     fresh = {0};
    struct scan_calendar calendar = {.keep_ns = 20 * NS_PER_S, .latest = old};

    (void)state;
    assert_int_equal(scan_turn_due_ns(&calendar, &old, MB), 9010 * NS_PER_S);
    assert_true(scan_turn_due_ns(&calendar, &fresh, MB) < 9001 * NS_PER_S);
    calendar.whole_machine = true;
    assert_int_equal(scan_turn_due_ns(&calendar, &fresh, MB), 9001 * NS_PER_S);
}

/* It runs on both CPUs for the first half of each period, and is then throttled. */
static void the_idle_time_of_a_throttled_cgroup_is_not_spare(void **state)
{
    struct scan_pace pace = pace_new((struct pace_limits){BUDGET, true, false, 2});
    uint64_t cost_ns = 0;

    (void)state;
    for (int step = 0; step < 10000; step++) {
        bool runs = step % 10 < 5;
        struct pace_span span = {.length_ns = TICK_NS,
                                 .own_ns = runs ? 0 : NS_PER_MS,
                                 .spare_ns = runs ? -(int64_t)TICK_NS : (int64_t)TICK_NS};

        cost_ns += pace_account(&pace, &span);
    }
    assert_int_equal(cost_ns, 5000 * NS_PER_MS);
}

static void censuses_come_first_where_a_whole_scan_takes_long(void **state)
{
    struct scan_turn turn = {0};
    char depths[11] = "";

    (void)state;
    assert_int_equal(scan_turn_depth(&turn, 500 << 20, 1), SCAN_WHOLE);
    assert_int_equal(scan_turn_depth(&turn, 50 << 20, 0.003), SCAN_CENSUS);
    for (size_t i = 0; i + 1 < sizeof(depths); i++) {
        enum scan_depth depth = scan_turn_depth(&turn, 8ULL << 30, 1);

        depths[i] = depth == SCAN_WHOLE ? 'W' : 'C';
        scan_turn_note_depth(&turn,
                             &(struct scan_summary){.depth = depth, .cpu_ns = 30 * NS_PER_S});
    }
    assert_string_equal(depths, "CCCCWCCCCW");
    /* After an hour, two minutes are no long wait. */
    turn.ended_ns = 3600 * NS_PER_S;
    assert_int_equal(scan_turn_depth(&turn, 8ULL << 30, 1), SCAN_WHOLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_budget_holds_on_any_machine_and_windows_keep_half),
        cmocka_unit_test(with_no_spare_cpu_all_of_a_scan_is_stated_and_a_huge_one_still_ends),
        cmocka_unit_test(a_spare_cpu_gives_five_scans_in_half_a_minute_at_no_cost),
        cmocka_unit_test(scans_become_rarer_with_time_and_while_memory_is_flat),
        cmocka_unit_test(censuses_come_first_where_a_whole_scan_takes_long),
        cmocka_unit_test(a_run_of_known_length_ends_with_a_fresh_scan),
        cmocka_unit_test(a_kept_history_holds_a_scan_and_a_machine_has_one_a_second),
        cmocka_unit_test(the_idle_time_of_a_throttled_cgroup_is_not_spare),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
