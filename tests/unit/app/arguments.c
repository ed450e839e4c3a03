#include "app/cli/diff_operands.h"
#include "app/cli/help.h"
#include "app/cli/options.h"
#include "app/cli/parse.h"
#include "app/cli/run_names.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

struct parsed {
    char line[256];
    char *argv[32];
    struct arguments arguments;
    struct error error;
};

static int parse(struct parsed *parsed, const char *line)
{
    *parsed = (struct parsed){0};
    snprintf(parsed->line, sizeof(parsed->line), "memtrace%s%s", *line ? " " : "", line);
    char *rest = parsed->line;
    for (size_t i = 0; rest; i++)
        parsed->argv[i] = strsep(&rest, " ");
    return arguments_parse(parsed->argv, &parsed->arguments, &parsed->error);
}

static void pids_add_up_without_repeats(void **state)
{
    (void)state;
    struct parsed parsed;
    assert_int_equal(parse(&parsed, "-p 3,4 -qp5 --pid=3 -T0"), 0);
    const pid_t pids[] = {3, 4, 5};
    assert_int_equal(parsed.arguments.pids.list.count, 3);
    assert_memory_equal(parsed.arguments.pids.list.items, pids, sizeof(pids));
    assert_true(parsed.arguments.quiet);
    assert_int_equal(parsed.arguments.top, 0);
    assert_int_equal(parsed.arguments.interval_ns, 5 * NS_PER_S);
    arguments_free(&parsed.arguments);
}

static void the_command_keeps_its_own_options(void **state)
{
    (void)state;
    struct parsed parsed;
    assert_int_equal(parse(&parsed, "--csv - -- ls --help"), 0);
    assert_string_equal(parsed.arguments.command[1], "--help");
    assert_false(parsed.arguments.help);
    assert_int_equal(parsed.arguments.interval_ns, NS_PER_S);
    assert_true(arguments_claim_stdout(&parsed.arguments));
}

static void a_query_gives_its_selection(void **state)
{
    (void)state;
    struct parsed parsed;
    assert_int_equal(parse(&parsed, "report --json a.db --view alloc --weight count --from 2s "
                                    "--to 2030-01-01 --focus ^a --pid 9"),
                     0);
    struct selection selection = parsed.arguments.selection;
    assert_string_equal(parsed.arguments.recording, "a.db");
    assert_int_equal(selection.view, VIEW_ALLOC);
    assert_int_equal(selection.weight, WEIGHT_BLOCKS);
    assert_int_equal(selection.from.kind, MOMENT_RELATIVE);
    assert_int_equal(selection.from.ns, 2 * NS_PER_S);
    assert_int_equal(selection.to.kind, MOMENT_ABSOLUTE);
    assert_string_equal(selection.focus, "^a");
    assert_int_equal(selection.pid, 9);
}

