/* Synthetic epochs through the recorder and back. Each test runs in a directory of its own. */
#include "app/session/recorder.h"
#include "app/commands/export.h"
#include "report/formats.h"
#include "tests/support/scratch.h"

#include <errno.h>
#include <jansson.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPTIONS(...) (&(struct recorder_options){__VA_ARGS__})

static struct error error;

/* Each second, stack 1 makes 3 blocks and frees 2, and stack 2, which is cut short, keeps 1. */
static int add_second(struct recorder *recorder, uint32_t number)
{
    struct process_definition process = {.id = 1,
                                         .pid = 42,
                                         .name = "demo",
                                         .command_line = "demo",
                                         .allocator = "glibc",
                                         .actual_is_exact = true,
                                         .from_start = true};
    struct module_definition module = {.id = 1, .path = "/lib/a;b\033.so"};
    struct frame frames[] = {{0x10, 1, FRAME_NATIVE}, {0x20, 1, FRAME_NATIVE}};
    struct stack_definition stacks[] = {{1, 1, 0, 0, STACK_WHOLE, 2, frames},
                                        {2, 1, 0, 0, STACK_UNREADABLE, 1, frames}};
    struct count counts[] = {{.metric = METRIC_ALLOC,
                              .stack = 1,
                              .born_first = number,
                              .born_last = number,
                              .amount = {.blocks = 3, .requested = 30, .actual = 72}},
                             {.metric = METRIC_FREE,
                              .stack = 1,
                              .born_first = number,
                              .born_last = number,
                              .amount = {.blocks = 2, .requested = 20, .actual = 48}},
                             {.metric = METRIC_ALLOC,
                              .stack = 2,
                              .born_first = number,
                              .born_last = number,
                              .amount = {.blocks = 1, .requested = 100, .actual = 104}}};
    struct process_epoch part = {.process = 1,
                                 .mode = HEAP_EXACT,
                                 .peak_actual = 128 * number + 48,
                                 .largest_request = 100,
                                 .counts = {counts, 3, 3}};
    size_t first = number == 1;
    struct epoch epoch = {.number = number,
                          .start_ns = (number - 1) * NS_PER_S,
                          .end_ns = number * NS_PER_S,
                          .ends_interval = true,
                          .losses[LOSS_BLOCKS] = first,
                          .new_processes = {&process, first, 1},
                          .new_modules = {&module, first, 1},
                          .new_stacks = {stacks, 2 * first, 2},
                          .processes = {&part, 1, 1}};

    return recorder_add(recorder, &epoch, &error);
}

static struct recorder *begin(const struct recorder_options *options, uint32_t seconds)
{
    struct recorder *recorder = NULL;

    if (recorder_open(options, &recorder, &error) ||
        recorder_start(recorder, 100 * NS_PER_S, &error))
        fail_msg("%s", error.cause);
    for (uint32_t number = 1; number <= seconds; number++)
        assert_int_equal(add_second(recorder, number), 0);
    return recorder;
}

static void record(const struct recorder_options *options)
{
    struct recorder *recorder = begin(options, 3);

    assert_int_equal(recorder_finish(recorder, &error), 0);
    recorder_close(recorder);
}

static int export(const char *recording, enum format_id format, struct selection selection,
                  const char *output)
{
    return export_run(
        &(struct arguments){
            .recording = recording, .selection = selection, .format = format, .output = output},
        &error);
}

static int export_json(const char *recording, const char *output)
{
    return export(recording, FORMAT_JSON, (struct selection){0}, output);
}

static void refused(const struct recorder_options *options, int code)
{
    struct recorder *recorder = NULL;

    assert_int_equal(recorder_open(options, &recorder, &error), code);
    assert_true(error.remedy[0]);
}

static void csv_is_the_same_live_per_process_and_exported(void **state)
{
    static const char rows[] =
        "timestamp, total-requested, max-actual, present-actual, max-single, nAllocs, nDeallocs\n"
        "1000, 130, 176, 128, 100, 4, 2\n2000, 260, 304, 256, 100, 8, 4\n"
        "3000, 390, 432, 384, 100, 12, 6\n";

    (void)state;
    record(OPTIONS(.recording = "r.db", .csv = "live.csv"));
    record(OPTIONS(.csv = "%p.csv"));
    assert_int_equal(export("r.db", FORMAT_CSV, (struct selection){0}, "later.csv"), 0);
    assert_holds("live.csv", rows);
    assert_holds("42.csv", rows);
    assert_holds("later.csv", rows);
    shell("test \"$(echo r.db*)\" = r.db");
}

