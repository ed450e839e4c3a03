/* What plain `memtrace -p` says, at the default budget, of some programs of `tools/bench verdicts`.
 * Its scans then run on spare CPU time, so this runs beside no other test. */
#include "tests/support/scrape.h"
#include "tests/support/verdicts.h"

#include <math.h>
#include <string.h>

#define TOLERANCE 0.15
/* Of 500 ms. The tolerance is that of a trace of 30 s. */
#define INTERVALS 56
#define LEAKED 23
/* The function whose sizes are compared with the truth. */
#define MEASURED "open_channel"

enum {
    CYCLE,
    AGED,
    TABLE,
    VECTOR,
    MAPPED,
    DRIFT,
    TTL,
    CASE_COUNT
};

static const char *truth_path(struct test *test, const char *scenario)
{
    return file_path(test, test_format(test, "%s.truth", scenario));
}

static struct child *start(struct test *test, const char *scenario, const char *const *options)
{
    const char *const *command =
        WORDS(target_path(test, "growth"), scenario, "--truth", truth_path(test, scenario));
    struct child *target = child_start(test, test_join(test, command, options));

    child_await(target, target->out_path, "ready\n", 1);
    return target;
}

/* By the program's own count, at the last time that it gave it before this Unix time. */
static double held_at(const struct verdict *verdict, double time)
{
    struct test *test = verdict->trace->test;
    char *text = file_read(test, truth_path(test, verdict->name));
    double held = 0;

    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        const json_t *truth = document_parse(test, line);
        if (json_number_value(json_object_get(truth, "time")) <= time)
            held = (double)document_number(truth, "held." MEASURED);
    }
    return held;
}

static void assert_near(const char *what, double figure, double truth)
{
    if (!(fabs(figure - truth) <= TOLERANCE * truth))
        test_fail("%s is %.0f, and the truth is %.0f", what, figure, truth);
}

static void assert_true_metrics(const struct verdict *verdict)
{
    struct test *test = verdict->trace->test;
    struct page page = page_get(verdict->trace, "/metrics");

    /* The series is left out for as long as its range is wide. */
    for (uint64_t deadline = 0; !strstr(page.text, "\nmemtrace_heap_live_bytes ");
         test_wait(&deadline, "a figure for the live heap")) {
        trace_await_intervals(verdict->trace, 1);
        page = page_get(verdict->trace, "/metrics");
    }

    double start = page_metric(test, page, "memtrace_start_time_seconds");
    double now = page_metric(test, page, "memtrace_data_time_seconds");
    double added = held_at(verdict, now) - held_at(verdict, start);

    assert_near("heap_live_bytes", page_metric(test, page, "memtrace_heap_live_bytes"), added);
    assert_near("leak_bytes_per_second", page_metric(test, page, "memtrace_leak_bytes_per_second"),
                added / (now - start));
}

static double pprof_in_use(struct test *test, const char *path)
{
    return (double)text_number(pprof_top(test, "inuse_space", WORDS("-focus", MEASURED, path)),
                               "accounting for ");
}

static const char *last_pushed_heap(struct test *test, struct pyroscope server)
{
    const json_t *requests = document_lines(test, server.child->out_path);

    for (size_t i = json_array_size(requests); i-- > 0;) {
        const char *file = json_string_value(json_object_get(json_array_get(requests, i), "file"));

        if (file && text_matches(file, "*.heap"))
            return file;
    }
    test_fail("no heap profile was pushed");
}

static int leak_check_status(const struct trace *trace, double limit)
{
    struct test *test = trace->test;
    const char *const *command = WORDS(TEST_MEMTRACE, "report", trace->recording, "--fail-on-leak",
                                       test_format(test, "%.0f", limit));

    return child_wait(test, child_start(test, command))->status;
}

static void assert_true_sizes(const struct verdict *verdict, struct pyroscope server)
{
    const struct trace *trace = verdict->trace;
    struct test *test = trace->test;
    const char *profile = file_path(test, "heap.pb.gz");
    double start = (double)document_number(verdict->report, "recording_start_unix_ms") / 1000;
    double seconds = (double)document_number(verdict->report, "end_ns") / NS_PER_S;
    double added = held_at(verdict, start + seconds) - held_at(verdict, start);
    const json_t *diagnosis = json_object_get(verdict->report, "diagnosis");

    assert_near("the growth", json_number_value(json_object_get(diagnosis, "growth_per_second")),
                added / seconds);
    assert_near("JSON's live heap", (double)document_number(verdict->report, "totals.live_actual"),
                added);
    assert_near("the folded live heap",
                (double)folded_sum(folded_view(trace, "live", "actual"), "*;" MEASURED "*"), added);
    command_output(test, WORDS(TEST_MEMTRACE, "export", trace->recording, "--view", "live",
                               "--format", "pprof", "-o", profile));
    assert_near("pprof's live heap", pprof_in_use(test, profile), added);
    assert_near("the pushed live heap", pprof_in_use(test, last_pushed_heap(test, server)), added);
    assert_int_equal(leak_check_status(trace, (1 - TOLERANCE) * added), LEAKED);
    assert_int_equal(leak_check_status(trace, (1 + TOLERANCE) * added), 0);
}

static void each_kind_of_growth_gets_its_cause_its_stack_and_its_size(struct test *test)
{
    struct pyroscope server = pyroscope_start(test);
    struct verdict verdicts[CASE_COUNT] = {
        [CYCLE] = {.name = "cycle", .cause = "lost", .culprits = WORDS(MEASURED)},
        [AGED] = {.name = "aged", .cause = "lost", .culprits = WORDS("log_slow_query")},
        [TABLE] = {.name = "table", .cause = "retained", .culprits = WORDS("register_peer")},
        [VECTOR] = {.name = "vector", .cause = "retained", .culprits = WORDS("record_measurement")},
        [MAPPED] = {.name = "mapped", .cause = "mappings", .culprits = WORDS("open_journal")},
        [DRIFT] = {.name = "drift", .cause = "fragmentation"},
        [TTL] = {.name = "ttl", .cause = "none"},
    };
    const char *const *serving = WORDS("--listen", "0", "--push", server.url);
    const char *const *late = WORDS("--age", "60");

    test->heap = NULL;
    for (size_t i = 0; i < CASE_COUNT; i++) {
        test->jemalloc = i % 2 == 0;
        verdicts[i].trace =
            trace_attach(test, start(test, verdicts[i].name, i == TTL ? late : NULL),
                         test_join(test, WORDS("-q", "-i", "500ms"), i == CYCLE ? serving : NULL));
    }
    child_await(verdicts[CYCLE].trace->memtrace, verdicts[CYCLE].trace->json_path, "\n", INTERVALS);
    verdicts_await(verdicts, CASE_COUNT);
    verdicts_confirm(verdicts + AGED, CASE_COUNT - AGED);

    /* How soon all stacks are known is for the benchmark. Beside six other traces it can be later.
     */
    verdicts[CYCLE].needs_stacks = true;
    verdicts[CYCLE].held = 0;
    verdicts_await(&verdicts[CYCLE], 1);
    assert_true_metrics(&verdicts[CYCLE]);
    verdicts[CYCLE].needs_stacks = false;
    verdicts_confirm(&verdicts[CYCLE], 1);
    assert_true_sizes(&verdicts[CYCLE], server);
    assert_contains(diagnosis_text(verdicts[TABLE].report, "summary"), "peer_table");
    assert_int_equal(leak_check_status(verdicts[TTL].trace, 0), 0);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(each_kind_of_growth_gets_its_cause_its_stack_and_its_size),
    };

    return tests_run(tests, COUNT_OF(tests));
}
