/* The text, JSON and metrics of the made-up scans of tests/support/example_scans.h. */
#include "app/serve/prometheus.h"
#include "tests/support/example_scans.h"
#include "tests/support/scrape.h"

#include <string.h>

#define WHOLE(...) example_scan_new((struct example_scan){SCAN_WHOLE, __VA_ARGS__})
#define CENSUS(...) example_scan_new((struct example_scan){SCAN_CENSUS, __VA_ARGS__})
#define UNWALKED example_scan_new((struct example_scan){SCAN_PROC, .gap = "musl is not known"})

/* As `memtrace scan` would record them. `second` may be NULL. */
static const char *record(struct test *test, struct scan *first, struct scan *second)
{
    const char *path = file_path(test, test_format(test, "%u.db", ++test->files));
    struct scanned_run run = scanned_run_open((struct recorder_options){.recording = path}, true);

    scanned_run_add(&run, 1, first);
    if (second)
        scanned_run_add(&run, 2, second);
    scanned_run_step(&run);
    scanned_run_close(&run, false);
    return path;
}

static const char *report(struct test *test, const char *path, const char *const *options)
{
    return command_output(test, test_join(test, WORDS(TEST_MEMTRACE, "report", path), options));
}

static void assert_lacks(const char *text, const char *needle)
{
    if (strstr(text, needle))
        test_fail("\"%s\" is in:\n%s", needle, text);
}

static void assert_nulls(const json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        if (!json_is_null(json_object_get(object, *keys)))
            test_fail("%s is not null", *keys);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "(none)";
}

static void the_answer_comes_first_and_the_parts_add_up(struct test *test)
{
    const char *text = report(test, record(test, WHOLE(.size = 5, .free_bytes = 0), NULL), NULL);

    assert_true(text_starts_with(text, "demo (100) uses 50.0 MiB. 43.0 MiB are in 163,845 blocks, "
                                       "and 42.0 MiB of that is held through `server`, with "
                                       "163,840 objects of the class entry. No block is lost.\n"));
    assert_contains(text, "   43.0 MiB  86.0%  blocks in use\n"
                          "        0 B     0%  free memory that the allocator keeps\n"
                          "   1.00 MiB   2.0%  the allocator's metadata\n"
                          "   1.00 MiB   2.0%  thread stacks, of 2 threads\n"
                          "   1.00 MiB   2.0%  other anonymous mappings, and globals\n"
                          "   4.00 MiB   8.0%  files and shared memory\n"
                          "   50.0 MiB   100%  in all\n");
    assert_contains(text, "   42.0 MiB  97.7%     163,841  server\n"
                          "   40.0 MiB  93.0%     163,840    > dict > entry\n"
                          "   2.00 MiB   4.7%           1    > dict\n"
                          "   1.00 MiB   2.3%           4  [thread main] > </script>");
    assert_contains(text, "   40.0 MiB  93.0%     163,840  entry\n");
    assert_contains(text, "\\x1b[31m\\xff");
    assert_lacks(text, "\033");
    assert_lacks(text, "malloc_trim");
    assert_lacks(text, "Lost blocks");
    assert_in_range(text_occurrences(text, "\n"), 20, 30);
}

static void a_large_free_part_is_named_and_explained(struct test *test)
{
    const char *text =
        report(test, record(test, WHOLE(.size = 1, .free_bytes = 82 * MIB), NULL), NULL);

    assert_contains(text, "uses 100 MiB, and the largest part is free memory that the allocator "
                          "keeps (82.0 MiB).");
    assert_contains(text, "malloc_trim gives it back.\n");
}

