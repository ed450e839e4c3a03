/* CPU time, wall-clock time, faults and mappings, against what the target itself measured. */
#include "tests/support/harness.h"

#include <linux/perf_event.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE ((long)getpagesize())
#define MS 1000000L
#define FAST "-F", "999"

static struct trace *sample(struct test *test, const char *scenario, const char *const *options)
{
    struct trace *trace = trace_start(test, WORDS(target_path(test, "samples"), scenario), options);

    trace_finish(trace);
    assert_nothing_lost(trace);
    return trace;
}

static struct folded *view(const struct trace *trace, const char *name)
{
    return folded_view(trace, name, "actual");
}

static double said(const struct trace *trace, const char *label)
{
    return (double)text_number(trace->output, label);
}

/* Of the first pattern in the second, in percent. */
static double share(const struct folded *folded, const char *part, const char *whole)
{
    assert_true(folded_sum(folded, whole) > 0);
    return 100 * (double)folded_sum(folded, part) / (double)folded_sum(folded, whole);
}

static void assert_near(const char *what, double value, double expected, double margin)
{
    if (!(fabs(value - expected) <= margin))
        test_fail("%s is %.1f, not within %.1f of %.1f", what, value, margin, expected);
}

static void assert_sum_near(const struct folded *folded, const char *pattern, double expected,
                            double percent)
{
    assert_near(pattern, (double)folded_sum(folded, pattern), expected, expected * percent / 100);
}

/* ---- CPU ---- */

static void a_split_of_75_to_25_and_the_total_are_right(struct test *test)
{
    struct trace *trace = sample(test, "split", WORDS(FAST));
    struct folded *cpu = view(trace, "cpu");
    double heavy = said(trace, "heavy "), light = said(trace, "light ");

    assert_near("heavy", share(cpu, "_start;*;main;play;split;heavy*", "*"),
                100 * heavy / (heavy + light), 3);
    assert_near("light", share(cpu, "_start;*;main;play;split;light*", "*"),
                100 * light / (heavy + light), 3);
    assert_sum_near(cpu, "*", said(trace, "rusage "), 5);
    assert_contains(trace->reports, "heavy");
}

static void threads_born_later_are_sampled_and_can_be_selected(struct test *test)
{
    struct trace *trace = sample(test, "workers", WORDS(FAST));
    const char *tid = test_format(test, "%.0f", said(trace, "first-tid "));
    struct folded *all = view(trace, "cpu");
    struct folded *first = folded_export(trace, WORDS("--view", "cpu", "--thread", tid));
    struct folded *second = folded_export(trace, WORDS("--view", "cpu", "--thread", "second"));

    assert_sum_near(all, "*;start_thread;first_worker*", said(trace, "first-time "), 15);
    assert_sum_near(all, "*;start_thread;second_worker*", said(trace, "second-time "), 15);
    assert_sum(first, "*;first_worker*", folded_sum(all, "*;first_worker*"));
    assert_sum(first, "*;second_worker*", 0);
    assert_sum(second, "*;second_worker*", folded_sum(all, "*;second_worker*"));
    assert_sum(second, "*;first_worker*", 0);
}

static bool has_cycle_counter(void)
{
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE,
                                    .size = sizeof(event),
                                    .config = PERF_COUNT_HW_CPU_CYCLES,
                                    .sample_period = 1000000,
                                    .disabled = 1};
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);

    return fd >= 0 && !close(fd);
}

static void cycles_fall_back_to_the_clock_only_without_a_counter(struct test *test)
{
    struct trace *cycles = sample(test, "briefly", NULL);
    struct trace *clock = sample(test, "briefly", WORDS("--cpu", "clock"));

    assert_int_equal(strstr(cycles->memtrace->err, "cycle counter") != NULL, !has_cycle_counter());
    assert_null(strstr(clock->memtrace->err, "cycle counter"));
    assert_true(folded_sum(view(cycles, "cpu"), "*;briefly*") > 0);
    assert_true(folded_sum(view(clock, "cpu"), "*;briefly*") > 0);
}

static void
a_process_that_switches_often_is_sampled_in_bursts_with_the_same_total(struct test *test)
{
    test->heap = NULL;

    struct trace *trace =
        trace_start(test, WORDS(target_path(test, "samples"), "rally"), WORDS("-i", "500ms"));
    if (has_cycle_counter())
        test_skip("with a cycle counter, the clock is not used");
    child_await(trace->memtrace, trace->memtrace->err_path, "sampled in bursts", 1);
    trace_await_intervals(trace, 12);
    trace_finish(trace);
    /* The first and the last half second go by the samples alone. */
    assert_sum_near(view(trace, "cpu"), "*", said(trace, "rusage "), 20);
}

