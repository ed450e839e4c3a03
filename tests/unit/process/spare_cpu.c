/* The tests write the files of /proc and of the cgroups themselves. */
#include "process/spare_cpu.h"
#include "tests/support/scratch.h"

#define TICK_NS (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK))
#define BEFORE "cpu  9 9 9 9 9\ncpu0 1 1 1 10 5 0\ncpu2 1 1 1 20 5 0\nintr 5\n"
#define AFTER "cpu  9 9 9 999 9\ncpu0 7 1 1 60 7 0\ncpu1 0 0 0 900 0\ncpu2 1 1 1 120 5 0\nintr 5\n"

static int64_t take(struct spare_cpu *meter, unsigned mask, uint64_t now)
{
    cpu_set_t cpus = {0};

    for (int cpu = 0; cpu < 3; cpu++)
        if (mask >> cpu & 1)
            CPU_SET(cpu, &cpus);
    return spare_cpu_take(meter, &cpus, now);
}

static void only_the_idle_time_of_the_cpus_that_we_may_use_is_spare(void **state)
{
    (void)state;
    scratch_put("proc/stat", BEFORE);

    struct spare_cpu *meter = spare_cpu_new(".", 0);
    /* The second CPU has just come online, so its idle time is of an unknown age. */
    scratch_put("proc/stat", AFTER);
    assert_int_equal(take(meter, 3, NS_PER_S), 52 * TICK_NS);
    assert_int_equal(take(meter, 7, 2 * NS_PER_S), 0);
    scratch_put("proc/stat", BEFORE);
    assert_int_equal(take(meter, 7, 3 * NS_PER_S), 0);
    spare_cpu_free(meter);
}

static void the_quota_of_an_ancestor_limits_it(void **state)
{
    (void)state;
    scratch_put("proc/stat", BEFORE);
    scratch_put("proc/self/cgroup", "0::/a/b\n");
    scratch_put("proc/self/mountinfo", "1 0 0:1 / /c rw - cgroup2 cgroup2 rw\n");
    scratch_put("c/a/b/cpu.max", "max 100000\n");
    scratch_put("c/a/cpu.max", "25000 50000\n");
    scratch_put("c/a/cpu.stat", "usage_usec 1000\n");

    struct spare_cpu *meter = spare_cpu_new(".", 0);
    scratch_put("proc/stat", AFTER);
    scratch_put("c/a/cpu.stat", "usage_usec 401000\n");
    assert_int_equal(take(meter, 7, NS_PER_S), 100 * NS_PER_MS);
    scratch_put("c/a/cpu.stat", "usage_usec 501000\n");
    assert_int_equal(take(meter, 7, 1100 * NS_PER_MS), -(int64_t)(50 * NS_PER_MS));
    spare_cpu_free(meter);
}

static void a_quota_of_version_1_leaves_nothing_unless_its_use_is_known(void **state)
{
    (void)state;
    scratch_put("proc/self/cgroup", "2:cpu,cpuacct:/a\n");
    scratch_put("proc/self/mountinfo", "1 0 0:1 / /c rw - cgroup cgroup rw,cpu,cpuacct\n");
    scratch_put("c/cpu.cfs_quota_us", "-1\n");
    scratch_put("c/cpu.cfs_period_us", "100000\n");
    scratch_put("c/a/cpu.cfs_quota_us", "100000\n");
    scratch_put("c/a/cpu.cfs_period_us", "100000\n");
    for (int is_known = 0; is_known < 2; is_known++) {
        scratch_put("proc/stat", BEFORE);
        scratch_put("c/a/cpuacct.usage", is_known ? "0\n" : "");

        struct spare_cpu *meter = spare_cpu_new(".", 0);
        scratch_put("proc/stat", AFTER);
        scratch_put("c/a/cpuacct.usage", is_known ? "700000000\n" : "");
        assert_int_equal(take(meter, 7, NS_PER_S), is_known ? 300 * NS_PER_MS : 0);
        spare_cpu_free(meter);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(only_the_idle_time_of_the_cpus_that_we_may_use_is_spare),
        SCRATCH_TEST(the_quota_of_an_ancestor_limits_it),
        SCRATCH_TEST(a_quota_of_version_1_leaves_nothing_unless_its_use_is_known),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
