/* Snapshots, marks, scopes and resets: through the recorder, and back out of the recording. */
#include "analysis/replay.h"
#include "analysis/suppress/suppressions.h"
#include "app/commands/report.h"
#include "base/terminal.h"
#include "tests/support/example_run.h"
#include "tests/support/exported.h"

#include <jansson.h>
#include <pty.h>
#include <sqlite3.h>
#include <unistd.h>

#define SELECT(...) ((struct selection){__VA_ARGS__, .any_weight = true})
#define PLAIN SELECT(.any_view = true)
#define AT_SECOND(n) ((struct moment){MOMENT_RELATIVE, (n)*NS_PER_S})
#define INSIDE "[app+0x1];[app+0x5]"
#define OUTSIDE "[app+0x1];[app+0x6]"

static char *samples; /* the directory's absolute path */
static char *text;    /* the latest output */
static json_t *document;

static struct example begin(struct recorder_options options, struct example example,
                            uint32_t epochs)
{
    options.recording = "r.db";
    options.force = true;
    assert_int_equal(recorder_open(&options, &example.recorder, &error), 0);
    assert_int_equal(recorder_start(example.recorder, 100 * NS_PER_S, &error), 0);
    while (example.epoch < epochs)
        assert_int_equal(example_go_on(&example, &error), 0);
    return example;
}

static void finish(struct example example)
{
    assert_int_equal(recorder_finish(example.recorder, &error), 0);
    recorder_close(example.recorder);
}

static void record(uint32_t epochs)
{
    finish(begin((struct recorder_options){0}, (struct example){.mode = HEAP_EXACT}, epochs));
}

static void load(const char *path)
{
    FILE *file = fopen(path, "r");

    assert_non_null(file);
    free(text);
    text = memory_new(1 << 20, 1);
    assert_true(fread(text, 1, (1 << 20) - 1, file) < (1 << 20) - 1);
    fclose(file);
}

static void parse(void)
{
    json_decref(document);
    document = json_loads(text, 0, NULL);
    assert_non_null(document);
}

static void assert_has(const char *within, const char *part)
{
    if (!strstr(within, part))
        fail_msg("no '%s' in:\n%s", part, within);
}

static void assert_refused(struct selection selection, const char *cause, const char *remedy)
{
    assert_true(export(FORMAT_FOLDED, selection) < 0);
    assert_has(error.cause, cause);
    assert_has(error.remedy, remedy);
}

static void report(struct selection selection, unsigned top, bool json)
{
    struct arguments arguments = {.recording = "r.db",
                                  .selection = selection,
                                  .top = top,
                                  .json = json,
                                  .leak_limit = NO_SIZE};
    FILE *out = fopen("out", "w");

    assert_int_equal(report_run(&arguments, out, &error), 0);
    fclose(out);
    load("out");
    if (json)
        parse();
}

/* A path is keys and indexes, joined by dots. */
static const json_t *at(const char *path)
{
    const json_t *value = document;

    for (const char *step = path; *step;) {
        size_t length = strcspn(step, ".");

        value = json_is_array(value) ? json_array_get(value, strtoul(step, NULL, 10))
                                     : json_object_getn(value, step, length);
        step += length + (step[length] == '.');
    }
    if (!value)
        fail_msg("no %s", path);
    return value;
}

static void assert_at(const char *path, double expected)
{
    const json_t *value = at(path);
    double found = json_is_array(value) ? (double)json_array_size(value) : json_number_value(value);

    if ((!json_is_array(value) && !json_is_number(value)) || found != expected)
        fail_msg("%s is %g, not %g", path, found, expected);
}

