/* Hand-made scans through the recorder, and back out of the recording in each view and format. */
#include "analysis/suppress/suppressions.h"
#include "app/commands/diff.h"
#include "app/commands/report.h"
#include "app/session/recorder.h"
#include "report/diff/formats.h"
#include "tests/support/exported.h"

#include <errno.h>
#include <jansson.h>
#include <sqlite3.h>

#define SECONDS(count)                    \
    {                                     \
        MOMENT_RELATIVE, (count)*NS_PER_S \
    }
#define OF(id, ...) ((struct selection){.view = (id), __VA_ARGS__})
#define NO_SCAN (-1)

/* ---- Recording ---- */

enum {
    SESSION,
    SIZE,
    TABLE,
    ARRAY_LABEL,
    CHANGING
};
enum {
    WHOLE_STACK = 1,
    CUT_STACK,
    UNDEFINED_STACK
};

static void add_sum(struct scan *scan, struct scan_sum sum, uint64_t blocks, uint64_t size)
{
    struct scan_summary *summary = &scan->summary;

    sum.total = (struct block_total){blocks, blocks * size};
    sum.resident = sum.resident ? sum.resident : sum.total.bytes;
    if (summary->depth < SCAN_WHOLE)
        sum.holder = sum.is_lost = sum.is_certain = 0;
    *array_add(&scan->sums) = sum;
    summary->in_use.blocks += blocks;
    summary->in_use.bytes += sum.total.bytes;
    summary->lost.blocks += sum.is_lost ? blocks : 0;
    summary->certainly_lost.blocks += sum.is_certain ? blocks : 0;
}

/* The table holds 10 more traced sessions each second. One label is new in each scan. */
static struct scan *scan_of(uint32_t second, enum scan_depth depth)
{
    static const char *const labels[] = {"Session", "[48 B]", "session_table", "[array]"};
    struct scan *scan = memory_new(1, sizeof(*scan));

    scan->summary = (struct scan_summary){.depth = depth, .allocator = "glibc", .threads = 3};
    scan->summary.parts[PART_FILES] = second;
    scan_add_note(&scan->summary, depth == SCAN_WHOLE ? SCAN_NOTE_DOUBT : SCAN_NOTE_GAP, "%s",
                  depth == SCAN_WHOLE ? "pages are swapped\033" : "memory was short");
    if (depth == SCAN_PROC)
        return scan;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        *array_add(&scan->labels) = text_copy(labels[i]);
    *array_add(&scan->labels) = text_format("Age%u", second);
    *array_add(&scan->steps) = (struct holder_step){0, TABLE};
    *array_add(&scan->steps) = (struct holder_step){1, ARRAY_LABEL};
    *array_add(&scan->steps) = (struct holder_step){2, SESSION};
    add_sum(scan, (struct scan_sum){SESSION, 3, .stack = WHOLE_STACK}, 10ULL * second, 100);
    add_sum(scan, (struct scan_sum){SESSION, 3, CUT_STACK, .is_inferred = true}, 7, 100);
    add_sum(scan, (struct scan_sum){ARRAY_LABEL, 2, .resident = 512}, 1, 4096);
    add_sum(scan, (struct scan_sum){SIZE, 0, CUT_STACK, .is_lost = true, .is_certain = true}, 5,
            48);
    add_sum(scan, (struct scan_sum){SIZE, 0, UNDEFINED_STACK, .is_lost = true}, 2, 48);
    add_sum(scan, (struct scan_sum){.label = CHANGING}, 1, 16);
    return scan;
}