static void too_high_a_frequency_is_capped_with_a_message(struct test *test)
{
    long limit = strtol(file_read(test, "/proc/sys/kernel/perf_event_max_sample_rate"), NULL, 10);
    long cap = limit < 4000 ? limit : 4000;
    struct trace *trace = sample(test, "briefly", WORDS("--cpu", "clock", "-F", "50000"));

    assert_contains(trace->memtrace->err, test_format(test, "%ld Hz", cap));
    assert_sum_near(folded_view(trace, "cpu", "count"), "*;briefly*",
                    said(trace, "time ") / NS_PER_S * (double)cap, 25);
}

static void kernel_frames_are_marked_and_sit_on_top(struct test *test)
{
    struct trace *trace = sample(test, "in_kernel", WORDS(FAST));
    struct folded *cpu = view(trace, "cpu");

    assert_true(share(cpu, "_start;*;in_kernel;*read_zeroes;*read*;vfs_read_[k]*", "*") > 50);
    array_each (line, &cpu->lines) {
        const char *kernel = strstr(line->stack, "_[k]");

        if (kernel && !strstr(kernel, "[memtrace probes]"))
            assert_int_equal(text_occurrences(kernel, "_[k]"), text_occurrences(kernel, ";") + 1);
    }
}

static void samples_in_a_probed_malloc_are_whole_and_show_the_probes(struct test *test)
{
    struct trace *trace = sample(test, "in_malloc", WORDS(FAST));
    struct folded *cpu = view(trace, "cpu");

    assert_near("cut", share(cpu, "[truncated]*", "*"), 0, 1);
    /* A launched program also spends time starting up. */
    assert_true(share(cpu, "_start;*;main;play;in_malloc*", "*") > 90);
    /* A probe costs many times what the call does. */
    assert_true(share(cpu, "*;in_malloc;*churn;*[memtrace probes]*", "*") > 50);
    assert_sum_near(cpu, "*", said(trace, "time "), 10);
}

/* ---- Wall-clock time ---- */

static void a_thread_that_sleeps_60_percent_of_the_time_shows_so(struct test *test)
{
    struct trace *trace = sample(test, "doze", WORDS(FAST, "--cpu", "wall", "-i", "300ms"));
    struct folded *wall = view(trace, "wall");
    double napping = said(trace, "napping "), all = napping + said(trace, "working ");

    assert_near("nap", share(wall, "_start;*;doze;nap*", "*;doze*"), 100 * napping / all, 5);
    assert_sum_near(wall, "*;doze*", all, 5);
    assert_true(share(view(trace, "cpu"), "*;doze;nap*", "*;doze*") < 5);
}

static void a_thread_asleep_since_before_the_attach_fills_each_interval(struct test *test)
{
    const char *asleep = "*;start_thread;sleep_throughout*";
    struct child *target = child_start(test, WORDS(target_path(test, "samples"), "start_sleeper"));

    target_resume(target);
    target_await(target);
    struct trace *trace = trace_attach(test, target, WORDS("--cpu", "wall", "-i", "200ms"));
    trace_await_intervals(trace, 4);
    trace_stop(trace, SIGINT);

    const json_t *intervals = document_lines(test, trace->json_path);
    int64_t from = 0, to = 0, end = 0;
    /* A late interval shortens the next one. */
    for (size_t i = 1; i < json_array_size(intervals); i++) {
        int64_t start = document_number(json_array_get(intervals, i - 1), "end_ns");

        end = document_number(json_array_get(intervals, i), "end_ns");
        if (end - start > to - from) {
            from = start;
            to = end;
        }
    }
    const char *const *longest =
        WORDS("--view", "wall", "--from", test_format(test, "%ldms", from / MS + 10), "--to",
              test_format(test, "%ldms", to / MS - 10));

    assert_sum_near(view(trace, "wall"), asleep, (double)end, 5);
    assert_sum_near(folded_export(trace, longest), asleep, (double)(to - from), 5);
}

/* ---- Memory ---- */

static void faults_go_to_the_stack_that_touches_a_page_first(struct test *test)
{
    struct folded *faults = view(sample(test, "faults", WORDS("--faults")), "faults");

    assert_sum_near(faults, "_start;*;faults;touch_first;touch*", 6000 * PAGE, 2);
    assert_sum_near(faults, "_start;*;faults;touch_again;touch*", 2000 * PAGE, 2);
}

static void mappings_are_followed_through_munmap_and_mremap_and_count_once(struct test *test)
{
    static const struct {
        const char *pattern;
        long pages;
    } expected[] = {
        {"_start;*;mappings;with_a_hole*", 100 - 30 - 5 - 5},
        {"*;mappings;grown*", 300 + 1},
        {"*;mappings;shrunk*", 7},
        {"*;mappings;covered*", 40},
        {"*;mappings;covered;cover*", 8},
        {"*;mappings;returned*", 0},
        {"*;mappings;not_anonymous*", 0},
        {"*;mappings;through_malloc*", 0},
        {"*;mappings;*", 60 + 301 + 7 + 40},
    };
    struct trace *trace = sample(test, "mappings", WORDS("--mmap"));
    struct folded *mapped = view(trace, "mmap");

    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_sum(mapped, expected[i].pattern, expected[i].pages * PAGE);
    assert_ledger(trace);
}

