/* Runs each test in each of its ways, and cleans up after it. */
#include "tests/support/harness.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Generous, because tests also run on emulated machines. */
#define PATIENCE_S 240
#define LONGEST_PAUSE_NS (15 * NS_PER_MS)
#define EVERY_FALLBACK "multi-links,tracefs,moved-probes"

static const struct variant {
    enum way way;
    bool jemalloc;
    bool launched;
    const char *without;
    const char *heap;
} variants[] = {
    {GLIBC_ATTACHED, false, false, NULL, "exact"},
    {GLIBC_LAUNCHED, false, true, NULL, "exact"},
    {JEMALLOC_ATTACHED, true, false, NULL, "exact"},
    {JEMALLOC_LAUNCHED, true, true, NULL, "exact"},
    {EACH_FALLBACK, false, false, "multi-links", "exact"},
    {EACH_FALLBACK, true, true, "multi-links", "exact"},
    {EACH_FALLBACK, false, true, "moved-probes", "exact"},
    {EACH_FALLBACK, true, false, "moved-probes", "exact"},
    {ALL_FALLBACKS, false, true, EVERY_FALLBACK, "exact"},
    {ALL_FALLBACKS, true, false, EVERY_FALLBACK, "exact"},
    {WINDOWED, false, false, NULL, "windowed"},
    {WINDOWED, true, false, NULL, "windowed"},
    {WINDOWED_WITHOUT_MULTI_LINKS, false, false, "multi-links", "windowed"},
    {WINDOWED_WITHOUT_MULTI_LINKS, true, false, "multi-links", "windowed"},
    {SAMPLED, false, false, NULL, "sampled"},
    {SAMPLED, true, false, NULL, "sampled"},
    {AUTOMATIC, false, false, NULL, NULL},
    {AUTOMATIC, true, false, NULL, NULL},
};

struct instance {
    const struct test_row *row;
    const struct variant *variant;
    char *name;
    struct test test;
};

void test_fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    fail();
    abort();
}

void test_skip(const char *reason)
{
    print_message("%s\n", reason);
    skip();
    abort();
}

void test_is_long(void)
{
    if (!getenv("MEMTRACE_TEST_LONG"))
        test_skip("takes minutes: set MEMTRACE_TEST_LONG=1");
}

void *test_own(struct test *test, void *memory)
{
    *array_add(&test->memory) = memory;
    return memory;
}

char *test_format(struct test *test, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        test_fail("out of memory");
    return test_own(test, text);
}

const char *const *test_join(struct test *test, const char *const *first, const char *const *rest)
{
    ARRAY(const char *) words = {0};

    while (first && *first)
        *array_add(&words) = *first++;
    while (rest && *rest)
        *array_add(&words) = *rest++;
    *array_add(&words) = NULL;
    return test_own(test, words.items);
}

void test_setenv(struct test *test, const char *name, const char *value)
{
    *array_add(&test->variables) = name;
    assert_int_equal(setenv(name, value, 1), 0);
}

void test_wait(uint64_t *deadline, const char *what)
{
    if (!*deadline)
        *deadline = clock_now_ns() + PATIENCE_S * NS_PER_S;
    if (clock_now_ns() > *deadline)
        test_fail("waited %d s for %s", PATIENCE_S, what);

    /* A short wait ends promptly, and a long one takes little from what it waits for. */
    uint64_t waited_ns = clock_now_ns() + PATIENCE_S * NS_PER_S - *deadline;
    uint64_t pause_ns = NS_PER_MS + waited_ns / 8;
    usleep((useconds_t)((pause_ns < LONGEST_PAUSE_NS ? pause_ns : LONGEST_PAUSE_NS) / NS_PER_US));
}

