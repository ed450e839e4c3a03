/* The tests write the files of /proc and of the cgroups themselves. */
#include "process/spare_memory.h"
#include "tests/support/scratch.h"

#include <sys/resource.h>

static void the_machine_is_the_limit_outside_cgroups(void **state)
{
    (void)state;
    assert_int_equal(memory_spare_below("."), UINT64_MAX);
    scratch_put("proc/meminfo", "MemFree:  10 kB\nMemAvailable:     500 kB\n");
    assert_int_equal(memory_spare_below("."), 500 * 1024);
}

static void the_tightest_ancestor_counts_and_its_file_cache_is_spare(void **state)
{
    (void)state;
    scratch_put("proc/self/cgroup", "1:cpu:/other\n0::/a/b\n");
    scratch_put("proc/self/mountinfo", "1 0 0:1 / /c\\040g rw shared:9 - cgroup2 cgroup2 rw\n");
    scratch_put("c g/a/b/memory.max", "max\n");
    scratch_put("c g/a/b/memory.current", "100\n");
    assert_int_equal(memory_spare_below("."), UINT64_MAX);
    scratch_put("c g/a/memory.max", "9000\n");
    scratch_put("c g/a/memory.current", "8000\n");
    scratch_put("c g/a/memory.stat", "file 5000\nshmem 4700\ninactive_file 200\nactive_file 100\n");
    assert_int_equal(memory_spare_below("."), 9000 - 8000 + 300);
    scratch_put("c g/a/b/memory.high", "700\n");
    assert_int_equal(memory_spare_below("."), 700 - 100);
    scratch_put("c g/a/b/memory.high", "50\n");
    assert_int_equal(memory_spare_below("."), 0);
}

static void a_container_sees_its_part_of_version_1(void **state)
{
    (void)state;
    scratch_put("proc/self/cgroup", "4:hugetlb,memory:/docker/x\n0::/\n");
    scratch_put("proc/self/mountinfo",
                "1 0 0:1 /docker/x /cpu rw - cgroup cgroup rw,cpu\n"
                "2 0 0:2 /docker/x /m rw - cgroup cgroup rw,hugetlb,memory\n");
    scratch_put("cpu/memory.limit_in_bytes", "1\n");
    scratch_put("m/memory.limit_in_bytes", "9000\n");
    scratch_put("m/memory.usage_in_bytes", "4000\n");
    assert_int_equal(memory_spare_below("."), 5000);
    scratch_put("m/memory.stat", "hierarchical_memory_limit 6000\ntotal_inactive_file 500\n");
    assert_int_equal(memory_spare_below("."), 6000 - 4000 + 500);
}

static void a_resource_limit_counts_what_is_taken_already(void **state)
{
    static const struct {
        int resource;
        uint64_t used_kb;
    } cases[] = {{RLIMIT_AS, 300}, {RLIMIT_DATA, 100}};

    (void)state;
    scratch_put("proc/self/status", "VmSize:\t     300 kB\nVmData:\t     100 kB\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rlimit before, lower;

        assert_int_equal(getrlimit(cases[i].resource, &before), 0);
        lower = (struct rlimit){1ULL << 50, before.rlim_max};
        assert_int_equal(setrlimit(cases[i].resource, &lower), 0);
        assert_int_equal(memory_spare_below("."), lower.rlim_cur - cases[i].used_kb * 1024);
        assert_int_equal(setrlimit(cases[i].resource, &before), 0);
    }
}

static void this_machine_has_some_to_spare(void **state)
{
    (void)state;
    assert_in_range(memory_spare(), 1, (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_machine_is_the_limit_outside_cgroups),
        SCRATCH_TEST(the_tightest_ancestor_counts_and_its_file_cache_is_spare),
        SCRATCH_TEST(a_container_sees_its_part_of_version_1),
        SCRATCH_TEST(a_resource_limit_counts_what_is_taken_already),
        cmocka_unit_test(this_machine_has_some_to_spare),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