/* Of four epochs. */
static void assert_whole_example(void)
{
    report(PLAIN, 0, true);
    assert_at("totals.live_actual", 4 * KEPT_ACTUAL + 56);
    assert_at("losses.blocks", 1);
    assert_at("min_size", 8);
    assert_at("events", 40);
    assert_at("growth_per_event_requested", (4 * 1008 + 50) / 40.0);
    assert_at("snapshots", 4);
    assert_at("snapshots.2.number", 3);
    assert_at("snapshots.2.event", 30);
    assert_at("snapshots.2.live_requested", 3 * 1008 + 50);
    assert_true(json_is_true(at("snapshots.1.merged")) && json_is_false(at("snapshots.2.merged")));
    assert_string_equal(json_string_value(at("snapshots.0.label")), HOSTILE_SHOWN);
    assert_at("marks", 1);
    assert_at("marks.0.result", EPERM);
    assert_at("marks.0.repeats", 6);
    assert_at("large_requests.0.size", 3 << 20);
    assert_at("large_requests.0.time_ns", 1e9);
    assert_string_equal(json_string_value(at("large_requests.0.frames.0.function")), "[app+0xd]");
    assert_at("sizes", 4);
    assert_at("sizes.1.up_to", 32);
    assert_at("sizes.1.requested.blocks", 0);
    assert_at("sizes.1.actual.bytes", 4 * 24);
    assert_at("sizes.3.requested.blocks", 40);
    assert_at("scopes", 2);
    assert_at("scopes.0.calls", 4);
    assert_at("scopes.0.requested", 800);
    assert_at("scopes.0.added", 4 * 56);
    assert_at("scopes.0.peak", 4 * 56);
    assert_at("scopes.0.worst_calls.peak.0.number", 3);
    assert_at("scopes.0.worst_calls.peak.1.number", 1);
    assert_true(json_is_false(at("scopes.0.worst_calls.peak.0.returned")));

    assert_folded(SELECT(.scope = "serve=get"), INSIDE ";[app+0xb] 224\n");
    assert_folded(SELECT(.scope = "serve", .view = VIEW_PEAK), INSIDE ";[app+0xb] 224\n");
    assert_folded(SELECT(.scope = "serve", .view = VIEW_CHURN), INSIDE " 12\n");
    assert_folded(SELECT(.view = VIEW_FREED, .thread = "worker"),
                  INSIDE ";[app+0xc] 672\n" OUTSIDE ";[app+0xd] 168\n");

    struct replay replay;
    assert_int_equal(replay_open(&replay, "r.db", &PLAIN, &error), 0);
    assert_int_equal(replay.catalog.mappings.count, 1);
    assert_int_equal(replay.catalog.mappings.items->end, 0x6000);
    replay_close(&replay);
}

static void everything_comes_back(void **state)
{
    (void)state;
    record(4);
    assert_whole_example();
}

/* The dump is of the same four epochs. It must never change. */
static void a_recording_of_version_1_opens_whole(void **state)
{
    char *path = text_format("%s/recording-1.sql", samples);
    sqlite3 *database;

    (void)state;
    load(path);
    free(path);
    assert_int_equal(sqlite3_open("r.db", &database), 0);
    assert_int_equal(sqlite3_exec(database, text, NULL, NULL, NULL), 0);
    sqlite3_close(database);
    shell("for table in $(sqlite3 r.db .tables); do "
          "test $(sqlite3 r.db \"SELECT count(*) FROM $table\") -gt 0 || exit 1; done");
    assert_whole_example();
}

static void a_snapshot_ends_the_selection(void **state)
{
    (void)state;
    record(4);
    assert_folded(SELECT(.snapshot = 3, .focus = "0xa"), OUTSIDE ";[app+0xa] 3120\n");
    assert_folded(SELECT(.snapshot = 3, .focus = "0xa", .from = AT_SECOND(2)),
                  OUTSIDE ";[app+0xa] 1040\n");
    assert_folded(SELECT(.snapshot = 2, .scope = "serve=get", .view = VIEW_PEAK),
                  INSIDE ";[app+0xb] 112\n");
    assert_int_equal(export(FORMAT_CSV, SELECT(.snapshot = 1)), 0);
    load("out");
    assert_has(text, "\n1000, 1208, 1120, 1120, 0, 15, 3\n");
    report(SELECT(.snapshot = 2), 0, false);
    assert_has(text, "the snapshot is merged");
    report(SELECT(.snapshot = 3), 0, false);
    assert_null(strstr(text, "merged"));
    assert_refused(SELECT(.snapshot = 5), "no snapshot 5", "1 to 4");
    assert_refused(SELECT(.snapshot = 2, .from = AT_SECOND(2)), "not before snapshot 2", "2.000 s");
    assert_refused(SELECT(.snapshot = 2, .to = AT_SECOND(2)), "--snapshot and --to", "leave");
}