static void add_second(struct recorder *recorder, uint32_t second, int depth, bool traced)
{
    struct process_definition process = {
        .id = 1, .pid = 42, .name = "demo", .allocator = "glibc", .actual_is_exact = true};
    struct module_definition module = {.id = 1, .path = "/bin/p"};
    struct frame frames[] = {{0x10, 1, FRAME_NATIVE}, {0x20, 1, FRAME_NATIVE}};
    struct stack_definition stacks[] = {{WHOLE_STACK, 1, 0, 0, STACK_WHOLE, 2, frames},
                                        {CUT_STACK, 1, 0, 0, STACK_UNREADABLE, 1, frames}};
    uint32_t retired[] = {WHOLE_STACK, CUT_STACK};
    struct process_epoch part = {.process = 1,
                                 .mode = traced ? HEAP_EXACT : HEAP_OFF,
                                 .scan = depth == NO_SCAN ? NULL : scan_of(second, depth)};
    size_t first = second == 1, defined = first && traced;
    struct epoch epoch = {.sampling = {.cpu = CPU_OFF, .scans = true, .only_scans = !traced},
                          .number = second,
                          .start_ns = (second - 1) * NS_PER_S,
                          .end_ns = second * NS_PER_S,
                          .ends_interval = true,
                          .new_processes = {&process, first, 1},
                          .new_modules = {&module, defined, 1},
                          .new_stacks = {stacks, 2 * defined, 2},
                          .retired_stacks = {retired, 2 * defined, 2},
                          .processes = {&part, 1, 1}};

    assert_int_equal(recorder_add(recorder, &epoch, &error), 0);
    scan_free(part.scan);
}

/* `plan` has a letter for each second: Whole, Census, Proc, or a dot for no scan. */
static void record_as(const char *plan, bool traced, uint64_t keep_seconds)
{
    struct recorder_options options = {
        .recording = "r.db", .force = true, .keep_ns = keep_seconds * NS_PER_S};
    static const char letters[] = ".PCW";
    struct recorder *recorder = NULL;

    if (recorder_open(&options, &recorder, &error) || recorder_start(recorder, NS_PER_S, &error))
        fail_msg("%s", error.cause);
    for (uint32_t i = 0; plan[i]; i++)
        add_second(recorder, i + 1, (int)(strchr(letters, plan[i]) - letters) - 1, traced);
    assert_int_equal(recorder_finish(recorder, &error), 0);
    recorder_close(recorder);
}

static void record(const char *plan)
{
    record_as(plan, true, 0);
}

/* ---- Reading ---- */

static void assert_refused(enum format_id format, struct selection selection, const char *cause)
{
    assert_true(export(format, selection) < 0);
    if (!strstr(error.cause, cause) || !*error.remedy)
        fail_msg("%s", error.cause);
}

static bool out_has(const char *needle)
{
    static char text[1 << 17];
    FILE *file = fopen("out", "r");

    assert_non_null(file);
    text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
    fclose(file);
    return strstr(text, needle);
}

static void report(struct selection selection)
{
    FILE *out = fopen("out", "w");

    assert_int_equal(
        report_run(
            &(struct arguments){.recording = "r.db", .selection = selection, .leak_limit = NO_SIZE},
            out, &error),
        0);
    fclose(out);
}

static int diff(const char *old, struct selection before, struct selection after, int format)
{
    return diff_run(
        &(struct arguments){.sides = {{.text = "a", .recording = (char *)old, .selection = before},
                                      {.text = "b", .recording = "r.db", .selection = after}},
                            .diff_format = format,
                            .output = "out"},
        &error);
}

/* The first number of a query, or 0 if it gives no row. */
static int64_t query(const char *sql)
{
    sqlite3 *database;
    sqlite3_stmt *row;

    assert_int_equal(sqlite3_open("r.db", &database), 0);
    assert_int_equal(sqlite3_prepare_v2(database, sql, -1, &row, NULL), 0);

    int64_t number = sqlite3_step(row) == SQLITE_ROW ? sqlite3_column_int64(row, 0) : 0;
    assert_int_equal(sqlite3_finalize(row), 0);
    sqlite3_close(database);
    return number;
}

/* ---- Tests ---- */

#define LOST_LINES "[unknown stack];[48 B] 96\n[truncated];[p+0x10];[48 B] 240\n"