static void selections_round_to_epochs(void **state)
{
    static const struct {
        struct selection selection;
        int bytes;
    } cases[] = {
        {{0}, 3 * 24},
        {{.from = {MOMENT_RELATIVE, 999 * NS_PER_MS}}, 2 * 24},
        {{.to = {MOMENT_ABSOLUTE, 101200 * NS_PER_MS}}, 24},
        {{.to = {MOMENT_RELATIVE, 1}}, 24},
        {{.older_ns = 1500 * NS_PER_MS}, 24},
        {{.view = VIEW_ALLOC, .weight = WEIGHT_REQUESTED}, 90},
    };

    (void)state;
    record(OPTIONS(.recording = "r.db"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct selection selection = cases[i].selection;
        char *line = text_format("[a:b\\x1b.so+0x20];[a:b\\x1b.so+0x10] %d\n", cases[i].bytes);

        selection.focus = "0x2.";
        assert_int_equal(export("r.db", FORMAT_FOLDED, selection, "out"), 0);
        assert_holds("out", line);
        free(line);
    }
    assert_int_equal(export("r.db", FORMAT_FOLDED, (struct selection){.pid = 5}, "out"), -ESRCH);
}

/* One window saw 4 blocks of stack 1, each standing for 100 (50 to 1,000), and one survives. */
static void add_window(struct recorder *recorder, uint32_t number)
{
    struct count counts[] = {
        {METRIC_ALLOC, 1, 0, number, number, EVIDENCE_NONE,
         .amount = {.blocks = 400,
                    .requested = 4000,
                    .actual = 9600,
                    .samples = 4,
                    .below = 9600 - 4800,
                    .above = 96000 - 9600,
                    .variance = 4 * 576 * 9900}},
        {METRIC_SURVIVOR, 1, 0, 2, 2, EVIDENCE_UNCHANGED,
         .amount = {.blocks = 100,
                    .requested = 1000,
                    .actual = 2400,
                    .samples = 1,
                    .below = 2400 - 1200,
                    .above = 24000 - 2400,
                    .variance = 576 * 9900}},
    };
    struct process_epoch part = {.process = 1,
                                 .mode = HEAP_WINDOWED,
                                 .rebased = number == 4,
                                 .cost_ns = NS_PER_S / 50,
                                 .work_ns = NS_PER_S,
                                 .windows = 1,
                                 .counts = {counts, 2, 2}};
    struct epoch epoch = {.number = number,
                          .start_ns = (number - 1) * NS_PER_S,
                          .end_ns = number * NS_PER_S,
                          .ends_interval = true,
                          .processes = {&part, 1, 1}};

    assert_int_equal(recorder_add(recorder, &epoch, &error), 0);
}

static void a_heap_is_not_measured_before_its_first_window(void **state)
{
    struct recorder *recorder = begin(OPTIONS(.recording = "w.db"), 3);
    struct process_epoch part = {.process = 1, .mode = HEAP_WINDOWED, .rebased = true};
    struct mark mark = {.kind = MARK_ASKED, .snapshot = 1, .time_ns = 4 * NS_PER_S};
    struct epoch epoch = {.number = 4,
                          .start_ns = 3 * NS_PER_S,
                          .end_ns = 4 * NS_PER_S,
                          .ends_interval = true,
                          .processes = {&part, 1, 1},
                          .marks = {&mark, 1, 1}};

    (void)state;
    assert_int_equal(recorder_add(recorder, &epoch, &error), 0);
    assert_int_equal(recorder_finish(recorder, &error), 0);
    recorder_close(recorder);
    assert_int_equal(export_json("w.db", "out"), 0);

    json_t *report = json_load_file("out", 0, NULL);
    const json_t *snapshot = json_array_get(json_object_get(report, "snapshots"), 0);
    assert_true(json_is_null(json_object_get(json_object_get(report, "totals"), "live_actual")));
    assert_true(json_is_null(json_object_get(snapshot, "live_actual")));
    json_decref(report);
}

static void windows_give_only_what_they_can_support(void **state)
{
    const struct moment switched = {MOMENT_RELATIVE, 3 * NS_PER_S};
    struct recorder *recorder = begin(OPTIONS(.recording = "w.db"), 3);

    (void)state;
    add_window(recorder, 4);
    add_window(recorder, 5);
    assert_int_equal(recorder_finish(recorder, &error), 0);
    recorder_close(recorder);

    assert_int_equal(export_json("w.db", "out"), 0);
    json_t *report = json_load_file("out", 0, NULL);
    const json_t *totals = json_object_get(report, "totals");
    assert_int_equal(json_integer_value(json_object_get(totals, "live_actual")), 2400);
    assert_int_equal(json_integer_value(json_object_get(totals, "allocations")), 3 * 4 + 2 * 400);
    assert_true(json_is_null(json_object_get(totals, "peak_actual")));
    assert_true(json_is_true(json_object_get(totals, "shares_only")));
    assert_float_equal(json_real_value(json_object_get(report, "overhead")), 0.02, 1e-6);
    assert_int_equal(json_integer_value(json_object_get(report, "windows")), 2);
    json_decref(report);

    assert_int_equal(export("w.db", FORMAT_FOLDED, (struct selection){.from = switched}, "out"), 0);
    struct stat status;
    assert_int_equal(stat("out", &status), 0);
    assert_int_equal(status.st_size, 0); /* the survivor was born before --from */
    assert_int_equal(export("w.db", FORMAT_CSV, (struct selection){0}, "out"), -ENOTSUP);
    assert_int_equal(export("w.db", FORMAT_JSON, (struct selection){.view = VIEW_PEAK}, "out"),
                     -ENOTSUP);
    assert_non_null(strstr(error.remedy, "--heap exact"));
    assert_int_equal(
        export("w.db", FORMAT_JSON, (struct selection){.view = VIEW_PEAK, .to = switched}, "out"),
        0);
    assert_int_equal(export("w.db", FORMAT_CSV, (struct selection){.to = switched}, "out"), 0);
}

static void every_report_tells_of_an_earlier_loss(void **state)
{
    FILE *reports = fopen("reports", "w");

    (void)state;
    record(OPTIONS(.reports = reports, .json = "lines"));
    fclose(reports);
    shell("test $(grep -c 'raise --max-blocks' reports) = 4 && "
          "test $(grep -c 'truncated: stack memory' reports) = 4 && "
          "test $(grep -c '\"losses\":{\"blocks\":1}' lines) = 3");
}

static void no_output_overwrites_a_recording_or_another_output(void **state)
{
    struct recorder *recorder = NULL;

    (void)state;
    record(OPTIONS(.recording = "r.db"));
    shell("cp r.db copy && echo kept > text");
    refused(OPTIONS(.recording = "r.db"), -EEXIST);
    refused(OPTIONS(.csv = "r.db"), -EEXIST);
    refused(OPTIONS(.recording = "new.db", .json = "./new.db"), -EEXIST);
    refused(OPTIONS(.recording = "new.db", .json = "new.db-wal"), -EEXIST);
    refused(OPTIONS(.csv = "text", .json = "./text"), -EEXIST);
    assert_int_equal(export_json("r.db", "r.db"), -EEXIST);
    assert_int_equal(recorder_open(OPTIONS(.recording = "r.db", .force = true), &recorder, &error),
                     0);
    recorder_close(recorder);
    shell("cmp r.db copy && grep -q kept text && test \"$(echo *)\" = 'copy r.db text'");
    record(OPTIONS(.recording = "r.db", .force = true, .csv = "/dev/null", .json = "/dev/null"));
}

static void a_failed_write_leaves_the_recording_readable(void **state)
{
    struct recorder *recorder = begin(OPTIONS(.recording = "r.db"), 1);
    struct rlimit old;
    int result = 0;

    (void)state;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &old);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){80000, old.rlim_max});
    for (uint32_t number = 2; number < 10000 && !result; number++)
        result = add_second(recorder, number);
    recorder_close(recorder);
    setrlimit(RLIMIT_FSIZE, &old);
    assert_int_equal(result, -EFBIG);
    assert_int_equal(export_json("r.db", "out"), 0);
    assert_int_equal(export_json("r.db", "/dev/full"), -ENOSPC);
}