static void lost_blocks_say_how_sure_that_is(struct test *test)
{
    const char *path = record(test, WHOLE(.size = 2, .loses = true, .doubts = true), NULL);
    const char *text = report(test, path, NULL), *list = file_path(test, "suppressions");
    const json_t *scan =
        json_object_get(document_parse(test, report(test, path, WORDS("--json"))), "scan");

    assert_contains(text, "3.00 MiB in 36,864 blocks are likely lost, 2.00 MiB of that certainly.");
    assert_contains(text, "32,768  64 B\n   1.00 MiB  33.3%       4,096  entry (likely)\n");
    assert_contains(text, "may be alive: some pages are swapped out.\n");
    assert_int_equal(document_number(scan, "lost_bytes"), 3 * MIB);
    assert_int_equal(document_number(scan, "lost_blocks"), 32768 + 4096);
    assert_int_equal(document_number(scan, "certainly_lost_bytes"), 2 * MIB);
    assert_string_equal(text_at(scan, "confidence"), "likely");
    assert_int_equal(json_array_size(json_object_get(scan, "top_lost")), 2);

    file_write(list, "leak:^entry$\n");
    text = report(test, path, WORDS("--suppressions", list));
    assert_contains(text, "2.00 MiB in 32,768 blocks are certainly lost.");
    assert_lacks(text, "may be alive");
    scan = json_object_get(
        document_parse(test, report(test, path, WORDS("--json", "--suppressions", list))), "scan");
    assert_int_equal(document_number(scan, "lost_bytes"), 2 * MIB);
    assert_int_equal(document_number(scan, "suppressed_lost_bytes"), MIB);
    assert_string_equal(text_at(scan, "confidence"), "certain");
}

static void what_was_not_seen_is_not_said_to_be_absent(struct test *test)
{
    const char *path = record(test, CENSUS(.size = 1, .gap = "memory is short"), UNWALKED);
    const char *text = report(test, path, NULL);
    const json_t *document = document_parse(test, report(test, path, WORDS("--json")));
    const json_t *processes = json_object_get(document, "processes");
    const json_t *census = json_object_get(json_array_get(processes, 0), "scan");
    const json_t *unwalked = json_object_get(json_array_get(processes, 1), "scan");

    assert_contains(text, "32,773 blocks. Whether any block is lost is not known.\n");
    assert_contains(text, "The scan is partial: memory is short.\n");
    assert_contains(text, "uses 6.00 MiB. What is in its heap is not known: musl is not known.\n");
    assert_int_equal(text_occurrences(text, "    unknown  "), 3);
    assert_lacks(text, "No block");
    assert_int_equal(document_number(census, "in_use_bytes"), 11 * MIB);
    assert_nulls(census, WORDS("lost_bytes", "lost_blocks", "confidence", "top_lost"));
    assert_nulls(unwalked, WORDS("in_use_bytes", "in_use_blocks", "free_bytes", "top_heap"));
    assert_nulls(json_object_get(unwalked, "parts"), WORDS("in_use", "free", "metadata"));
    assert_nulls(json_object_get(document, "scan"), WORDS("in_use_bytes", "lost_bytes"));
    assert_int_equal(document_number(document, "scan.parts.files"), 8 * MIB);

    assert_contains(report(test, record(test, UNWALKED, NULL), NULL), "heap is not known");
    text = report(test, record(test, WHOLE(.size = 1, .gap = "a heap is damaged"), NULL), NULL);
    assert_contains(text, "No lost block was found, but the scan is partial.");
}

static struct page metrics_of(struct test *test, struct scanned_run *run)
{
    struct page page = {.path = file_path(test, "metrics")};
    FILE *out = fopen(page.path, "we");

    prometheus_write_run(out, recorder_lock(run->recorder), &(struct live){0});
    recorder_unlock(run->recorder);
    fclose(out);
    page.text = file_read(test, page.path);
    return page;
}

static void a_trace_gives_its_last_scan_and_keeps_the_lost_blocks(struct test *test)
{
    const char *lines = file_path(test, "lines"), *path = file_path(test, "reports");
    FILE *out = fopen(path, "we");
    struct scanned_run run = scanned_run_open(
        (struct recorder_options){.json = lines, .reports = out, .top = 10}, false);
    struct scan *scans[] = {NULL, WHOLE(.size = 1, .loses = true),
                            CENSUS(.size = 2, .free_bytes = 3 * MIB, .loses = true), UNWALKED};

    for (size_t i = 0; i < COUNT_OF(scans); i++) {
        scanned_run_add(&run, 1, scans[i]);
        scanned_run_step(&run);
    }
    scanned_run_close(&run, true);
    fclose(out);

    const char *text = file_read(test, path);
    assert_int_equal(text_occurrences(text, "traced heap 0 B, files 4.00 MiB, the rest 46.0"), 1);
    assert_int_equal(text_occurrences(text, " MiB\n  scan    at 3.00s: in use 21.0 "
                                            "MiB, free 3.00 MiB, metadata 1.00 MiB, stacks 1.00 "
                                            "MiB, mappings 1.00 MiB, files 4.00 MiB\n"),
                     3);
    assert_contains(text, "By the scan at 2.00s, 1.00 MiB in 16,384 blocks are certainly lost.\n");

    const json_t *rows = document_lines(test, lines), *last = json_array_get(rows, 3);
    assert_nulls(json_array_get(rows, 0), WORDS("scan"));
    assert_int_equal(document_number(last, "scan.in_use_bytes"), 21 * MIB);
    assert_int_equal(document_number(last, "scan.free_bytes"), 3 * MIB);
    assert_int_equal(document_number(last, "scan.time_ns"), 3 * NS_PER_S);
    assert_int_equal(document_number(last, "scan.lost_bytes"), MIB);
    assert_int_equal(document_number(last, "scan.lost_time_ns"), 2 * NS_PER_S);
}

