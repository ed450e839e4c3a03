/* Recordings that the released memtrace made must keep their figures. tests/samples/version-1 has
 * them, with the program that they trace. An exact figure is worked out from that program. Times,
 * addresses, samples and estimates cannot be, and are those that the released memtrace reports. */
#define SAMPLE_FOLDER "tests/samples/version-1"
#include "tests/support/sample_figures.h"

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* What a sample stands for, in whole nanoseconds. */
static const double AT_99_HZ = 10101010, AT_11_HZ = 90909090;

/* ---- Exact, with scopes: the start and 80 requests ---- */

static void exact_totals_are_the_programs(void **state)
{
    (void)state;
    report("exact.db", "");
    EXPECT("", READS("finished", "true"), READS("estimate", "false"), IS("losses", 0),
           IS("heap_modes", 1), READS("heap_modes.0", "exact"), IS("events", 80),
           IS("recording_start_unix_ms", 1798605453282), IS("start_ns", 0),
           IS("end_ns", 4026478442), IS("overhead", 0.00214541), IS("processes", 1));
    EXPECT("processes.0", IS("pid", 27921), READS("name", "example"),
           READS("command_line", "./example"), READS("allocator", "glibc"),
           READS("from_start", "true"), READS("actual_is_exact", "true"));
    EXPECT("totals", IS("allocations", 10 + 3 + 80 * 3 + 40),
           IS("allocated_requested", 10 * CONFIG + 3 * INDEX + 80 * REQUEST + 40 * LEAKED),
           IS("allocated_actual",
              10 * CONFIG_ACTUAL + 3 * INDEX_ACTUAL + 80 * REQUEST_ACTUAL + 40 * LEAKED_ACTUAL),
           IS("frees", 3 + 80 * 3 - 1), IS("freed_requested", 3 * INDEX + 80 * REQUEST - QUEUED),
           IS("freed_actual", 3 * INDEX_ACTUAL + 80 * REQUEST_ACTUAL - QUEUED_ACTUAL),
           IS("live_blocks", 10 + 40 + 1), IS("live_requested", 10 * CONFIG + 40 * LEAKED + QUEUED),
           IS("live_actual", LIVE_AFTER_PUTS(40)),
           IS("peak_actual", 10 * CONFIG_ACTUAL + 3 * INDEX_ACTUAL), IS("largest_request", INDEX),
           IS("temporary_allocations", 1 + 80), IS("older_frees", 0), IS("failed_allocations", 0),
           IS("truncated_allocations", 0));
    EXPECT("sizes", IS("", 5), IS("1.up_to", 512), IS("1.requested.blocks", 80 + 40),
           IS("1.requested.bytes", 80 * QUEUED + 40 * LEAKED), IS("1.actual.blocks", 80 + 40),
           IS("1.actual.bytes", 80 * QUEUED_ACTUAL + 40 * LEAKED_ACTUAL));
    EXPECT("memory", IS("rss", 1310720), IS("anonymous", 233472), IS("swapped", 0),
           IS("data", 303104));

    /* The first second ended after 20 requests. */
    char row[128];
    snprintf(row, sizeof(row), "\n1000, %d, %d, %d, %d, %d, %d\n",
             10 * CONFIG + 3 * INDEX + 20 * REQUEST + 10 * LEAKED,
             10 * CONFIG_ACTUAL + 3 * INDEX_ACTUAL, LIVE_AFTER_PUTS(10), INDEX,
             10 + 3 + 20 * 3 + 10, 3 + 20 * 3 - 1);
    export("exact.db", "--format csv");
    assert_says(row);
}

