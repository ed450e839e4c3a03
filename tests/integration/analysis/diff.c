/* `memtrace diff`, on tests/targets/builds and tests/targets/callers.c. */
#include "tests/support/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define HOSTILE_NAME "</script><img onerror=x>;\033[2J\xff\"'"
#define SHOWN_NAME "</script><img onerror=x>;\\x1b[2J\\xff\"'"

static const char *record(struct test *test, const char *program, const char *const *options)
{
    const char *recording = file_path(test, test_format(test, "%u.db", ++test->files));

    command_output(test,
                   test_join(test, WORDS(TEST_MEMTRACE, "-q", "--cpu", "off", "-o", recording),
                             test_join(test, options, WORDS("--", program))));
    return recording;
}

static const char *build(struct test *test, const char *name)
{
    return test_format(test, "%s/builds/%s", TEST_TARGETS, name);
}

static char *diff(struct test *test, const char *old, const char *new, const char *format)
{
    return command_output(test, WORDS(TEST_MEMTRACE, "diff", old, new, "--weight", "requested",
                                      "-T", "0", "--format", format));
}

/* The one stack with a frame that holds `name`. */
static const json_t *stack_with(const json_t *document, const char *name)
{
    const json_t *found = NULL, *stack, *frame;
    size_t i, j;

    json_array_foreach(json_object_get(document, "stacks"), i, stack)
    {
        json_array_foreach(json_object_get(stack, "frames"), j, frame)
        {
            if (!strstr(json_string_value(frame), name) || found == stack)
                continue;
            if (found)
                test_fail("two stacks have %s", name);
            found = stack;
        }
    }
    if (!found)
        test_fail("no stack has %s", name);
    return found;
}

static void assert_change(const json_t *document, const char *name, const char *change, int64_t old,
                          int64_t new)
{
    const json_t *stack = stack_with(document, name);

    assert_string_equal(json_string_value(json_object_get(stack, "change")), change);
    assert_int_equal(document_number(stack, "old"), old);
    assert_int_equal(document_number(stack, "new"), new);
    assert_int_equal(document_number(stack, "difference"), new - old);
    assert_true(json_is_false(json_object_get(stack, "within_range")));
}

static void assert_versions(const json_t *document)
{
    assert_true(json_is_true(json_object_get(document, "different_builds")));
    assert_change(document, "steady", "same", 1000, 1000);
    assert_change(document, "cloned", "same", 2000, 2000);
    assert_change(document, "grower", "grew", 3000, 9000);
    assert_change(document, "shrinker", "shrank", 8000, 4000);
    assert_change(document, "removed", "gone", 5000, 0);
    assert_change(document, "added", "new", 0, 7000);
    assert_int_equal(document_number(document, "total.difference"), 4000);
}

static char *xpath(struct test *test, const char *svg, const char *expression)
{
    const char *path = file_path(test, "picture.svg");

    file_write(path, svg);
    return command_output(test, WORDS("xmllint", "--xpath", expression, path));
}

static void assert_frame(struct test *test, const char *svg, const char *name, const char *expected)
{
    const char *frame = test_format(test, "//*[@data-at][starts-with(*[1], '%s\n')]", name);
    const char *seen =
        xpath(test, svg,
              test_format(test, "concat(%s/@class, ' ', %s/@data-at, ' ', %s/*/@fill)", frame,
                          frame, frame));

    if (!text_matches(seen, expected))
        test_fail("%s is drawn as %s", name, seen);
}

static void two_builds_are_matched_by_name(struct test *test)
{
    const char *old = record(test, build(test, "old"), NULL);
    const char *new = record(test, build(test, "new"), NULL);

    /* What the test rests on: the optimizer has cloned one function, and inlined another. */
    const char *symbols = command_output(test, WORDS("nm", build(test, "bare")));
    assert_contains(symbols, "clonedmi.");
    assert_null(strstr(symbols, "inner"));
    assert_versions(document_parse(test, diff(test, old, new, "json")));

    const char *bare = record(test, build(test, "bare"), NULL);
    json_t *document = document_parse(test, diff(test, old, bare, "json"));
    assert_versions(document);
    assert_true(json_is_true(json_object_get(stack_with(document, "inner"), "loose")));
    assert_change(document_parse(test, diff(test, bare, old, "json")), "inner", "same", 1000, 1000);

    const char *folded = diff(test, old, new, "folded");
    assert_contains(folded, ";main;grower 3000 9000\n");
    assert_contains(folded, ";main;removed 5000 0\n");

    const char *text = diff(test, old, new, "text");
    assert_true(text_matches(text,
                             "*change  +3.91 KiB*Grew:\n  +5.86 KiB (3.0 times as much)*grower*"
                             "New:\n*added*Shrank:\n  -3.91 KiB (50.0% less)*shrinker*"
                             "Gone:\n*removed*\n4 stacks changed*"));
    assert_null(strstr(text, "steady"));

    /* Red and blue, and as wide as the larger side. */
    const char *svg = diff(test, old, new, "svg");
    assert_frame(test, svg, "added", "new * 7000 hsl(4,*");
    assert_frame(test, svg, "grower", "grew * 9000 hsl(4,*");
    assert_frame(test, svg, "shrinker", "shrank * 8000 hsl(214,*");
    assert_frame(test, svg, "removed", "gone * 5000 hsl(214,*");
    assert_frame(test, svg, "main", "grew * 32000 hsl(4,*");
}

