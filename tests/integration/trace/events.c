/* Events, starts, stops and thresholds cut the recording exactly where they were asked to. */
#include "tests/support/snapshots.h"

#include <signal.h>
#include <stdlib.h>

#define PROCESS "shop::Loop::process"
#define FIRE "shop::Loop::fire@str(*(arg2+8))="
#define FROM_3_TO_12 "--start-event", "3", "--dump-every", "4", "--stop-event", "12"

static const char plugin[] = TEST_TARGETS "/libplugin.so";
static const char go_program[] = TEST_TARGETS "/descent";
static const char cgo_program[] = TEST_TARGETS "/cgo";

static struct trace *start(struct test *test, const char *scenario, const char *const *options)
{
    return trace_start(test, WORDS(target_path(test, "incidents"), scenario), options);
}

static struct trace *run(struct test *test, const char *scenario, const char *const *options)
{
    struct trace *trace = start(test, scenario, options);

    trace_finish(trace);
    assert_nothing_lost(trace);
    return trace;
}

/* What the target keeps from the start of one event to the end of another. */
static int64_t kept(int64_t first, int64_t last)
{
    return 1000 * (first + last) * (last - first + 1) / 2 + (last - first);
}

static void assert_from_3_to_12(const struct trace *trace)
{
    const json_t *snapshots = listed(trace, "snapshots", 4);

    assert_snapshot(snapshots, 1, "start", 3, 0);
    assert_snapshot(snapshots, 2, "event", 7, kept(3, 7));
    assert_snapshot(snapshots, 3, "event", 11, kept(3, 11));
    assert_snapshot(snapshots, 4, "stop", 12, kept(3, 12));
    assert_int_equal(trace_total(trace, "live_requested"), kept(3, 12));
    assert_int_equal(document_number(trace->summary, "events"), 10);
}

static void an_event_is_a_call(struct test *test)
{
    struct trace *trace = run(test, "calls", WORDS("--event", PROCESS, FROM_3_TO_12));

    assert_from_3_to_12(trace);
    assert_sum(live_at(trace, 2), "*;" PROCESS "(*);keep", 25000);
    assert_contains(trace->reports, "per event");
}

static void a_stop_alone_means_from_the_first_event_and_auto_turns_exact(struct test *test)
{
    test->heap = NULL;

    struct trace *trace = run(test, "calls", WORDS("--event", PROCESS, "--stop-event", "2"));
    const json_t *snapshots = listed(trace, "snapshots", 2);

    assert_snapshot(snapshots, 1, "start", 1, 0);
    assert_snapshot(snapshots, 2, "stop", 2, kept(1, 2));
    assert_string_equal(document_modes(test, trace->summary), "exact");
    assert_contains(trace->memtrace->err, "need every call");
}

static void an_exception_or_longjmp_ends_an_event_before_the_next_allocation(struct test *test)
{
    struct trace *trace =
        run(test, "escapes", WORDS("--event", PROCESS, "--start-event", "3", "--dump-every", "1"));

    listed(trace, "snapshots", 18);
    assert_sum(live_at(trace, 2), "*;keep", kept(3, 4));
    assert_sum(live_at(trace, 3), "*;keep", kept(3, 5));
    assert_sum(live_at(trace, 18), "*;keep", kept(3, 20));
}

static void incidents_are_told_apart_by_a_string_member(struct test *test)
{
    assert_from_3_to_12(
        run(test, "incidents",
            WORDS("--event", (FIRE "BeginEvent"), "--event-end", (FIRE "EndEvent"), FROM_3_TO_12)));
}

static void usdt_probes_are_enabled_only_while_traced(struct test *test)
{
    test->launched = false;

    struct trace *trace = start(test, "probes",
                                WORDS("--event", "usdt:shop:begin@str(arg2)=sale", "--event-end",
                                      "usdt:shop:end", FROM_3_TO_12));

    target_await(trace->target);
    trace_stop(trace, SIGINT);
    assert_nothing_lost(trace);
    assert_from_3_to_12(trace);
    target_resume(trace->target);
    assert_int_equal(text_number(child_finish(test, trace->target), "semaphores"), 0);
}

static void a_usdt_argument_has_its_own_type(struct test *test)
{
    struct trace *trace = start(test, "probes",
                                WORDS("--start-on", "incidents:usdt:shop:begin@arg1=-5",
                                      "--stop-on", "usdt:shop:begin@arg1=7"));

    target_resume(trace->target);
    trace_finish(trace);
    assert_snapshot(listed(trace, "snapshots", 2), 2, "stop", 0, kept(5, 6) + 1);
}