static void each_exact_view_has_its_stacks(void **state)
{
    (void)state;
    EXPECT_STACKS("exact.db", "--view live", IS("load_config", 10 * CONFIG_ACTUAL),
                  IS("serve;enqueue", QUEUED_ACTUAL), IS("serve;remember", 40 * LEAKED_ACTUAL));
    EXPECT_STACKS("exact.db", "--view alloc --weight requested", IS("build_index", 3 * INDEX),
                  IS("load_config", 10 * CONFIG), IS("serve;enqueue", 80 * QUEUED),
                  IS("serve;open_buffer", 80 * BUFFER), IS("serve;parse", 80 * PARSED),
                  IS("serve;remember", 40 * LEAKED));
    EXPECT_STACKS("exact.db", "--view peak", IS("build_index", 3 * INDEX_ACTUAL),
                  IS("load_config", 10 * CONFIG_ACTUAL));
    EXPECT_STACKS("exact.db", "--view temporary --weight count", IS("build_index", 1),
                  IS("serve;parse", 80));
    EXPECT_STACKS("exact.db", "--view freed --weight count", IS("build_index", 3),
                  IS("serve;close_buffer", 80), IS("serve;enqueue", 79), IS("serve;parse", 80));
    EXPECT_STACKS("exact.db", "--view churn", IS("build_index", 3), IS("serve", 80),
                  IS("serve;enqueue", 79), IS("serve;parse", 80));
    EXPECT_STACKS("exact.db", "--view churn-alloc", IS("build_index", 3), IS("serve;enqueue", 79),
                  IS("serve;open_buffer", 80), IS("serve;parse", 80));
    EXPECT_STACKS("exact.db", "--view mmap --focus map_table",
                  IS("map_table;mmap;__mmap64", 1 << 16));
}

/* A second holds 20 requests. */
static void blocks_keep_their_births(void **state)
{
    (void)state;
    EXPECT_STACKS("exact.db", "--older 2s --weight count", IS("load_config", 10),
                  IS("serve;remember", 20));
    EXPECT_STACKS("exact.db", "--from 1s --to 3s --weight count", IS("serve;enqueue", 1),
                  IS("serve;remember", 20));
}

static void frames_keep_their_names_and_addresses(void **state)
{
    (void)state;
    report("exact.db", "--view mmap --focus map_table --split-threads");
    EXPECT("stacks.0", IS("thread", 27921), READS("thread_name", "example"),
           READS("ending", "whole"), IS("frames", 8));
    EXPECT("stacks.0.frames.0", READS("function", "__mmap64"), READS("inlined", "true"),
           READS("module", "/usr/lib/x86_64-linux-gnu/libc.so.6"), READS("address", "0x1019b3"));
    EXPECT("stacks.0.frames.2", READS("function", "map_table"), READS("inlined", "false"),
           READS("file", "/opt/recording/example.c"), IS("line", 33),
           READS("module", "/opt/recording/example"), READS("address", "0x12c5"));

    report("exact.db", "--split-threads");
    EXPECT("stacks.0", IS("thread", 27921));
    run("export --format pprof -o -", "exact.db", "| gunzip | tr -d '\\0'");
    assert_says("555be9a02f2263be3d56199f27a319f812b93f28"); /* the program's build id */

    export("exact.db", "--format jeprof");
    assert_says("\n@ 0x1213 0x13ec 0x1527 0x7f1850b1124a 0x7f1850b11305 0x1131\n");
    assert_says("\n7f1850b10000-7f1850c66000 r-xp 00026000 00:00 0 /usr/lib/x86_64-linux-gnu/libc");
}