/* ---- Debian's programs ---- */

#define CPU_ALONE WORDS("-F", "2000", "--heap", "off")

/* `root` is a frame near the program's entry, which shows that "whole" is true. */
static void assert_samples_whole(const struct trace *trace, const char *root)
{
    struct folded *samples = folded_view(trace, "cpu", "count");
    int64_t all = 0, whole = 0, rooted = 0;

    array_each (line, &samples->lines) {
        if (strstr(line->stack, "_[k]"))
            continue;
        all += line->value;
        whole += strstr(line->stack, "[truncated]") ? 0 : line->value;
        rooted += strstr(line->stack, root) ? line->value : 0;
    }
    assert_in_range(all, 200, INT64_MAX);
    assert_in_range(whole, all - all / 100, all);
    assert_in_range(rooted, all - all / 10, all);
}

static void expect_whole_samples(struct test *test, const char *const *command)
{
    test->heap = NULL;
    struct trace *trace = trace_launch(test, command, CPU_ALONE);

    trace_finish(trace);
    assert_samples_whole(trace, ";__libc_start_call_main;");
}

static void samples_of_sqlite3_are_whole(struct test *test)
{
    const char *script =
        "create table t(k text primary key, v);"
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 300000)"
        "insert into t select printf('key %d', i * 7919 % 300007), hex(i) from n;"
        "select count(*), max(upper(k) || lower(v)) from t;";

    expect_whole_samples(test, WORDS("/usr/bin/sqlite3", "-init", "/dev/null", ":memory:", script));
}

static void samples_of_python3_are_whole(struct test *test)
{
    const char *script = "import json, re, time\n"
                         "while time.process_time() < 0.6:\n"
                         "    text = json.dumps({str(i): [i, i * 0.5] for i in range(3000)})\n"
                         "    sorted(re.findall('[0-9]+', text)), json.loads(text)\n";

    expect_whole_samples(test, WORDS("/usr/bin/python3", "-S", "-B", "-c", script));
}

static void samples_of_cc1plus_are_whole(struct test *test)
{
    char *compiler = command_output(test, WORDS("g++", "-print-prog-name=cc1plus"));
    const char *source = file_path(test, "source.cpp"), *expanded = file_path(test, "source.ii");

    compiler[strcspn(compiler, "\n")] = '\0';
    file_write(source, "#include <regex>\n"
                       "std::vector<std::string> f(std::map<std::string, int> m) {\n"
                       "    std::vector<std::string> v;\n"
                       "    for (auto &p : m) v.push_back(p.first);\n"
                       "    std::sort(v.begin(), v.end());\n"
                       "    return v;\n"
                       "}\n");
    command_output(test, WORDS("g++", "-E", source, "-o", expanded));
    expect_whole_samples(test, WORDS(compiler, "-quiet", "-fpreprocessed", "-O2", expanded, "-o",
                                     file_path(test, "source.s")));
}

static void samples_of_redis_are_whole(struct test *test)
{
    const char *socket = file_path(test, "redis.sock");
    struct child *server = child_start(test, WORDS("redis-server", "--port", "0", "--unixsocket",
                                                   socket, "--save", "", "--dir", test->directory));

    child_await(server, server->out_path, "eady to accept connections", 1);
    test->heap = NULL;
    struct trace *trace = trace_attach(test, server, CPU_ALONE);
    command_output(test, WORDS("redis-benchmark", "-s", socket, "-q", "-n", "150000", "-P", "50",
                               "-r", "100000", "-t", "set,get,sadd,zadd"));
    trace_stop(trace, SIGINT);
    assert_samples_whole(trace, ";main;aeMain;");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(EITHER_WAY, a_split_of_75_to_25_and_the_total_are_right),
        TEST(threads_born_later_are_sampled_and_can_be_selected),
        TEST(cycles_fall_back_to_the_clock_only_without_a_counter),
        TEST(a_process_that_switches_often_is_sampled_in_bursts_with_the_same_total),
        TEST(too_high_a_frequency_is_capped_with_a_message),
        TEST(kernel_frames_are_marked_and_sit_on_top),
        TEST_IN(EITHER_WAY, samples_in_a_probed_malloc_are_whole_and_show_the_probes),
        TEST(a_thread_that_sleeps_60_percent_of_the_time_shows_so),
        TEST(a_thread_asleep_since_before_the_attach_fills_each_interval),
        TEST(faults_go_to_the_stack_that_touches_a_page_first),
        TEST_IN(EITHER_WAY, mappings_are_followed_through_munmap_and_mremap_and_count_once),
        TEST_IN(GLIBC_LAUNCHED, samples_of_sqlite3_are_whole),
        TEST_IN(GLIBC_LAUNCHED, samples_of_python3_are_whole),
        TEST_IN(GLIBC_LAUNCHED, samples_of_cc1plus_are_whole),
        TEST_IN(JEMALLOC_ATTACHED, samples_of_redis_are_whole),
    };

    return tests_run(tests, COUNT_OF(tests));
}