static void starts_and_stops_repeat_and_frees_are_still_seen(struct test *test)
{
    struct trace *trace =
        run(test, "shifts",
            WORDS("--start-on", "open_shop", "--stop-on", "close_shop", "--stop-on",
                  "command@arg1=-2", "--start-on", "command@str(arg7)=go"));
    const json_t *snapshots = listed(trace, "snapshots", 5);

    assert_snapshot(snapshots, 1, "start", 0, 0);
    assert_snapshot(snapshots, 2, "stop", 0, 320);
    assert_snapshot(snapshots, 3, "start", 0, 300);
    assert_snapshot(snapshots, 4, "stop", 0, 50300);
    assert_snapshot(snapshots, 5, "start", 0, 50300);
    assert_string_equal(text_in(json_array_get(snapshots, 3), "label"), "command@arg1=-2");
    assert_int_equal(trace_total(trace, "live_requested"), 7050300);
}

static void starts_and_stops_gate_the_sampler_without_a_heap(struct test *test)
{
    test->heap = "off";

    struct trace *trace = run(
        test, "spins", WORDS("--start-on", "open_shop", "--stop-on", "close_shop", "-F", "999"));
    struct folded *samples = folded_export(trace, WORDS("--view", "cpu"));

    assert_true(folded_sum(samples, "*;spin_while_open*") > 0);
    assert_sum(samples, "*;spin_while_closed*", 0);
}

static void stopped_time_is_left_out_of_rates(struct test *test)
{
    struct trace *trace =
        run(test, "spins", WORDS("--start-on", "open_shop", "--stop-on", "close_shop"));
    const json_t *snapshots = listed(trace, "snapshots", 2);
    int64_t open_ns = document_number(json_array_get(snapshots, 1), "time_ns") -
                      document_number(json_array_get(snapshots, 0), "time_ns");
    int64_t all_ns =
        document_number(trace->summary, "end_ns") - document_number(trace->summary, "start_ns");

    assert_int_equal(document_number(trace->summary, "stopped_ns"), all_ns - open_ns);
    assert_contains(trace->reports, "stopped for ");
    assert_contains(trace->reports, "Too little was recorded between starts and stops");
}

static void a_late_start_attaches_the_heap_probes_at_its_trigger(struct test *test)
{
    struct trace *trace =
        start(test, "slow_start", WORDS("--start-on", "open_shop", "--late-start", "-i", "100ms"));

    child_await(trace->memtrace, trace->json_path, "\"kind\":\"start\"", 1);
    trace_await_intervals(trace, 2);
    target_resume(trace->target);
    trace_finish(trace);
    assert_int_equal(trace_total(trace, "live_requested"), 20);
}

static void a_library_given_by_path_loses_no_call(struct test *test)
{
    test_setenv(test, "PLUGIN", plugin);

    struct trace *trace =
        start(test, "plugin", WORDS("--event", test_format(test, "%s:plugin_work", plugin)));

    trace_finish(trace);
    assert_int_equal(document_number(trace->summary, "events"), 20);
}

static void a_library_given_by_name_is_probed_once_it_is_loaded(struct test *test)
{
    test_setenv(test, "PLUGIN", plugin);
    test_setenv(test, "AWAIT_PLUGIN", "1");

    struct trace *trace =
        start(test, "plugin", WORDS("--event", "libplugin:plugin_work", "-i", "100ms"));

    target_await(trace->target);
    trace_await_intervals(trace, 2);
    target_resume(trace->target);
    trace_finish(trace);
    assert_int_equal(document_number(trace->summary, "events"), 20);
    assert_int_equal(document_number(trace->summary, "losses.late-triggers"), 1);
}

static void thresholds_take_one_snapshot_and_list_larger_requests(struct test *test)
{
    struct trace *trace =
        run(test, "sizes", WORDS("--snapshot-above", "1000000", "--report-above", "500000"));
    const json_t *request = json_array_get(listed(trace, "large_requests", 1), 0);

    assert_snapshot(listed(trace, "snapshots", 1), 1, "above", 0, 1400001);
    assert_int_equal(document_number(request, "size"), 500001);
    assert_true(has_frame(request, "keep"));
}