/* Gives the report of leaks for a trace that has this scan, and no suspect. */
static const char *leaks_beside(struct test *test, struct scan *scan)
{
    const char *path = file_path(test, test_format(test, "%u.db", ++test->files));
    struct scanned_run run = scanned_run_open((struct recorder_options){.recording = path}, false);

    for (int second = 1; second <= 6; second++) {
        scanned_run_add(&run, 1, second == 6 ? scan : NULL);
        scanned_run_step(&run);
    }
    scanned_run_close(&run, false);
    return report(test, path, WORDS("--view", "leaks"));
}

static void no_suspect_does_not_hide_lost_blocks(struct test *test)
{
    assert_contains(leaks_beside(test, WHOLE(.size = 1, .loses = true)),
                    "  A scan found that 1.00 MiB in 16,384 blocks are certainly lost; see --view "
                    "lost.\n");
    assert_lacks(leaks_beside(test, WHOLE(.size = 1)), "A scan found");
}

static void a_slow_scan_says_that_its_figures_are_old(struct test *test)
{
    struct scan *slow = WHOLE(.size = 1);

    slow->summary.duration_ns = 5 * NS_PER_S;
    assert_contains(leaks_beside(test, slow),
                    "it took 5.00s, and its figures are from its start, at an RSS of 18.0 MiB\n");
    assert_lacks(leaks_beside(test, WHOLE(.size = 1)), "it took");
}

static void metrics_are_of_the_programs_that_still_run(struct test *test)
{
    struct scanned_run run = scanned_run_open((struct recorder_options){0}, false);

    scanned_run_add(&run, 1, WHOLE(.size = 1, .loses = true));
    scanned_run_add(&run, 2, UNWALKED);
    scanned_run_step(&run);
    scanned_run_add(&run, 2, CENSUS(.size = 2));
    scanned_run_step(&run);

    struct page page = metrics_of(test, &run);
    assert_int_equal(page_metric(test, page, "memtrace_scan_in_use_bytes"), (12 + 19) * MIB);
    assert_int_equal(page_metric(test, page, "memtrace_scan_lost_blocks"), 16384);
    assert_int_equal(page_metric(test, page, "memtrace_scan_age_seconds"), 1);
    assert_int_equal(page_metric(test, page, "memtrace_scan_memory_bytes{part=\"files\"}"),
                     8 * MIB);
    assert_int_equal(page_metric(test, page, "memtrace_scan_processes{depth=\"census\"}"), 1);
    assert_int_equal(text_occurrences(page.text, "\nmemtrace_process_scan_lost_bytes{"), 1);
    command_output(test, WORDS("sh", "-c", "promtool check metrics < \"$0\"", page.path));

    scanned_run_add(&run, 1, NULL)->ended = true;
    scanned_run_add(&run, 3, NULL);
    scanned_run_step(&run);
    page = metrics_of(test, &run);
    assert_int_equal(page_metric(test, page, "memtrace_scan_in_use_bytes"), 19 * MIB);
    assert_lacks(page.text, "\nmemtrace_scan_lost_bytes");
    scanned_run_close(&run, false);
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(the_answer_comes_first_and_the_parts_add_up),
        TEST(a_large_free_part_is_named_and_explained),
        TEST(lost_blocks_say_how_sure_that_is),
        TEST(what_was_not_seen_is_not_said_to_be_absent),
        TEST(a_trace_gives_its_last_scan_and_keeps_the_lost_blocks),
        TEST(no_suspect_does_not_hide_lost_blocks),
        TEST(a_slow_scan_says_that_its_figures_are_old),
        TEST(metrics_are_of_the_programs_that_still_run),
    };

    return tests_run(rows, COUNT_OF(rows));
}
