/* Views, selections and the outputs of each interval. */
#include "tests/support/harness.h"

#include <stdlib.h>
#include <string.h>

#define CSV_HEADER \
    "timestamp, total-requested, max-actual, present-actual, max-single, nAllocs, nDeallocs\n"

enum column {
    TIMESTAMP,
    REQUESTED,
    MAX_ACTUAL,
    PRESENT,
    MAX_SINGLE,
    ALLOCS,
    DEALLOCS,
    COLUMNS
};

static int64_t last_row(const char *csv, enum column column)
{
    int64_t row[COLUMNS] = {0};

    assert_true(text_matches(csv, CSV_HEADER "*\n"));
    for (const char *next = csv + strlen(CSV_HEADER); *next;) {
        for (int i = 0; i < COLUMNS; i++) {
            const char *separator = i == COLUMNS - 1 ? "\n" : ", ";
            char *end;
            row[i] = strtoll(next, &end, 10);
            if (end == next || strncmp(end, separator, strlen(separator)))
                test_fail("not a row: %s", next);
            next = end + strlen(separator);
        }
    }
    return row[column];
}

static void the_peak_is_the_highest_moment_however_short(struct test *test)
{
    struct trace *trace = trace_scenario(test, "history", "spike");
    struct folded *peak = folded_view(trace, "peak", "requested");
    int64_t highest = text_number(trace->output, "peak");

    assert_sum(peak, "*;spike;base", 1000);
    assert_sum(peak, "*;spike;summit", 60000);
    assert_sum(peak, "*", 61000);
    assert_sum(folded_view(trace, "peak", "actual"), "*", highest);
    assert_int_equal(trace_total(trace, "peak_actual"), highest);
}

static void the_peak_of_several_threads_holds_the_block_of_each(struct test *test)
{
    struct trace *trace = trace_scenario(test, "history", "shared_spike");
    int64_t blocks = text_number(trace->output, "peak");

    assert_sum(folded_view(trace, "peak", "count"), "*;climber;summit", 8);
    /* The rest is what the C library allocates for each thread. */
    assert_in_range(trace_total(trace, "peak_actual"), blocks, blocks + 8 * 4096);
}

static void a_temporary_is_freed_before_the_next_allocation(struct test *test)
{
    struct trace *trace = trace_scenario(test, "history", "temporaries");
    struct folded *temporary = folded_view(trace, "temporary", "requested");

    assert_sum(temporary, "*;temporaries;fleeting", 100 * 30);
    assert_sum(temporary, "*;overtaken", 0);
}

static void assert_csv_of_spike(const struct trace *trace, const char *csv)
{
    assert_int_equal(last_row(csv, REQUESTED), 1000 + 50000 + 2 * 30000 + 20000);
    assert_int_equal(last_row(csv, MAX_ACTUAL), text_number(trace->output, "peak"));
    assert_int_equal(last_row(csv, PRESENT), ledger_total(trace, "live", "actual"));
    assert_int_equal(last_row(csv, MAX_SINGLE), 50000);
    assert_int_equal(last_row(csv, ALLOCS), 5);
    assert_int_equal(last_row(csv, DEALLOCS), 3);
}

static void csv_and_json_have_the_right_figures_live_and_exported(struct test *test)
{
    struct trace *trace = trace_scenario(test, "history", "spike");
    const char *const *export = WORDS(TEST_MEMTRACE, "export", trace->recording, "-o", "-");

    assert_csv_of_spike(trace, file_read(test, trace->csv_path));
    assert_csv_of_spike(trace,
                        command_output(test, test_join(test, export, WORDS("--format", "csv"))));

    json_t *lines = document_lines(test, trace->json_path);
    json_t *last = json_array_get(lines, json_array_size(lines) - 1);
    assert_int_equal(document_number(last, "totals.live_blocks"), 2);
    assert_true(json_is_object(json_object_get(last, "losses")));

    const char *json = command_output(test, test_join(test, export, WORDS("--format", "json")));
    document_parse(test, json);
    assert_contains(json, "latecomer");
}

static void assert_selected(const struct trace *trace, const char *const *selection, int early,
                            int late)
{
    struct folded *counts =
        folded_export(trace, test_join(trace->test, WORDS("--weight", "count"), selection));

    assert_sum(counts, "*;two_phases;early", early);
    assert_sum(counts, "*;two_phases;late", late);
}

static void selections_pick_blocks_by_time_age_and_name(struct test *test)
{
    struct trace *trace =
        trace_start(test, WORDS(target_path(test, "history"), "two_phases"), WORDS("-i", "100ms"));

    /* The cut has whole intervals with no activity on both sides. */
    target_await(trace->target);
    trace_await_intervals(trace, 4);
    long cut_ms = last_row(file_read(test, trace->csv_path), TIMESTAMP);
    trace_await_intervals(trace, 4);
    target_resume(trace->target);
    trace_finish(trace);
    long end_ms = last_row(file_read(test, trace->csv_path), TIMESTAMP);
    const char *cut = test_format(test, "%ldms", cut_ms);

    assert_selected(trace, NULL, 6, 3);
    assert_selected(trace, WORDS("--to", cut), 10, 0);
    assert_selected(trace, WORDS("--from", cut), 0, 3);
    assert_selected(trace, WORDS("--view", "alloc"), 10, 3);
    assert_selected(trace, WORDS("--view", "alloc", "--to", cut), 10, 0);
    assert_selected(trace, WORDS("--view", "alloc", "--from", cut), 0, 3);
    assert_selected(trace, WORDS("--view", "peak"), 10, 3);
    assert_selected(trace, WORDS("--view", "peak", "--to", cut), 10, 0);
    assert_selected(trace, WORDS("--older", test_format(test, "%ldms", end_ms - cut_ms)), 6, 0);
    assert_selected(trace, WORDS("--older", "1h"), 0, 0);
    assert_selected(trace, WORDS("--focus", "^la[st]e"), 0, 3);
    assert_selected(trace, WORDS("--focus", "two_phases"), 6, 3);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(ATTACHED, the_peak_is_the_highest_moment_however_short),
        TEST(the_peak_of_several_threads_holds_the_block_of_each),
        TEST_IN(EITHER_WAY, a_temporary_is_freed_before_the_next_allocation),
        TEST(csv_and_json_have_the_right_figures_live_and_exported),
        TEST(selections_pick_blocks_by_time_age_and_name),
    };

    return tests_run(tests, COUNT_OF(tests));
}