static void scopes_keep_their_calls(void **state)
{
    (void)state;
    report("exact.db", "");
    EXPECT("scopes", IS("", 2));
    EXPECT("scopes.0", READS("name", "serve"), READS("value", "put"), IS("calls", 40),
           IS("requested", 40 * (REQUEST + LEAKED)), IS("added", 40 * LEAKED_ACTUAL),
           IS("peak", BUFFER_ACTUAL + LEAKED_ACTUAL), IS("largest", BUFFER),
           IS("allocations", 40 * 4), IS("frees", 40 * 3));
    /* The first request has no queued block to free. */
    EXPECT("scopes.1", READS("value", "get"), IS("calls", 40), IS("requested", 40 * REQUEST),
           IS("added", QUEUED_ACTUAL), IS("peak", BUFFER_ACTUAL + PARSED_ACTUAL),
           IS("allocations", 40 * 3), IS("frees", 40 * 3 - 1));
    EXPECT("scopes.1.worst_calls.added.0", IS("number", 1), IS("thread", 27921),
           IS("start_ns", 2789454), IS("end_ns", 2871488), READS("returned", "true"),
           IS("requested", REQUEST), IS("added", QUEUED_ACTUAL),
           IS("peak", BUFFER_ACTUAL + PARSED_ACTUAL), IS("largest", BUFFER), IS("allocations", 3),
           IS("frees", 2));

    EXPECT_STACKS("exact.db", "--scope serve=put --view peak",
                  IS("serve;open_buffer", BUFFER_ACTUAL), IS("serve;remember", LEAKED_ACTUAL));
    EXPECT_STACKS("exact.db", "--scope serve=get --view churn", IS("serve", 40),
                  IS("serve;parse", 40));
    report("exact.db", "--scope serve=put --view live");
    EXPECT("view_total", IS("actual", 40 * (LEAKED_ACTUAL + QUEUED_ACTUAL)),
           IS("freed_later.blocks", 39), IS("freed_later.actual", 39 * QUEUED_ACTUAL));
}

static void marks_and_snapshots_are_all_there(void **state)
{
    (void)state;
    report("exact.db", "");
    EXPECT("", IS("snapshots", 1 + 4), IS("marks", 1), IS("large_requests", 3));
    EXPECT("snapshots.0", IS("number", 1), READS("kind", "above"), IS("size", 100 << 10),
           IS("live_actual", 10 * CONFIG_ACTUAL + 2 * INDEX_ACTUAL),
           READS("frames.0.function", "build_index"));
    EXPECT("snapshots.1", IS("number", 2), READS("kind", "event"), READS("label", "serve"),
           IS("event", 20), IS("time_ns", 958507388), READS("merged", "false"),
           IS("live_actual", LIVE_AFTER_PUTS(10)));
    EXPECT("snapshots.4", IS("number", 5), IS("event", 80), IS("live_actual", LIVE_AFTER_PUTS(40)));
    EXPECT("marks.0", READS("kind", "child"), IS("pid", 27921), IS("time_ns", 2538544));
    EXPECT("large_requests.2", IS("size", INDEX), READS("frames.0.function", "build_index"));
    EXPECT_STACKS("exact.db", "--snapshot 3 --weight count", IS("load_config", 10),
                  IS("serve;enqueue", 1), IS("serve;remember", 20));
}

static void the_exact_leak_is_the_only_suspect(void **state)
{
    (void)state;
    report("exact.db", "--view leaks");
    EXPECT("stacks", IS("", 1), READS("0.frames.0.function", "remember"), IS("0.blocks", 40),
           READS("0.evidence", "counted"), IS("0.growth_per_second", 4987.83),
           IS("0.ages.oldest_seconds", 3.94052), READS("0.ages.lower_bounds", "false"));
}

/* ---- Trimmed by --keep: the same program, less its start and its first 15 requests ---- */

static void what_was_live_outlasts_the_dropped_time(void **state)
{
    (void)state;
    EXPECT_STACKS("trimmed.db", "--view live", IS("load_config", 10 * CONFIG_ACTUAL),
                  IS("serve;enqueue", QUEUED_ACTUAL), IS("serve;remember", 40 * LEAKED_ACTUAL));
    EXPECT_STACKS("trimmed.db", "--view mmap --focus map_table",
                  IS("map_table;mmap;__mmap64", 1 << 16));
    report("trimmed.db", "--view leaks");
    EXPECT("stacks", IS("", 1), READS("0.frames.0.function", "remember"), IS("0.blocks", 40),
           IS("0.growth_per_second", 5099.83), READS("0.ages.lower_bounds", "true"));
}

