#include "cli/help.h"
#include "cli/naming.h"
#include "cli/options.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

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
    struct selection selection = arguments_selection(&parsed.arguments);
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

static void help_lists_each_option_once_and_fits_a_terminal(void **state)
{
    (void)state;
    for (unsigned subcommand = 0; subcommand < SUBCOMMAND_COUNT; subcommand++) {
        char *text = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&text, &size);
        help_print((enum subcommand)subcommand, out);
        fclose(out);
        for (size_t i = 0; i < option_row_count; i++) {
            unsigned rows = 0;
            char *name = text_format("--%s ", option_rows[i].name);
            for (const char *line = text; *line; line = strchr(line, '\n') + 1) {
                size_t length = strcspn(line, "\n");
                assert_in_range(length, 0, 80);
                rows += length > 6 && strncmp(line + 6, name, strlen(name)) == 0;
            }
            if (option_rows[i].subcommands & IN(subcommand))
                assert_int_equal(rows, 1);
            free(name);
        }
        free(text);
    }
}

static void names_are_safe_in_a_directory_and_a_shell(void **state)
{
    (void)state;
    setenv("TZ", "UTC0", 1);
    tzset();
    char *argv[] = {"/bin/a b\033", "it's", "", "-x=1", NULL};
    char *text = naming_recording(&(struct arguments){.command = argv}, 86400 + 3661);
    assert_string_equal(text, "memtrace.a_b_.19700102-010101.db");
    free(text);
    text = naming_command_line(argv + 1);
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
        cmocka_unit_test(help_lists_each_option_once_and_fits_a_terminal),
        cmocka_unit_test(names_are_safe_in_a_directory_and_a_shell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