static void wrong_usage_names_its_cause_and_a_remedy(void **state)
{
    static const char *const cases[][2] = {
        {"", "nothing to trace"},
        {"--", "no command"},
        {"ls", "'ls'"},
        {"-p 1 -- ls", "both"},
        {"-p 0", "--pid"},
        {"-p -1", "'-1'"},
        {"-p 1,", "--pid"},
        {"-p 4294967297", "--pid"},
        {"-p 1 -i 0", "--interval"},
        {"-p 1 -d 0", "--duration"},
        {"-p 1 --dur 1", "--dur"},
        {"-p 1 -x", "-x"},
        {"-p 1 --json -q", "needs a value"},
        {"-p 1 --output=", "--output"},
        {"-p 1 --force=no", "no value"},
        {"-p 1 --heap most", "'most'"},
        {"-p 1 --max-blocks 0", "--max-blocks"},
        {"-p 1 --min-size 2k --max-size 1k", "--min-size"},
        {"-p 1 -o a --no-record", "--no-record"},
        {"-p 1 -o a --csv a", "same place"},
        {"-p 1 --view live", "--view"},
        {"report", "no recording"},
        {"report a b", "'b'"},
        {"export a -o -", "--format"},
        {"export a --format csv", "output"},
        {"-p 1 --min-size 64 KiB B", "'B'"},
        {"-p 1 --event e --dump-every 0", "--dump-every"},
        {"-p 1 --event e --start-event 0", "--start-event"},
        {"-p 1 --event e --start-event 5 --stop-event 4", "before --start-event"},
        {"-p 1 --dump-every 3", "what an event is"},
        {"-p 1 --event-end e", "what an event is"},
        {"-p 1 --scope-skip 1", "--scope-skip"},
        {"-p 1 --event e --late-start", "no start"},
        {"-a --event e", "named processes"},
        {"--cgroup c --free-stacks", "named processes"},
        {"-a --heap exact", "named processes"},
        {"-p 1 --heap off --fail-on-leak 0", "--heap is off"},
        {"-p 1 --heap off --dump-dir d", "--heap is off"},
        {"-p 1 --heap windowed --scope s", "rules out --heap windowed"},
        {"-p 1 --heap sampled --scope s", "rules out --heap sampled"},
        {"-p 1 --heap off --scope s", "rules out --heap off"},
        {"-p 1 --heap sampled --csv c", "rules out --heap sampled"},
        {"-p 1 --heap sampled --snapshot-above 1M", "--snapshot-above"},
        {"-p 1 --heap windowed --report-above 1M", "--report-above"},
        {"-p 1 --heap windowed --free-stacks", "--free-stacks"},
        {"-p 1 --heap windowed --start-on s --late-start", "--late-start"},
        {"report a --snapshot 0", "--snapshot"},
        {"diff a", "two sides"},
        {"diff a b c", "'c'"},
        {"top", "nothing to show"},
        {"top a -p 1", "both"},
        {"top a --heap exact", "--heap is for tracing"},
        {"top -i 1s a", "--interval is for tracing"},
        {"top a -o b", "--output is for tracing"},
        {"top -p 1 --from 1s", "within a recording"},
        {"top -a --snapshot 1", "within a recording"},
        {"top -p 1 --focus (", "--focus"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct parsed parsed;
        if (parse(&parsed, cases[i][0]) != -EINVAL || !strstr(parsed.error.cause, cases[i][1]) ||
            !parsed.error.remedy[0])
            fail_msg("'%s' gave '%s'", cases[i][0], parsed.error.cause);
        arguments_free(&parsed.arguments);
    }
}

static void expect_valid(struct parsed *parsed, const char *line)
{
    if (parse(parsed, line))
        fail_msg("'%s' gave '%s'", line, parsed->error.cause);
    arguments_free(&parsed->arguments);
}

static void only_auto_gives_way_to_exact_and_says_why(void **state)
{
    static const struct {
        const char *line;
        enum heap_mode mode;
        const char *because;
    } cases[] = {
        {"-p 1", HEAP_AUTO, NULL},
        {"-p 1 --obey-mallctl --dump-dir d", HEAP_AUTO, NULL},
        {"-p 1 --event e", HEAP_EXACT, "events"},
        {"-p 1 --heap auto --stop-on s", HEAP_EXACT, "events"},
        {"-p 1 --scope s", HEAP_EXACT, "--scope"},
        {"-p 1 --csv c", HEAP_EXACT, "--csv"},
        {"-p 1 --free-stacks", HEAP_EXACT, "--free-stacks"},
        {"-p 1 --snapshot-above 0", HEAP_EXACT, "--snapshot-above"},
        {"-p 1 --report-above 1M", HEAP_EXACT, "--report-above"},
        {"--scope s -- ls", HEAP_EXACT, NULL},
        {"-p 1 --heap off --start-on s", HEAP_OFF, NULL},
        {"-p 1 --heap windowed --event e", HEAP_WINDOWED, NULL},
        {"-p 1 --heap sampled --free-stacks", HEAP_SAMPLED, NULL},
        {"top -- ls -l", HEAP_EXACT, NULL},
        {"top -a", HEAP_OFF, NULL},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct parsed parsed;
        expect_valid(&parsed, cases[i].line);
        const char *because = parsed.arguments.exact_because;
        if (parsed.arguments.heap_mode != cases[i].mode || !because != !cases[i].because ||
            (because && !strstr(because, cases[i].because)))
            fail_msg("'%s' gave mode %d", cases[i].line, parsed.arguments.heap_mode);
    }
}

static void scans_are_on_with_the_modes_that_keep_a_budget(void **state)
{
    static const struct {
        const char *line;
        enum scan_mode mode;
    } cases[] = {
        {"-p 1", SCANS_AUTO},
        {"-p 1 --heap windowed", SCANS_AUTO},
        {"-p 1 --csv c", SCANS_AUTO},
        {"-a --heap auto", SCANS_AUTO},
        {"-p 1 --heap off --cpu off --scan auto", SCANS_AUTO},
        {"-p 1 --scan off", SCANS_OFF},
        {"-p 1 --heap exact", SCANS_OFF},
        {"-p 1 --heap sampled", SCANS_OFF},
        {"-a", SCANS_OFF},
        {"-- ls", SCANS_OFF},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct parsed parsed;
        expect_valid(&parsed, cases[i].line);
        if (parsed.arguments.scans != (int)cases[i].mode)
            fail_msg("'%s' gave %d", cases[i].line, parsed.arguments.scans);
    }
}

/* The command line is recorded, and shown in reports. */
static void a_password_in_a_url_is_refused_and_not_repeated(void **state)
{
    static const char *const lines[] = {
        "-p 1 --push https://me:secret@localhost/", "-p 1 --push=me:secret@localhost",
        "-p 1 --push http://me:secret/1@localhost",
        "-p 1 --push http://me:secret@localhost --push http://localhost"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct parsed parsed;
        assert_int_equal(parse(&parsed, lines[i]), -EINVAL);
        assert_null(strstr(parsed.error.cause, "secret"));
        assert_null(strstr(parsed.error.remedy, "secret"));
        arguments_free(&parsed.arguments);
    }
}

static void a_stop_without_a_start_means_from_the_first_event(void **state)
{
    (void)state;
    struct parsed parsed;
    expect_valid(&parsed, "-p 1 --event e --stop-event 9");
    assert_int_equal(parsed.arguments.cuts.start_event, 1);
    expect_valid(&parsed, "-p 1 --event e --stop-event 9 --start-on s");
    assert_int_equal(parsed.arguments.cuts.start_event, 0);
    expect_valid(&parsed, "-p 1 --event e --stop-event 9 --start-event 9");
    assert_int_equal(parsed.arguments.cuts.start_event, 9);
}

static void a_unit_may_be_a_word_of_its_own(void **state)
{
    (void)state;
    struct parsed parsed;
    expect_valid(&parsed, "--min-size 64 KiB --max-size=1.5 G -d90 s -i 1m 30s --budget 5 % -- k");
    assert_int_equal(parsed.arguments.min_size, 64 << 10);
    assert_int_equal(parsed.arguments.max_size, 3 << 29);
    assert_int_equal(parsed.arguments.duration_ns, 90 * NS_PER_S);
    assert_int_equal(parsed.arguments.interval_ns, 90 * NS_PER_S);
    assert_int_equal(parsed.arguments.budget, 50000);
    expect_valid(&parsed, "report --from 1970-01-01 00:02Z a.db");
    assert_int_equal(parsed.arguments.selection.from.ns, 120 * NS_PER_S);
    assert_string_equal(parsed.arguments.recording, "a.db");
}

static void a_file_is_never_taken_for_a_unit_or_a_part(void **state)
{
    (void)state;
    char directory[] = "/tmp/memtrace-test.XXXXXX", *before = get_current_dir_name();
    assert_int_equal(chdir(mkdtemp(directory)), 0);
    assert_int_equal(symlink(".", "m") || symlink(".", "a@2"), 0);

    struct parsed parsed;
    struct diff_side side;
    expect_valid(&parsed, "report --older 5 m");
    int result = side_parse("a@2", (struct selection){0}, &side, &parsed.error);
    assert_int_equal(unlink("m") || unlink("a@2") || chdir(before) || rmdir(directory), 0);
    assert_int_equal(parsed.arguments.selection.older_ns, 5 * NS_PER_S);
    assert_int_equal(result, 0);
    assert_string_equal(side.recording, "a@2");
    free((char *)side.recording);
    free(before);
}

static void a_side_of_a_diff_overrides_the_common_selection(void **state)
{
    static const struct {
        const char *text, *recording;
        uint32_t snapshot;
        uint64_t from_s, to_s;
    } cases[] = {
        {"a.db", "a.db", 0, 1, 500},
        {"a.db@3", "a.db", 3, 1, 0},
        {"a@b.db@10s..1m", "a@b.db", 0, 10, 60},
        {"a.db@..90", "a.db", 0, 0, 90},
        {"a.db@2m..", "a.db", 0, 120, 0},
        {"me@host/a.db", "me@host/a.db", 0, 1, 500},
    };
    static const char *const wrong[] = {"a@", "a@0", "a@x", "a@4294967296", "a@1..x", "a@2m..1m"};
    const struct selection common = {.from = {MOMENT_RELATIVE, NS_PER_S},
                                     .to = {MOMENT_RELATIVE, 500 * NS_PER_S}};
    struct diff_side side;
    struct error error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(side_parse(cases[i].text, common, &side, &error), 0);
        assert_string_equal(side.recording, cases[i].recording);
        assert_int_equal(side.selection.snapshot, cases[i].snapshot);
        assert_int_equal(side.selection.from.ns, cases[i].from_s * NS_PER_S);
        assert_int_equal(side.selection.to.ns, cases[i].to_s * NS_PER_S);
        free((char *)side.recording);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_int_equal(side_parse(wrong[i], common, &side, &error), -EINVAL);
        free((char *)side.recording);
    }
}