static void a_snapshot_can_be_read_before_its_interval_ends(void **state)
{
    struct example example =
        begin((struct recorder_options){0}, (struct example){.mode = HEAP_SAMPLED}, 1);

    (void)state;
    report(SELECT(.snapshot = 1), 0, true);
    assert_at("snapshot.number", 1);
    assert_true(json_is_true(at("snapshot.estimate")));
    report(SELECT(.snapshot = 1), 0, false);
    assert_has(text, "the snapshot is an estimate");
    finish(example);
}

static void text_lists_are_bounded_and_stay_text(void **state)
{
    (void)state;
    record(12);
    report(PLAIN, 2, false);
    assert_has(text, "Snapshots: 12 (--snapshot N selects one)\n  1 merged");
    assert_has(text, "  and 8 more between these");
    assert_has(text, "12   12.000s  12.5 KiB live (+1.04 KiB, +106 B per event); "
                     "prof.dump at event 120 (" HOSTILE_SHOWN ")\n");
    assert_has(text,
               "mallctl arena.0.purge, failed with EPERM, and 6 more calls like it: [app+0xd]");
    assert_has(text, "3.00 MiB (3,145,728 bytes) at 1.000s\n        [app+0xd]\n");
    assert_has(text, "serve=put" HOSTILE_SHOWN "\n");
    assert_has(text,
               "     128 B           120   11.7 KiB ################           120   12.2 KiB");
    assert_null(strpbrk(text, "\033\xff"));
}

static void a_scope_has_six_reports_without_the_shared_calls(void **state)
{
    (void)state;
    record(4);
    report(SELECT(.scope = "serve", .any_view = true), 0, true);
    assert_at("scope_reports.shared_frames", 1);
    assert_at("scope_reports.alloc.view_total.requested", 4 * 208);
    assert_at("scope_reports.alloc.stacks.0.frames", 2);
    assert_at("scope_reports.freed.view_total.blocks", 12);
    assert_at("scope_reports.peak.view_total.actual", 4 * 56);
    assert_at("scope_reports.live.view_total.actual", 4 * (56 + 24));
    assert_at("scope_reports.live.stacks.0.freed_later.blocks", 3);
    assert_at("scope_reports.live.stacks.1.freed_later.blocks", 0);
    assert_at("scope_reports.churn.stacks.0.frames", 1);
    assert_at("scope_reports.churn-alloc.stacks.0.requested", 12 * 50);
    assert_string_equal(json_string_value(at("scope_reports.churn.weight")), "count");

    report(SELECT(.scope = "serve=get", .any_view = true), 0, false);
    assert_has(
        text,
        "4 blocks, 200 B requested, 224 B actual, from 1 stack; 3 blocks (168 B) freed later");
    assert_has(text, "leave out:\n        [app+0x1]\n");
    assert_null(strstr(strstr(text, "(alloc)"), "[app+0x1]"));

    /* What the first call kept is freed within this selection, and is no part of it. */
    report(SELECT(.scope = "serve=get", .from = AT_SECOND(1)), 0, true);
    assert_at("view_total.blocks", 3);
    assert_at("view_total.freed_later.blocks", 2);
    assert_folded(SELECT(.scope = "serve=put" HOSTILE_SHOWN), INSIDE ";[app+0xe] 96\n");
    assert_refused(SELECT(.scope = "serv"), "it has serve=get, serve=put", "lists them");
}