static void the_other_figures_cover_the_time_that_was_kept(void **state)
{
    (void)state;
    report("trimmed.db", "");
    EXPECT("", READS("finished", "true"), READS("estimate", "false"), IS("losses", 0),
           IS("start_ns", 750267255), IS("end_ns", 4023269872), IS("events", 65));
    EXPECT("totals", IS("allocations", 65 * 3 + 33),
           IS("allocated_requested", 65 * REQUEST + 33 * LEAKED), IS("frees", 65 * 3),
           IS("freed_actual", 65 * REQUEST_ACTUAL), IS("live_actual", LIVE_AFTER_PUTS(40)),
           IS("growth_actual", 33 * LEAKED_ACTUAL),
           IS("peak_actual", LIVE_AFTER_PUTS(40) + BUFFER_ACTUAL), IS("largest_request", BUFFER));
    EXPECT("scopes", IS("0.calls", 33), IS("0.added", 33 * LEAKED_ACTUAL), IS("1.calls", 32),
           IS("1.added", 0));
    EXPECT("snapshots", IS("", 7), IS("0.number", 2), IS("0.event", 20),
           IS("0.live_actual", LIVE_AFTER_PUTS(10)), IS("6.number", 8));
    EXPECT_STACKS("trimmed.db", "--view alloc --weight count", IS("serve;enqueue", 65),
                  IS("serve;open_buffer", 65), IS("serve;parse", 65), IS("serve;remember", 33));
    EXPECT_STACKS("trimmed.db", "--view peak --weight count", IS("load_config", 10),
                  IS("serve;enqueue", 1), IS("serve;open_buffer", 1), IS("serve;remember", 40));

    assert_int_equal(WEXITSTATUS(run("report", "trimmed.db", "--snapshot 1")), 1);
    assert_says("--keep has dropped snapshot 1");
}

/* ---- Windowed: a busy thread, attached to ---- */

static void windows_keep_their_estimates_and_ranges(void **state)
{
    (void)state;
    report("windowed.db", "--view alloc");
    EXPECT("", READS("finished", "true"), READS("estimate", "true"), IS("losses", 0),
           IS("heap_modes", 1), READS("heap_modes.0", "windowed"), IS("windows", 23),
           IS("overhead", 0.0150521), READS("processes.0.from_start", "false"),
           IS("memory.anonymous", 96116736));
    EXPECT("totals", IS("samples", 16202), READS("shares_only", "true"), IS("allocations", 7319768),
           IS("ranges.allocations.low", 1430477), IS("ranges.allocations.high", 1135512571),
           IS("allocated_requested", 5815058236), IS("allocated_actual", 5872973631),
           IS("temporary_allocations", 2389455), IS("live_blocks", 149264),
           IS("live_actual", 75228820), READS("frees", "null"), READS("peak_actual", "null"));
    EXPECT("stacks", IS("", 4), IS("1.actual", 743750578), IS("2.actual", 248503384),
           IS("3.actual", 77960278));
    EXPECT("stacks.0", READS("frames.0.function", "open_buffer"), IS("blocks", 2391814),
           IS("actual", 4802759391), IS("samples", 5294), IS("ranges.actual.low", 932950072),
           IS("ranges.actual.high", 749451432361));

    report("windowed.db", "--from 3s --to 9s");
    EXPECT("", IS("windows", 12), IS("view_total.actual", 27880092), IS("view_total.samples", 148));
}

static void the_windowed_leak_is_the_only_suspect(void **state)
{
    (void)state;
    report("windowed.db", "--view leaks");
    EXPECT("", IS("stacks", 1), IS("smallest_leak.one_in_allocations", 810),
           IS("smallest_leak.large_block_bytes", 128 << 10));
    /* The range ends at the process's anonymous memory. */
    EXPECT("stacks.0", READS("frames.0.function", "remember"), READS("evidence", "unchanged"),
           IS("samples", 326), IS("actual", 75228820), IS("ranges.actual.low", 13047679),
           IS("ranges.actual.high", 96116736), IS("growth_per_second", 7166100),
           READS("growth_from_memory", "true"), IS("ages.median_seconds", 6.41381));
}