static void run_instance(void **state)
{
    struct instance *instance = *state;
    struct test *test = &instance->test;
    const char *parent = getenv("TMPDIR");
    char *directory = test_format(test, "%s/memtrace-test.XXXXXX", parent ? parent : "/tmp");

    if (geteuid() != 0)
        test_fail("integration tests need root: run them with sudo");
    if (!mkdtemp(directory) || chmod(directory, 0755))
        test_fail("cannot create %s", directory);
    test->directory = directory;
    test->jemalloc = instance->variant->jemalloc;
    test->launched = instance->variant->launched;
    test->heap = instance->variant->heap;
    if (instance->variant->without)
        test_setenv(test, "MEMTRACE_WITHOUT", instance->variant->without);
    instance->row->run(test);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int clean_up(void **state)
{
    struct test *test = &((struct instance *)*state)->test;
    int result = 0;

    array_each (child, &test->children)
        child_kill(*child);
    if (test->directory && getenv("MEMTRACE_TEST_KEEP"))
        fprintf(stderr, "kept %s\n", test->directory);
    else if (test->directory)
        result = nftw(test->directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    array_each (name, &test->variables)
        unsetenv(*name);
    array_each (document, &test->documents)
        json_decref(*document);
    array_each (memory, &test->memory)
        free(*memory);
    array_free(&test->children);
    array_free(&test->variables);
    array_free(&test->documents);
    array_free(&test->memory);
    return result;
}

static char *instance_name(const struct test_row *row, const struct variant *variant)
{
    if (row->ways == GLIBC_ATTACHED)
        return text_copy(row->name);
    return text_format("%s (%s, %s, %s%s%s)", row->name, variant->jemalloc ? "jemalloc" : "glibc",
                       variant->launched ? "launched" : "attached",
                       variant->heap ? variant->heap : "auto", variant->without ? ", without " : "",
                       variant->without ? variant->without : "");
}

/* MEMTRACE_TEST_SANITIZED lists the programs that a sanitized pass runs too. The plain pass then
 * runs only the ways that the other leaves out. */
static bool runs_in_this_pass(bool is_its_turn)
{
    if (getenv("MEMTRACE_TEST_LONG"))
        return true;
#ifdef __SANITIZE_ADDRESS__
    return is_its_turn;
#else
    const char *sanitized = getenv("MEMTRACE_TEST_SANITIZED");
    char *word = text_format(" %s ", program_invocation_name);
    bool is_left = !is_its_turn || !sanitized || !strstr(sanitized, word);

    free(word);
    return is_left;
#endif
}

/* The sanitized pass runs a test once in each heap mode. Its other ways take turns with the rows.
 */
static bool is_chosen(const struct test_row *row, size_t turn, const struct variant *variant)
{
    size_t alike = 0, position = 0;

    for (const struct variant *other = variants; other < variants + COUNT_OF(variants); other++) {
        if (!(row->ways & other->way) ||
            strcmp(other->heap ? other->heap : "", variant->heap ? variant->heap : "") != 0)
            continue;
        position += other < variant;
        alike++;
    }
    return row->ways & variant->way && alike && runs_in_this_pass(position == turn % alike);
}

int tests_run(const struct test_row *rows, size_t count)
{
    struct instance *instances = memory_new(count * COUNT_OF(variants), sizeof(*instances));
    struct CMUnitTest *tests = memory_new(count * COUNT_OF(variants), sizeof(*tests));
    size_t total = 0;

    for (const struct test_row *row = rows; row < rows + count; row++) {
        for (size_t i = 0; i < COUNT_OF(variants); i++) {
            if (!is_chosen(row, (size_t)(row - rows), &variants[i]))
                continue;
            struct instance *instance = &instances[total];
            instance->row = row;
            instance->variant = &variants[i];
            instance->name = instance_name(row, &variants[i]);
            tests[total++] =
                (struct CMUnitTest){instance->name, run_instance, NULL, clean_up, instance};
        }
    }
    signal(SIGPIPE, SIG_IGN);
    umask(022);
    int failed = _cmocka_run_group_tests("integration", tests, total, NULL, NULL);
    for (size_t i = 0; i < total; i++)
        free(instances[i].name);
    free(tests);
    free(instances);
    return failed != 0;
}