static void churn_without_a_scope_is_of_births_in_the_selection(void **state)
{
    (void)state;
    record(4);
    assert_folded(SELECT(.view = VIEW_CHURN), "[app+0x1] 3\n" INSIDE " 12\n");
    assert_folded(SELECT(.view = VIEW_CHURN, .from = AT_SECOND(2)), "[app+0x1] 1\n" INSIDE " 6\n");
    assert_folded((struct selection){.view = VIEW_CHURN_ALLOC}, INSIDE ";[app+0xb] 840\n");
    shell("sqlite3 r.db \"UPDATE meta SET value = 0 WHERE key = 'free_stacks'\"");
    assert_refused(SELECT(.view = VIEW_CHURN), "no stacks of frees", "--free-stacks");
    assert_folded(SELECT(.view = VIEW_CHURN, .scope = "serve"), INSIDE " 12\n");
    finish(begin((struct recorder_options){0}, (struct example){.mode = HEAP_WINDOWED}, 2));
    assert_refused(SELECT(.view = VIEW_FREED), "windows", "--heap exact");
}

static void figures_start_afresh_after_a_reset(void **state)
{
    FILE *reports = fopen("reports", "w");

    (void)state;
    finish(begin((struct recorder_options){.reports = reports, .json = "lines"},
                 (struct example){.mode = HEAP_EXACT, .reset = 3}, 6));
    fclose(reports);
    report(PLAIN, 0, true);
    assert_at("start_ns", 3e9);
    assert_at("totals.allocations", 3 * 15);
    assert_at("scopes.0.peak", 2 * 56);
    assert_at("snapshots", 5);
    report(SELECT(.snapshot = 2), 0, true);
    assert_at("totals.allocations", 2 * 15);
    report(SELECT(.from = AT_SECOND(0)), 0, true);
    assert_at("totals.allocations", 6 * 15);

    shell("tail -n 1 lines > last");
    load("last");
    parse();
    assert_at("totals.allocations", 3 * 15);
    assert_at("snapshots", 2);
    assert_at("scopes.0.calls", 2);
    assert_at("sizes.3.actual.blocks", 20);
    assert_at("growth_per_event_actual", KEPT_ACTUAL / 10.0);

    load("reports");
    const char *summary = strstr(text, "== Summary");
    assert_has(summary, "== Summary: 3.00s to 6.00s");
    assert_has(summary, "the figures start at the last prof.reset");
    assert_has(summary, "Allocated: 3.77 KiB in 45 blocks");
    assert_has(summary, "3      600 B     +168 B      112 B");
}

static void keep_bounds_marks_and_calls(void **state)
{
    struct example example = begin((struct recorder_options){.keep_ns = 4 * NS_PER_S},
                                   (struct example){.mode = HEAP_EXACT}, 40);
    const struct aggregator *aggregator = recorder_lock(example.recorder);

    (void)state;
    assert_int_equal(aggregator->marks.count, 4);
    assert_int_equal(aggregator->catalog->mappings.count, 1);
    assert_true(aggregator_has_view(aggregator, VIEW_CHURN, false, NULL));
    assert_false(aggregator_has_view(aggregator, VIEW_CPU, false, NULL));
    recorder_unlock(example.recorder);
    finish(example);
    shell("test $(sqlite3 r.db 'SELECT (SELECT count(*) FROM mark), (SELECT count(*) FROM "
          "scope_epoch), "
          "(SELECT count(*) FROM scope_call)') = '4|8|8'");
    assert_refused(SELECT(.snapshot = 36), "--keep has dropped snapshot 36", "37 to 40");
    report(SELECT(.snapshot = 37), 0, true);
    assert_at("totals.live_actual", 37 * KEPT_ACTUAL + 56);
    assert_at("scopes.0.calls", 1);
}

static void what_is_suppressed_is_counted(void **state)
{
    static const char rules[] = "leak:app+0xa\n";
    struct suppressions *suppressions;
    FILE *reports = fopen("reports", "w");

    (void)state;
    assert_int_equal(suppressions_parse("rules", rules, strlen(rules), &suppressions, &error), 0);
    finish(begin((struct recorder_options){.reports = reports,
                                           .json = "lines",
                                           .suppressions = suppressions},
                 (struct example){.mode = HEAP_EXACT}, 4));
    fclose(reports);
    shell("! grep -F '[app+0xa]' reports lines && grep -q 'Suppressed: 4.06 KiB in 40 blocks' "
          "reports");
    report(SELECT(.suppressions = suppressions), 0, true);
    assert_at("suppressed.actual", 40 * 104);
    assert_at("suppressed.stacks", 1);
    assert_at("view_total.actual", 4 * 24 + 56);
    suppressions_free(suppressions);
}

