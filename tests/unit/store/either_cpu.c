/* A recording gives the same figures on x86-64 and on arm64, whichever of them made it. An exact
 * figure is worked out from the program. The others are those that an x86-64 build reports. */
#define SAMPLE_FOLDER "tests/samples/cpus"
#include "tests/support/sample_figures.h"

static void assert_exact_figures(const char *recording, int faults, int page_kib)
{
    char words[64];

    report(recording, "");
    EXPECT("", READS("estimate", "false"), IS("losses", 0), IS("faults.faults", faults),
           IS("faults.bytes", faults * page_kib * 1024));
    EXPECT("totals", IS("allocations", 10 + 3 + 80 * 3 + 40),
           IS("allocated_actual",
              10 * CONFIG_ACTUAL + 3 * INDEX_ACTUAL + 80 * REQUEST_ACTUAL + 40 * LEAKED_ACTUAL),
           IS("frees", 3 + 80 * 3 - 1), IS("live_actual", LIVE_AFTER_PUTS(40)),
           IS("peak_actual", 10 * CONFIG_ACTUAL + 3 * INDEX_ACTUAL));
    EXPECT("scopes.0", READS("value", "put"), IS("calls", 40), IS("added", 40 * LEAKED_ACTUAL));
    EXPECT_STACKS(recording, "--view live", IS("load_config", 10 * CONFIG_ACTUAL),
                  IS("serve;enqueue", QUEUED_ACTUAL), IS("serve;remember", 40 * LEAKED_ACTUAL));

    assert_int_equal(run("report", recording, ""), 0);
    snprintf(words, sizeof(words), "in %d faults, at %d KiB each\n", faults, page_kib);
    assert_says(words);
}

static void exact_figures_from_x86_64_are_the_programs(void **state)
{
    (void)state;
    assert_exact_figures("x86_64-exact.db", 66, 4);
}

static void exact_figures_from_arm64_are_the_programs(void **state)
{
    (void)state;
    assert_exact_figures("arm64-exact.db", 28, 16);
}

/* Leaves the report of the leaks to be looked at. */
static void assert_verdict(const char *recording, const char *rate, const char *lost)
{
    char sentence[256];

    report(recording, "--view leaks");
    snprintf(sentence, sizeof(sentence),
             "Memory grows by %s, and it is a certain leak: blocks from remember (example.c:54) "
             "are never freed, and nothing points to them. About %s are lost so far. Next, look "
             "at the whole stacks.",
             rate, lost);
    EXPECT("diagnosis", READS("cause", "lost"), READS("summary", sentence));
    EXPECT("stacks", IS("", 1), READS("0.frames.0.function", "remember"));
}

static void estimates_from_x86_64_are_the_same(void **state)
{
    (void)state;
    assert_verdict("x86_64-windowed.db", "2.4 MiB/s", "43 MiB");
    EXPECT("", IS("overhead", 0.445295), IS("diagnosis.growth_per_second", 2531910),
           IS("cpu.ranges.ns.low", 1297894597), IS("cpu.ranges.ns.high", 3201255501));
    EXPECT("totals", IS("allocations", 4196727), IS("ranges.allocated_actual.low", 2728220191),
           IS("ranges.allocated_actual.high", 4152714536));
    EXPECT("scan", IS("lost_blocks", 82252), IS("lost_bytes", 82252 * LEAKED_ACTUAL),
           IS("rss", 43384832));
    EXPECT("stacks.0", IS("actual", 43841036), IS("ranges.actual.low", 40464618),
           IS("ranges.actual.high", 47489447), IS("growth_per_second", 2492350),
           IS("ages.median_seconds", 10.0004));
}

static void estimates_from_arm64_are_the_same(void **state)
{
    (void)state;
    assert_verdict("arm64-windowed.db", "310 KiB/s", "28 MiB");
    EXPECT("", IS("overhead", 0.43123), IS("diagnosis.growth_per_second", 313073),
           IS("cpu.ranges.ns.low", 27033570752), IS("cpu.ranges.ns.high", 33705722878));
    EXPECT("totals", IS("allocations", 547006), IS("ranges.allocated_actual.low", 299051002),
           IS("ranges.allocated_actual.high", 631591622));
    EXPECT("scan", IS("lost_blocks", 33452), IS("lost_bytes", 33452 * LEAKED_ACTUAL),
           IS("rss", 18251776));
    EXPECT("stacks.0", IS("actual", 27753386), IS("ranges.actual.low", 26407435),
           IS("ranges.actual.high", 29141056), IS("growth_per_second", 308046),
           IS("ages.median_seconds", 45.0475));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_figures_from_x86_64_are_the_programs),
        cmocka_unit_test(exact_figures_from_arm64_are_the_programs),
        cmocka_unit_test(estimates_from_x86_64_are_the_same),
        cmocka_unit_test(estimates_from_arm64_are_the_same),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
