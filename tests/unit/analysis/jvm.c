/* The diagnosis of a JVM, whose own growth has no suspect. */
#include "tests/support/simulated_scans.h"

#define SEEDS 5
#define SECONDS 30
#define JVM "/jdk/lib/server/libjvm.so"

static const struct source heap = {
    .part = PART_JAVA_HEAP, .rate = 2 * MIB, .witnesses = 20, .kind = WITNESS_TOUCH};

static void assert_diagnosis(struct simulated_process process, enum cause cause, size_t suspects,
                             const char *words)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct simulation run = simulate(&process, SECONDS, seed);

        if (!strstr(run.leaks.diagnosis.summary, words))
            fail_msg("'%s' lacks '%s'", run.leaks.diagnosis.summary, words);
        assert_int_equal(run.leaks.diagnosis.cause, cause);
        assert_int_equal(run.leaks.entries.count, suspects);
        simulation_free(&run);
    }
}

static void whoever_touches_the_heap_or_its_tables_is_not_accused(void **state)
{
    const struct source blocks = {.holder = "list", .size = 256, .at_start = MIB};
    const struct source tables = {
        .part = PART_MAPPINGS, .rate = 64 * KIB, .witnesses = 5, .kind = WITNESS_TOUCH};

    (void)state;
    assert_diagnosis((struct simulated_process){.sources = {heap, tables, blocks}}, CAUSE_MAPPINGS,
                     0, "grows by 2.1 MiB/s, mostly in the Java heap");
}

static void a_native_leak_is_named_beside_the_heap(void **state)
{
    const struct source leak = {.holder = "list", .size = 256, .rate = 50 * KIB, .witnesses = 2};

    (void)state;
    assert_diagnosis((struct simulated_process){.sources = {leak, heap}}, CAUSE_MAPPINGS, 1,
                     "Besides, blocks from [p+0x10] grow by 50 KiB/s");
}

static void the_jvms_threads_are_accused_only_beyond_a_warm_up(void **state)
{
    struct source pool = {.holder = "pool", .size = 256, .rate = 200 * KIB, .witnesses = 2};

    (void)state;
    assert_diagnosis((struct simulated_process){.sources = {pool}, .module = JVM}, CAUSE_NONE, 0,
                     "The JVM's own blocks grow by 200 KiB/s");
    pool.rate = 2 * MIB;
    assert_diagnosis((struct simulated_process){.sources = {pool}, .module = JVM}, CAUSE_RETAINED,
                     1, "are still held through `pool`");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whoever_touches_the_heap_or_its_tables_is_not_accused),
        cmocka_unit_test(a_native_leak_is_named_beside_the_heap),
        cmocka_unit_test(the_jvms_threads_are_accused_only_beyond_a_warm_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