static void each_view_has_its_frames(void **state)
{
    (void)state;
    record("WW");
    assert_folded(OF(VIEW_HEAP), "[inferred];[truncated];[p+0x10];Session 700\n"
                                 "[p+0x20];[p+0x10];Session 2000\n"
                                 "[unknown stack];Age2 16\n"
                                 "[unknown stack];[48 B] 96\n"
                                 "[unknown stack];[array] 4096\n"
                                 "[truncated];[p+0x10];[48 B] 240\n");
    assert_folded(OF(VIEW_LOST), LOST_LINES);
    assert_folded(OF(VIEW_HOLDERS), "[unknown holder];Age2 16\n"
                                    "session_table;[array] 4096\n"
                                    "session_table;[array];Session 2700\n");
    assert_folded(OF(VIEW_HOLDERS, .weight = WEIGHT_BLOCKS, .focus = "^Session$", .to = SECONDS(1)),
                  "session_table;[array];Session 17\n");
    /* Two traced stacks, six of the heap, three paths, and two for the first scan's own label. */
    assert_int_equal(query("SELECT count(*) FROM stack"), 2 + 6 + 3 + 2);
}

static void text_names_the_holder_and_says_what_is_certain(void **state)
{
    (void)state;
    record("W");
    report(OF(VIEW_HOLDERS));
    assert_true(out_has("1.66 KiB in 17 blocks (29.2%), held through session_table\n"
                        "        session_table > [array] > Session\n"));
    assert_true(out_has("4.00 KiB in 1 block (70.5%), 512 B resident, held through"));
    assert_false(out_has("before the trace"));
    report(OF(VIEW_LOST));
    assert_true(out_has("240 B in 5 blocks (71.4%), certainly lost\n"));
    assert_true(out_has("96 B in 2 blocks (28.6%), likely lost\n"));
    assert_true(out_has("may be alive: pages are swapped\\x1b"));
    report(OF(VIEW_HEAP));
    assert_true(out_has("700 B in 7 blocks (11.4%), stack inferred\n"));
    assert_false(out_has("about"));
    report(OF(VIEW_LIVE));
    assert_true(out_has("before the trace"));
}

static void json_svg_and_pprof_have_the_figures_and_the_doubts(void **state)
{
    json_int_t blocks = 0, actual = 0, certain = 0, resident = 0;
    int is_certain = 0, estimate = 1;

    (void)state;
    record("W");
    assert_int_equal(export(FORMAT_JSON, OF(VIEW_LOST)), 0);

    json_t *document = json_load_file("out", 0, NULL);
    assert_int_equal(json_unpack(document, "{s{sI sn sI sI sI} s[{sb sb}]}", "view_total", "blocks",
                                 &blocks, "requested", "actual", &actual, "certain_actual",
                                 &certain, "resident", &resident, "stacks", "certain", &is_certain,
                                 "estimate", &estimate),
                     0);
    json_decref(document);
    assert_true(blocks == 7 && actual == 336 && certain == 240 && resident == 336);
    assert_true(is_certain && !estimate && out_has("\"scan-doubt\"") && !out_has("\"attached\""));
    assert_int_equal(export(FORMAT_SVG, OF(VIEW_HOLDERS)), 0);
    assert_true(out_has("session_table") && out_has("may be alive") && !out_has("[truncated]"));
    assert_int_equal(export(FORMAT_PPROF, OF(VIEW_HOLDERS)), 0);
    shell("gunzip < out > plain && grep -qa holders_space plain && grep -qa session_table plain && "
          "grep -qa 'may be alive' plain");
    assert_refused(FORMAT_JEPROF, OF(VIEW_HEAP), "holds addresses");
    assert_refused(FORMAT_GPERFTOOLS, OF(VIEW_HEAP), "CPU samples");
    assert_refused(FORMAT_CSV, OF(VIEW_HEAP), "other views");
}

