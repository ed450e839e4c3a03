/* The diagnosis of a busy process, whose churn and cache have the leak's block size, in every heap
 * mode. These run beside other tests, where scans find no spare CPU time and need a larger budget.
 * verdicts_alone.c has the default one. */
#include "tests/support/verdicts.h"

#include <string.h>

#define BUDGET "--budget", "50%"
#define NO_SCANS "--budget", "20%", "--scan", "off"
/* A leak must be steady, which one at full speed is not on a loaded machine. */
#define BUSY "--rate", "400000"
#define LEAK "--leak", "100"

static struct trace *trace_busy(struct test *test, const char *heap, const char *const *behaviour,
                                const char *const *options)
{
    /* The cache must turn over within the test. */
    const char *const *command = WORDS(target_path(test, "busy"), "--paced", "--cache", "2000");
    struct child *busy = child_start(test, test_join(test, command, behaviour));

    child_await(busy, busy->out_path, "ready\n", 1);
    test->heap = heap;
    return trace_attach(test, busy, test_join(test, WORDS("-q", "-i", "300ms"), options));
}

static struct trace *trace_in_windows(struct test *test, const char *const *behaviour)
{
    return trace_busy(test, "windowed", test_join(test, WORDS(BUSY), behaviour), WORDS(BUDGET));
}

static struct verdict expect(const char *name, const char *cause, const char *const *culprits,
                             struct trace *trace)
{
    return (struct verdict){.name = name, .cause = cause, .culprits = culprits, .trace = trace};
}

static void the_leak_is_the_only_suspect_in_every_mode(struct test *test)
{
    const char *const *site = WORDS("leak_small");
    /* Without scans, nothing shows that the blocks are lost. */
    struct verdict verdicts[] = {
        expect("auto", "lost", site, trace_busy(test, NULL, WORDS(BUSY, LEAK), WORDS(BUDGET))),
        expect("windowed", "lost", site, trace_in_windows(test, WORDS(LEAK))),
        expect("windowed without scans", "retained", site,
               trace_busy(test, "windowed", WORDS(BUSY, LEAK), WORDS(NO_SCANS))),
        expect("exact", "retained", site,
               trace_busy(test, "exact", WORDS("--rate", "20000", "--leak", "20"), NULL)),
        expect("sampled", "retained", site,
               trace_busy(test, "sampled", WORDS("--rate", "20000", "--leak", "20"),
                          WORDS("--sample-bytes", "8k"))),
    };

    verdicts_await(verdicts, COUNT_OF(verdicts));
    verdicts_confirm(verdicts, COUNT_OF(verdicts));
}

static void the_leak_is_found_without_multi_links(struct test *test)
{
    struct verdict verdict =
        expect("windowed", "lost", WORDS("leak_small"), trace_in_windows(test, WORDS(LEAK)));

    verdicts_await(&verdict, 1);
    verdicts_confirm(&verdict, 1);
}

static void leaks_that_are_hard_to_tell_from_the_cache_are_found(struct test *test)
{
    const char *const *site = WORDS("leak_small");
    struct verdict verdicts[] = {
        /* One stale pointer to an early node holds all the later ones. */
        expect("nodes that are linked later", "lost or retained", site,
               trace_in_windows(test, WORDS(LEAK, "--fill", "linked"))),
        expect("blocks with the same contents", "lost", site,
               trace_in_windows(test, WORDS(LEAK, "--fill", "identical"))),
        expect("a rare and large leak", "lost", WORDS("leak_large"),
               trace_in_windows(test, WORDS("--large-leak", "200"))),
    };

    verdicts_await(verdicts, COUNT_OF(verdicts));
    verdicts_confirm(verdicts, COUNT_OF(verdicts));
}

static void a_rare_and_large_leak_is_found_without_scans(struct test *test)
{
    test_is_long();

    struct verdict verdict =
        expect("without scans", "retained", WORDS("leak_large"),
               trace_busy(test, "windowed", WORDS(BUSY, "--large-leak", "200"), WORDS(NO_SCANS)));

    verdicts_await(&verdict, 1);
    verdicts_confirm(&verdict, 1);
}

static const char *leaks_text(const struct verdict *verdict)
{
    return command_output(
        verdict->trace->test,
        WORDS(TEST_MEMTRACE, "report", verdict->trace->recording, "--view", "leaks"));
}

/* No stack gets more than a sample or two. */
static void a_leak_with_many_callers_is_found_as_one(struct test *test)
{
    const char *const *behaviour = WORDS(BUSY, LEAK, "--callers", "16");
    struct verdict verdicts[] = {
        expect("with scans", "lost", WORDS("leak_small"), trace_in_windows(test, behaviour)),
        expect("without scans", "retained", WORDS("leak_small"),
               trace_busy(test, "windowed", behaviour, WORDS(NO_SCANS))),
    };

    verdicts_await(verdicts, COUNT_OF(verdicts));
    verdicts_confirm(verdicts, COUNT_OF(verdicts));
    assert_contains(leaks_text(&verdicts[0]), "holds about");
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        const json_t *first = json_array_get(json_object_get(verdicts[i].report, "stacks"), 0);

        assert_contains(diagnosis_text(verdicts[i].report, "summary"), "from leak_small");
        assert_true(document_number(first, "group.stacks") > 10);
        /* leak_small, and the leak_from_afar that calls it. */
        assert_int_equal(document_number(first, "group.shared_calls"), 2);
        assert_int_equal(
            text_occurrences(leaks_text(&verdicts[i]), "stacks that share their first 2 calls"), 1);
    }
}

static void churn_and_a_full_cache_are_not_blamed(struct test *test)
{
    const char *const *mapping = WORDS(BUSY, "--map-leak", "200");
    struct verdict verdicts[] = {
        expect("no leak", "none", NULL, trace_in_windows(test, NULL)),
        expect("mappings", "mappings", WORDS("leak_mapping"), trace_in_windows(test, mapping)),
    };

    verdicts_await(verdicts, COUNT_OF(verdicts));
    verdicts_confirm(verdicts, COUNT_OF(verdicts));
    assert_contains(leaks_text(&verdicts[0]), "could have gone unseen");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(AUTOMATIC, the_leak_is_the_only_suspect_in_every_mode),
        TEST_IN(WINDOWED_WITHOUT_MULTI_LINKS, the_leak_is_found_without_multi_links),
        TEST_IN(WINDOWED, leaks_that_are_hard_to_tell_from_the_cache_are_found),
        TEST_IN(WINDOWED, a_rare_and_large_leak_is_found_without_scans),
        TEST_IN(WINDOWED, a_leak_with_many_callers_is_found_as_one),
        TEST_IN(WINDOWED, churn_and_a_full_cache_are_not_blamed),
    };

    return tests_run(tests, COUNT_OF(tests));
}