static void a_go_call_counts_once_though_its_stack_grows(struct test *test)
{
    test->heap = "off";

    struct trace *trace = trace_start(
        test, WORDS(go_program),
        WORDS("--event", "main.step", "--event-end", "main.finish", "--start-event", "9999"));

    trace_finish(trace);
    assert_contains(trace->memtrace->err, "recording never started: there were only 3000 events");

    trace = trace_start(test, WORDS(go_program),
                        WORDS("--start-on", "main.step@arg1=77", "--stop-on", "main.step@arg2=0"));
    trace_finish(trace);
    listed(trace, "snapshots", 2);
}

static void assert_refused(struct test *test, const char *program, const char *const *options,
                           int status, const char *reason)
{
    const char *const *command = test_join(test, WORDS(TEST_MEMTRACE, "--no-record"), options);
    struct child *memtrace =
        child_wait(test, child_start(test, test_join(test, command, WORDS("--", program))));

    assert_contains(memtrace->err, reason);
    assert_int_equal(memtrace->status, status);
    assert_string_equal(memtrace->out, "");
}

static void a_bad_trigger_keeps_the_program_from_starting(struct test *test)
{
    const char *program = target_path(test, "incidents");

    assert_refused(test, program, WORDS("--event", "open_shp"), 1, "nearest names are open_shop");
    assert_refused(test, program, WORDS("--event", "operator new"), 1,
                   "operator new(unsigned long)");
    assert_refused(test, program, WORDS("--event", "spin"), 1, "inlined everywhere");
    assert_refused(test, cgo_program, WORDS("--scope", "main.addEntry"), 1, "a Go function");
    assert_refused(test, cgo_program, WORDS("--event", "main.addEntry"), 1, "add --event-end");
    assert_refused(test, program, WORDS("--event", "keep@arg0=1"), 2, "arg1 to arg12");
    assert_refused(test, program, WORDS("--event", "keep", "--dump-every", "0"), 2, "at least 1");
    assert_refused(test, program,
                   WORDS("--event", "keep", "--start-event", "2", "--stop-event", "1"), 2,
                   "comes before");
}

/* Each event lasts from one call of sys.audit to the next. Python 3.13 has no probes for functions.
 */
static void pythons_probes_count_its_calls_of_a_function(struct test *test)
{
    static const char script[] = "import sys\n"
                                 "kept = []\n"
                                 "def handle(): kept.append(bytes(100000)); sys.audit('handle')\n"
                                 "for _ in range(7): handle()\n";
    struct trace *trace = trace_launch(test, WORDS("/usr/bin/python3", "-S", "-c", script),
                                       WORDS("--event", "usdt:python:audit@str(arg1)=handle",
                                             "--start-event", "2", "--stop-event", "6"));

    trace_finish(trace);
    assert_int_equal(document_number(trace->summary, "events"), 5);
    assert_in_range(
        document_number(json_array_get(listed(trace, "snapshots", 2), 1), "live_requested"), 500000,
        501000);
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST_IN(EITHER_WAY | ALL_FALLBACKS, an_event_is_a_call),
        TEST(a_stop_alone_means_from_the_first_event_and_auto_turns_exact),
        TEST(an_exception_or_longjmp_ends_an_event_before_the_next_allocation),
        TEST(incidents_are_told_apart_by_a_string_member),
        TEST_IN(GLIBC_ATTACHED | ALL_FALLBACKS, usdt_probes_are_enabled_only_while_traced),
        TEST_IN(GLIBC_LAUNCHED, a_usdt_argument_has_its_own_type),
        TEST(starts_and_stops_repeat_and_frees_are_still_seen),
        TEST(starts_and_stops_gate_the_sampler_without_a_heap),
        TEST(stopped_time_is_left_out_of_rates),
        TEST(a_late_start_attaches_the_heap_probes_at_its_trigger),
        TEST(a_library_given_by_path_loses_no_call),
        TEST(a_library_given_by_name_is_probed_once_it_is_loaded),
        TEST(thresholds_take_one_snapshot_and_list_larger_requests),
        TEST(a_go_call_counts_once_though_its_stack_grows),
        TEST(a_bad_trigger_keeps_the_program_from_starting),
        TEST_IN(GLIBC_LAUNCHED, pythons_probes_count_its_calls_of_a_function),
    };

    return tests_run(rows, COUNT_OF(rows));
}