static void a_view_without_its_scan_is_refused_with_the_reason(void **state)
{
    (void)state;
    record("W.CP");
    assert_refused(FORMAT_FOLDED, OF(VIEW_HEAP, .from = SECONDS(1), .to = SECONDS(2)), "no scan");
    assert_refused(FORMAT_FOLDED, OF(VIEW_LOST, .from = SECONDS(1)), "only a census");
    assert_refused(FORMAT_FOLDED, OF(VIEW_HOLDERS, .from = SECONDS(1)), "only a census");
    assert_refused(FORMAT_FOLDED, OF(VIEW_HEAP, .from = SECONDS(3)), "could not walk");
    assert_refused(FORMAT_FOLDED, OF(VIEW_HEAP, .split_threads = true), "threads");
    /* A later scan that got less far does not hide an earlier one. */
    assert_folded(OF(VIEW_HEAP, .focus = "Age"), "[unknown stack];Age3 16\n");
    assert_folded(OF(VIEW_HOLDERS, .focus = "Age"), "[unknown holder];Age1 16\n");
    report(OF(VIEW_LOST));
    assert_true(out_has("later ones did not get as far"));
}

static void a_recording_of_a_scan_alone_shows_the_heap(void **state)
{
    (void)state;
    record_as("W", false, 0);
    assert_folded(OF(VIEW_LIVE, .any_view = true, .focus = "Session"),
                  "[unknown stack];Session 1700\n");
    shell("mv r.db whole.db");
    record_as("P", false, 0);
    assert_int_equal(export(FORMAT_JSON, OF(VIEW_LIVE, .any_view = true)), 0);
    assert_true(out_has("\"view_total\":null") && out_has("memory was short"));
    assert_int_equal(diff("whole.db", OF(VIEW_LIVE, .any_view = true),
                          OF(VIEW_LIVE, .any_view = true), DIFF_TEXT),
                     -ENOTSUP);
    assert_non_null(strstr(error.cause, "could not walk"));
}

static void suppressions_match_stacks_labels_and_holders_in_every_view(void **state)
{
    static const struct {
        const char *line;
        enum view view;
        json_int_t bytes;
    } cases[] = {
        {"leak:session_table", VIEW_HEAP, 1700 + 4096},
        {"leak:session_table", VIEW_HOLDERS, 1700 + 4096},
        {"leak:^Session$", VIEW_HEAP, 1700},
        {"leak:0x20", VIEW_HOLDERS, 1000},
        {"leak:/bin/p", VIEW_LOST, 240},
        {"leak:[48 B]", VIEW_LOST, 336},
        {"leak:*", VIEW_LOST, 336},
        /* These are meant for functions, and only happen to be in the words of labels. */
        {"leak:stack\nleak:array\nleak:infer", VIEW_HEAP, 0},
    };

    (void)state;
    record("W");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        static const json_int_t totals[VIEW_COUNT] = {
            [VIEW_HEAP] = 6148, [VIEW_LOST] = 336, [VIEW_HOLDERS] = 6148 - 336};
        struct suppressions *suppressions = NULL;
        json_int_t hidden = -1, shown = -1;

        assert_int_equal(
            suppressions_parse("", cases[i].line, strlen(cases[i].line), &suppressions, &error), 0);
        assert_int_equal(export(FORMAT_JSON, OF(cases[i].view, .suppressions = suppressions)), 0);

        json_t *document = json_load_file("out", 0, NULL);
        json_unpack(document, "{s{sI} s{sI}}", "suppressed", "actual", &hidden, "view_total",
                    "actual", &shown);
        assert_int_equal(hidden, cases[i].bytes);
        assert_int_equal(shown, totals[cases[i].view] - cases[i].bytes);
        json_decref(document);
        suppressions_free(suppressions);
    }
}