static void cpu_samples_keep_their_thread(void **state)
{
    (void)state;
    report("windowed.db", "--view cpu --thread worker --focus 'memtrace probes'");
    EXPECT("cpu", IS("samples", 76), IS("ns", 76 * AT_99_HZ), READS("sampler", "clock"),
           IS("frequency", 99));
    EXPECT("view_total", IS("samples", 13), IS("ns", 13 * AT_99_HZ), IS("stacks", 6));
}

/* ---- A whole machine: a spinning process, and the busy one in a container ---- */

static void a_machine_ranks_its_processes(void **state)
{
    (void)state;
    report("machine.db", "");
    EXPECT("", READS("finished", "true"), IS("losses", 0), IS("processes", 6), IS("windows", 110),
           IS("memory.rss", 114135040));
    EXPECT("cpu", IS("samples", 362), IS("whole_stack_samples", 361), IS("ns", 362 * AT_11_HZ));
    EXPECT("processes_by_cpu", IS("", 6), READS("0.name", "spinner"),
           IS("0.cpu_ns", 208 * AT_11_HZ), READS("0.container", "null"), READS("1.name", "example"),
           IS("1.cpu_ns", 72 * AT_11_HZ), READS("3.name", "khugepaged"),
           IS("3.cpu_ns", 8 * AT_11_HZ));
    EXPECT("processes_by_growth.0", IS("pid", 169), READS("cgroup", "/docker-" CONTAINER ".scope"),
           READS("container", CONTAINER), IS("memory_growth", 46436352), IS("rss", 58900480));
}

static void a_machines_samples_keep_their_stacks(void **state)
{
    (void)state;
    export("machine.db", "--format folded --view cpu --weight count");
    assert_says("\nspinner (168);[cgroup /];" MAIN "spin 186\n");
    assert_says("\nmemtrace (170);[cgroup /];[truncated];");

    report("machine.db", "--view cpu --pid 42");
    EXPECT("stacks.0.frames.0", READS("function", "clear_page_erms_[k]"), READS("kernel", "true"),
           READS("module", "[kernel]"), READS("address", "0xffffffff876e592b"));

    /* One fault in 61 is sampled. */
    report("machine.db", "--view faults --focus remember");
    EXPECT("view_total", IS("samples", 188), IS("faults", 188 * 61), IS("bytes", 188 * 61 * 4096));
}

static void the_leak_in_a_container_is_the_only_suspect(void **state)
{
    (void)state;
    report("machine.db", "--view leaks");
    EXPECT("stacks", IS("", 1));
    EXPECT("stacks.0", IS("pid", 169), READS("container", CONTAINER),
           READS("frames.0.function", "remember"), IS("samples", 134), IS("actual", 36429484),
           IS("ranges.actual.low", 3062957), IS("ranges.actual.high", 57737216),
           IS("growth_per_second", 2548280));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_totals_are_the_programs),
        cmocka_unit_test(each_exact_view_has_its_stacks),
        cmocka_unit_test(blocks_keep_their_births),
        cmocka_unit_test(frames_keep_their_names_and_addresses),
        cmocka_unit_test(scopes_keep_their_calls),
        cmocka_unit_test(marks_and_snapshots_are_all_there),
        cmocka_unit_test(the_exact_leak_is_the_only_suspect),
        cmocka_unit_test(what_was_live_outlasts_the_dropped_time),
        cmocka_unit_test(the_other_figures_cover_the_time_that_was_kept),
        cmocka_unit_test(windows_keep_their_estimates_and_ranges),
        cmocka_unit_test(the_windowed_leak_is_the_only_suspect),
        cmocka_unit_test(cpu_samples_keep_their_thread),
        cmocka_unit_test(a_machine_ranks_its_processes),
        cmocka_unit_test(a_machines_samples_keep_their_stacks),
        cmocka_unit_test(the_leak_in_a_container_is_the_only_suspect),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
