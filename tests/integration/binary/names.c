/* Frames get the right names, or none. */
#include "tests/support/harness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ORIGINAL (TEST_TARGETS "/names")

/* Copies the target through objcopy. */
static const char *altered(struct test *test, const char *name, const char *const *options)
{
    const char *path = file_path(test, name);

    command_output(test, test_join(test, WORDS("objcopy", ORIGINAL, path), options));
    return path;
}

static struct trace *trace_program(struct test *test, const char *path)
{
    struct trace *trace = trace_start(test, WORDS(path, "everything"), WORDS("-T", "0"));

    trace_finish(trace);
    return trace;
}

static void assert_fully_named(const struct trace *trace, const struct folded *live)
{
    int line = (int)text_number(trace->output, "line");

    assert_sum(live, "*;main;play;everything;host;inlined_outer;inlined_inner", 101);
    assert_sum(live, "*;everything;shop::cart::add_item*", 102);
    assert_sum(live, "*;everything;shop*::cart::checkout", 103);
    assert_sum(live, "*;everything;victim", 104);
    assert_contains(trace->reports, test_format(trace->test, "names.c:%d", line));
}

static void frames_have_lines_inlined_calls_and_rust_names(struct test *test)
{
    struct trace *trace = trace_program(test, ORIGINAL);
    struct folded *live = folded_view(trace, "live", "requested");

    assert_fully_named(trace, live);
    /* Only libc6-dbg has this name, in a file that is found by libc's build id. */
    assert_sum(live, "_start;*;__libc_start_call_main;main;*;victim", 104);
}

static void cxx_names_are_demangled(struct test *test)
{
    assert_sum(folded_view(trace_scenario(test, "operators", "method"), "live", "requested"),
               "*;method*;shop::Cart<long>::add(int, char const*) const", 11 * sizeof(long));
}

static const char *stripped_with_debuglink(struct test *test)
{
    const char *debug = altered(test, "names.debug", WORDS("--only-keep-debug"));

    return altered(test, "names", WORDS("--strip-all", "--add-gnu-debuglink", debug));
}

static void a_debuglink_leads_to_the_names(struct test *test)
{
    struct trace *trace = trace_program(test, stripped_with_debuglink(test));

    assert_fully_named(trace, folded_view(trace, "live", "requested"));
}

static void the_debug_file_of_another_program_is_not_believed(struct test *test)
{
    const char *program = stripped_with_debuglink(test);

    command_output(test, WORDS("objcopy", "--only-keep-debug", target_path(test, "entries"),
                               file_path(test, "names.debug")));
    assert_sum(folded_view(trace_program(test, program), "live", "requested"),
               "[names+0x*];[names+0x*];[names+0x*]", 101 + 102 + 103 + 104);
}

static void an_address_in_no_symbol_does_not_take_its_neighbours_name(struct test *test)
{
    struct trace *trace = trace_program(
        test, altered(test, "names", WORDS("--strip-debug", "--strip-symbol", "victim")));
    struct folded *live = folded_view(trace, "live", "requested");
    const char *stack = folded_stack(live, "*;main;play;everything;[names+0x*]");
    int64_t start = text_number(trace->output, "victim-offset");

    assert_in_range(strtoll(strrchr(stack, '+') + 1, NULL, 16), start + 1, start + 32);
    assert_sum(live, stack, 104);
    assert_sum(live, "*;everything;host", 101);
}

static void a_name_stays_text(struct test *test)
{
    struct trace *trace = trace_program(
        test, altered(test, "names",
                      WORDS("--strip-debug", "--redefine-sym", "victim=odd;\033[2J\n\"\377name")));
    const char *stack = folded_stack(folded_view(trace, "live", "count"), "*;everything;odd*name");

    assert_null(strchr(strstr(stack, "odd"), ';'));
    assert_contains(trace->reports, "odd");
    assert_null(strchr(trace->reports, '\033'));
    assert_true(json_array_size(document_lines(test, trace->json_path)) > 0);
}

static void a_recording_is_read_without_root_after_the_program_is_gone(struct test *test)
{
    const char *program = altered(test, "names", NULL), *reader = file_path(test, "memtrace");
    struct trace *trace = trace_program(test, program);

    assert_int_equal(unlink(program), 0);
    /* The reader may neither reach the build nor write beside the recording. */
    command_output(test, WORDS("install", TEST_MEMTRACE, reader));
    assert_int_equal(chown(trace->recording, NOBODY, NOBODY), 0);
    const char *const *export = WORDS(reader, "export", trace->recording, "--format", "folded",
                                      "--weight", "requested", "-o", "-");
    char *folded = child_finish(test, child_start_as(test, NOBODY, export));
    trace->reports =
        child_finish(test, child_start_as(test, NOBODY, WORDS(reader, "report", trace->recording)));
    assert_fully_named(trace, folded_parse(test, folded));
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(frames_have_lines_inlined_calls_and_rust_names),
        TEST(cxx_names_are_demangled),
        TEST(a_debuglink_leads_to_the_names),
        TEST(the_debug_file_of_another_program_is_not_believed),
        TEST(an_address_in_no_symbol_does_not_take_its_neighbours_name),
        TEST(a_name_stays_text),
        TEST(a_recording_is_read_without_root_after_the_program_is_gone),
    };

    return tests_run(tests, COUNT_OF(tests));
}