static void bad_scopes_and_sizes_are_damage(void **state)
{
    static const char *const harms[] = {
        "sqlite3 r.db 'UPDATE scope_epoch SET scope = 9 WHERE scope = 2'",
        "sqlite3 r.db \"UPDATE process_epoch SET sizes = x'2901010101'\"",
        "sqlite3 r.db \"UPDATE process_epoch SET sizes = x'0101'\"",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(harms); i++) {
        record(2);
        shell(harms[i]);
        assert_refused(PLAIN, "damaged", "copy it again");
    }
}

static bool report_has_colour(void)
{
    char start[8] = "";
    int master, slave;

    assert_int_equal(openpty(&master, &slave, NULL, NULL, NULL), 0);

    struct arguments arguments = {.recording = "r.db",
                                  .selection = SELECT(.view = VIEW_LIVE),
                                  .top = 1,
                                  .leak_limit = NO_SIZE};
    FILE *out = fdopen(slave, "w");
    assert_int_equal(report_run(&arguments, out, &error), 0);
    assert_true(read(master, start, sizeof(start)) > 0);
    fclose(out);
    close(master);
    return start[0] == '\033';
}

static void colour_follows_the_terminal_and_no_color(void **state)
{
    (void)state;
    record(2);
    setenv("TERM", "xterm", 1);
    setenv("NO_COLOR", "", 1);
    assert_true(report_has_colour());
    setenv("NO_COLOR", "1", 1);
    assert_false(report_has_colour());
    unsetenv("NO_COLOR");
    setenv("TERM", "dumb", 1);
    assert_false(report_has_colour());
}

static void progress_shows_on_a_terminal_once_it_is_due(void **state)
{
    int master, slave, own = dup(STDERR_FILENO);
    char shown[64] = "";
    size_t length = 0;

    (void)state;
    setenv("TERM", "xterm", 1);
    assert_int_equal(openpty(&master, &slave, NULL, NULL, NULL), 0);
    dup2(slave, STDERR_FILENO);

    struct progress progress = progress_begin("work");
    bool is_on = progress.due_ns;
    progress.due_ns = UINT64_MAX;
    progress_update(&progress, 1, 8);
    progress.due_ns = 1;
    progress_update(&progress, 2, 8);
    progress_end(&progress);
    dup2(own, STDERR_FILENO);
    close(own);
    close(slave);
    for (ssize_t more; (more = read(master, shown + length, sizeof(shown) - 1 - length)) > 0;)
        length += (size_t)more;
    close(master);
    assert_true(is_on);
    assert_string_equal(shown, "\r\033[Kmemtrace: work: 25%\r\033[K");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(everything_comes_back),
        SCRATCH_TEST(a_recording_of_version_1_opens_whole),
        SCRATCH_TEST(a_snapshot_ends_the_selection),
        SCRATCH_TEST(a_snapshot_can_be_read_before_its_interval_ends),
        SCRATCH_TEST(text_lists_are_bounded_and_stay_text),
        SCRATCH_TEST(a_scope_has_six_reports_without_the_shared_calls),
        SCRATCH_TEST(churn_without_a_scope_is_of_births_in_the_selection),
        SCRATCH_TEST(figures_start_afresh_after_a_reset),
        SCRATCH_TEST(keep_bounds_marks_and_calls),
        SCRATCH_TEST(what_is_suppressed_is_counted),
        SCRATCH_TEST(bad_scopes_and_sizes_are_damage),
        SCRATCH_TEST(colour_follows_the_terminal_and_no_color),
        cmocka_unit_test(progress_shows_on_a_terminal_once_it_is_due),
    };

    samples = realpath(SAMPLES, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