static void help_lists_each_option_once_and_fits_a_terminal(void **state)
{
    (void)state;
    for (unsigned subcommand = 0; subcommand < SUBCOMMAND_COUNT; subcommand++) {
        char *text = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&text, &size);
        help_print((enum subcommand)subcommand, out);
        fclose(out);
        option_each (option, IN(subcommand)) {
            unsigned rows = 0;
            char *name = text_format("--%s", option->name);
            for (const char *line = text; *line; line = strchr(line, '\n') + 1) {
                size_t length = strcspn(line, "\n");
                assert_in_range(length, 0, 80);
                rows += length > 6 && strncmp(line + 6, name, strlen(name)) == 0 &&
                        strchr(" \n", line[6 + strlen(name)]);
            }
            assert_int_equal(rows, 1);
            free(name);
        }
        assert_non_null(strstr(text, "\n\nGeneral:\n"));
        assert_int_equal(strstr(text, "\n\nSelection:\n") == NULL,
                         subcommand == SUBCOMMAND_TRACE || subcommand == SUBCOMMAND_SCAN ||
                             subcommand == SUBCOMMAND_DOCTOR);
        free(text);
    }
}

static void names_are_safe_in_a_directory_and_a_shell(void **state)
{
    (void)state;
    setenv("TZ", "UTC0", 1);
    tzset();
    char *argv[] = {"/bin/a b\033", "it's", "", "-x=1", NULL};
    char *text = default_recording_path(&(struct arguments){.command = argv}, 86400 + 3661);
    assert_string_equal(text, "memtrace.a_b_.19700102-010101.db");
    free(text);
    text = quoted_command_line(argv + 1);
    assert_string_equal(text, "'it'\\''s' '' -x=1");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pids_add_up_without_repeats),
        cmocka_unit_test(the_command_keeps_its_own_options),
        cmocka_unit_test(a_query_gives_its_selection),
        cmocka_unit_test(wrong_usage_names_its_cause_and_a_remedy),
        cmocka_unit_test(only_auto_gives_way_to_exact_and_says_why),
        cmocka_unit_test(scans_are_on_with_the_modes_that_keep_a_budget),
        cmocka_unit_test(a_password_in_a_url_is_refused_and_not_repeated),
        cmocka_unit_test(a_stop_without_a_start_means_from_the_first_event),
        cmocka_unit_test(a_unit_may_be_a_word_of_its_own),
        cmocka_unit_test(a_file_is_never_taken_for_a_unit_or_a_part),
        cmocka_unit_test(a_side_of_a_diff_overrides_the_common_selection),
        cmocka_unit_test(help_lists_each_option_once_and_fits_a_terminal),
        cmocka_unit_test(names_are_safe_in_a_directory_and_a_shell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