static void rust_hashes_do_not_matter(struct test *test)
{
    const char *old = record(test, build(test, "rust-0"), NULL);
    const char *new = record(test, build(test, "rust-2"), NULL);

    assert_change(document_parse(test, diff(test, old, new, "json")), "keeper", "same", 12345,
                  12345);
}

static void addresses_of_other_builds_are_not_compared(struct test *test)
{
    const char *recordings[2];

    for (int i = 0; i < 2; i++) {
        const char *program = file_path(test, "stripped");

        command_output(test, WORDS("strip", "-o", program, build(test, i ? "new" : "old")));
        recordings[i] = record(test, program, NULL);
    }
    assert_contains(diff(test, recordings[0], recordings[1], "folded"),
                    ";[stripped] 19000 23000\n");
    assert_contains(diff(test, recordings[0], recordings[0], "folded"), "] 3000 3000\n");
}

static void differences_within_the_ranges_are_marked(struct test *test)
{
    const char *exact = record(test, build(test, "old"), NULL);
    const char *coarse =
        record(test, build(test, "new"), WORDS("--heap", "sampled", "--sample-bytes", "1T"));
    const char *fine =
        record(test, build(test, "new"), WORDS("--heap", "sampled", "--sample-bytes", "16"));

    /* Samples so far apart miss every block, which does not show that any is gone. */
    const json_t *stack =
        stack_with(document_parse(test, diff(test, exact, coarse, "json")), "grower");
    assert_true(json_is_true(json_object_get(stack, "within_range")));
    assert_true(document_number(stack, "ranges.new.high") >= 9000);
    assert_contains(diff(test, exact, coarse, "text"),
                    "within the estimates' range: from 2.93 KiB");
    assert_frame(test, diff(test, exact, coarse, "svg"), "grower", "uncertain *");

    json_t *document = document_parse(test, diff(test, exact, fine, "json"));
    assert_change(document, "removed", "gone", 5000, 0);
    assert_change(document, "grower", "grew", 3000, 9000);
    assert_true(json_is_true(json_object_get(stack_with(document, "grower"), "estimate")));
}

static void take_snapshot(struct trace *trace)
{
    target_await(trace->target);
    assert_int_equal(kill(trace->memtrace->pid, SIGUSR1), 0);
    trace_await_intervals(trace, 2);
}

static void parts_of_one_recording_and_hostile_names(struct test *test)
{
    const char *program = file_path(test, "callers");

    command_output(test, WORDS("objcopy", "-g", "--redefine-sym",
                               test_format(test, "straggler=%s", HOSTILE_NAME),
                               target_path(test, "callers"), program));

    struct trace *trace = trace_start(test, WORDS(program, "steps"), WORDS("-i", "50ms"));
    for (int step = 0; step < 2; step++) {
        take_snapshot(trace);
        target_resume(trace->target);
    }
    trace_finish(trace);

    const char *first = test_format(test, "%s@1", trace->recording);
    const char *second = test_format(test, "%s@2", trace->recording);
    json_t *document = document_parse(test, diff(test, first, second, "json"));
    assert_change(document, SHOWN_NAME, "new", 0, 5000);
    assert_change(document, "parse", "same", 600, 600);
    assert_contains(diff(test, first, second, "text"), SHOWN_NAME);
    assert_contains(diff(test, first, second, "folded"), "x>:\\x1b[2J\\xff\"' 0 5000\n");
    assert_contains(xpath(test, diff(test, first, second, "svg"), "string(//*[@class='new']/*)"),
                    SHOWN_NAME);

    /* A range holds the blocks that were allocated in it. */
    long long cut = document_number(document, "old.end_ns") / 1000 + 1;
    document = document_parse(test, diff(test, first,
                                         test_format(test, "%s@%lld.%06lld..", trace->recording,
                                                     cut / 1000000, cut % 1000000),
                                         "json"));
    assert_change(document, "parse", "gone", 600, 0);
    assert_int_equal(document_number(document, "total.new"), 5000);

    const char *kept = file_path(test, "kept");
    file_write(kept, "earlier");
    struct child *refused = child_wait(
        test, child_start(test, WORDS(TEST_MEMTRACE, "diff", first,
                                      test_format(test, "%s@3", trace->recording), "-o", kept)));
    assert_int_equal(refused->status, 1);
    assert_contains(refused->err, "snapshot");
    assert_string_equal(file_read(test, kept), "earlier");
    refused = child_wait(test, child_start(test, WORDS(TEST_MEMTRACE, "diff", first,
                                                       trace->recording, "--view", "mmap")));
    assert_contains(refused->err, test_format(test, "%s: the recording holds no mappings", first));
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(two_builds_are_matched_by_name),
        TEST(rust_hashes_do_not_matter),
        TEST(addresses_of_other_builds_are_not_compared),
        TEST(differences_within_the_ranges_are_marked),
        TEST(parts_of_one_recording_and_hostile_names),
    };

    return tests_run(rows, COUNT_OF(rows));
}