static void a_diff_shows_what_grew(void **state)
{
    struct selection any = {.any_view = true, .focus = "Session"};
    struct selection first = OF(VIEW_HOLDERS, .to = SECONDS(1));

    (void)state;
    record("W.W");
    assert_int_equal(diff("r.db", first, OF(VIEW_HOLDERS), DIFF_FOLDED), 0);
    assert_holds("out", "session_table;[array];Session 1700 3700\n"
                        "[unknown holder];Age1 16 0\n"
                        "[unknown holder];Age3 0 16\n"
                        "session_table;[array] 4096 4096\n");
    assert_int_equal(diff("r.db", first, OF(VIEW_HOLDERS), DIFF_TEXT), 0);
    assert_true(out_has("to 3.61 KiB\n        session_table > [array] > Session\n"));
    assert_int_equal(diff("r.db", first, OF(VIEW_HOLDERS), DIFF_JSON), 0);
    assert_true(out_has("\"scan_ns\":3000000000") && out_has("\"difference\":2000"));
    assert_int_equal(diff("r.db", first, OF(VIEW_HOLDERS), DIFF_SVG), 0);
    assert_true(out_has("session_table"));

    record_as("W", false, 0);
    shell("mv r.db old.db");
    record_as(".C", false, 0);
    assert_int_equal(diff("old.db", any, any, DIFF_FOLDED), 0);
    assert_holds("out", "[unknown stack];Session 1700 2700\n");
    assert_int_equal(diff("old.db", any, any, DIFF_TEXT), 0);
    assert_true(out_has("Only the old side has all its types"));
}

static void keep_drops_old_scans_and_their_stacks(void **state)
{
    (void)state;
    record_as("WWWWWWWWWWWWWWWWWWWW", true, 2);
    assert_int_equal(query("SELECT count(*) FROM scan"), 2);
    assert_int_equal(query("SELECT count(*) FROM scan_note"), 2);
    assert_int_equal(query("SELECT count(*) FROM name WHERE text LIKE 'Age%'"), 2);
    assert_int_equal(query("SELECT count(*) FROM stack"), 2 + 6 + 3 + 2);
    assert_folded(OF(VIEW_HEAP, .focus = "0x20|Age"),
                  "[p+0x20];[p+0x10];Session 20000\n[unknown stack];Age20 16\n");
}

static void keep_leaves_the_last_scans_however_old(void **state)
{
    (void)state;
    record_as("WWCC........", true, 2);
    assert_int_equal(query("SELECT sum(epoch) FROM scan"), 2 + 4);
    assert_int_equal(query("SELECT count(*) FROM stack WHERE id <= 2"), 2);
    assert_folded(OF(VIEW_LOST), LOST_LINES);
    assert_folded(OF(VIEW_HEAP, .focus = "0x20"), "[p+0x20];[p+0x10];Session 4000\n");
    assert_refused(FORMAT_FOLDED, OF(VIEW_HEAP, .from = SECONDS(11)), "no scan");

    /* The traced stacks are forgotten before the scan refers to them. */
    record_as("......W", true, 2);
    assert_folded(OF(VIEW_LOST), "[unknown stack];[48 B] 336\n");
}

static void damaged_scans_are_refused(void **state)
{
    static const char *const cases[] = {
        "UPDATE scan SET depth = 7 WHERE epoch = 1",
        "UPDATE scan SET process = 9 WHERE epoch = 1",
        "UPDATE scan SET sums = x'0002'",
        "UPDATE scan SET sums = x'007e0101'",
        "UPDATE scan SET sums = x'08007e0101'",
        "DELETE FROM stack WHERE id > 2",
        "DROP TABLE scan_note",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        record("WW");
        query(cases[i]);
        assert_refused(FORMAT_FOLDED, OF(VIEW_HEAP), "damaged");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(each_view_has_its_frames),
        SCRATCH_TEST(text_names_the_holder_and_says_what_is_certain),
        SCRATCH_TEST(json_svg_and_pprof_have_the_figures_and_the_doubts),
        SCRATCH_TEST(a_view_without_its_scan_is_refused_with_the_reason),
        SCRATCH_TEST(a_recording_of_a_scan_alone_shows_the_heap),
        SCRATCH_TEST(suppressions_match_stacks_labels_and_holders_in_every_view),
        SCRATCH_TEST(a_diff_shows_what_grew),
        SCRATCH_TEST(keep_drops_old_scans_and_their_stacks),
        SCRATCH_TEST(keep_leaves_the_last_scans_however_old),
        SCRATCH_TEST(damaged_scans_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