static void foreign_and_damaged_files_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"PRAGMA user_version = 1000", "newer memtrace"},
        {"PRAGMA application_id = 1", "not a memtrace recording"},
        {"UPDATE stack SET frames = x'7f'", "damaged"},
        {"INSERT INTO process (id, pid) VALUES (0, 1)", "damaged"},
        {"UPDATE line SET function = 99", "damaged"},
        {"UPDATE process_epoch SET counts = x'01000109'", "damaged"},
        {"DELETE FROM epoch WHERE number = 2", "damaged"},
        {"DROP TABLE meta; CREATE VIEW meta AS SELECT 1 key, 2 value", "damaged"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sqlite3 *database;

        record(OPTIONS(.recording = "r.db", .force = true));
        assert_int_equal(sqlite3_open("r.db", &database), 0);
        assert_int_equal(sqlite3_exec(database, cases[i][0], NULL, NULL, NULL), 0);
        sqlite3_close(database);
        assert_true(export_json("r.db", "out") < 0);
        assert_non_null(strstr(error.cause, cases[i][1]));
    }
    shell("test ! -e out");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(csv_is_the_same_live_per_process_and_exported),
        SCRATCH_TEST(selections_round_to_epochs),
        SCRATCH_TEST(a_heap_is_not_measured_before_its_first_window),
        SCRATCH_TEST(windows_give_only_what_they_can_support),
        SCRATCH_TEST(every_report_tells_of_an_earlier_loss),
        SCRATCH_TEST(no_output_overwrites_a_recording_or_another_output),
        SCRATCH_TEST(a_failed_write_leaves_the_recording_readable),
        SCRATCH_TEST(foreign_and_damaged_files_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
