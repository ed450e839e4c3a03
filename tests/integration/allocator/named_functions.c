/* --allocator traces the functions that it is given, and refuses what it cannot probe safely. */
#include "tests/support/harness.h"

#include <stdlib.h>
#include <string.h>

static const char pool[] = TEST_TARGETS "/allocators/pool";
static const char static_program[] = TEST_TARGETS "/allocators/classes-glibc-static";

static long offset_of(struct test *test, const char *path, const char *function)
{
    const char *label = "(File Offset: ";
    const char *script = "at=$(nm \"$1\" | awk -v name=\"$2\" '$3 == name {print \"0x\" $1}'); "
                         "objdump -dF --start-address=$at --stop-address=$((at + 1)) \"$1\"";
    const char *listing = command_output(test, WORDS("sh", "-c", script, "sh", path, function));

    assert_contains(listing, label);
    return strtol(strstr(listing, label) + strlen(label), NULL, 16);
}

static void a_pool_that_throws_and_uses_malloc_counts_once(struct test *test)
{
    struct trace *trace = trace_start(test, WORDS(pool, "use"),
                                      WORDS("--allocator", "alloc=pool_get(_,size)", "--allocator",
                                            "free=pool:pool_put(_, ptr)", "--allocator",
                                            "realloc=pool_grow(_,size,ptr)"));

    trace_finish(trace);
    assert_nothing_lost(trace);
    assert_int_equal(text_number(trace->output, "caught"), 100);
    struct folded *live = folded_view(trace, "live", "requested");
    assert_sum(live, "*;kept()", 100 * 1000);
    assert_sum(live, "*;grown()", 100 * 70);
    assert_sum(live, "*", 100 * 1070);
    assert_int_equal(trace_total(trace, "allocations"), 400);
    assert_int_equal(trace_total(trace, "frees"), 200);
    assert_int_equal(trace_total(trace, "older_frees"), 0);
}

static void check_stripped(struct test *test, const char *program)
{
    static const char *const functions[][3] = {{"alloc", "malloc", ""},
                                               {"free", "free", ""},
                                               {"realloc", "realloc", ""},
                                               {"alloc", "calloc", "(count,size)"}};
    const char *stripped = file_path(test, "stripped");
    const char *const *options = NULL;

    command_output(test, WORDS("strip", "-o", stripped, program));
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        const char *value = test_format(test, "%s=%#lx%s", functions[i][0],
                                        offset_of(test, program, functions[i][1]), functions[i][2]);
        options = test_join(test, options, WORDS("--allocator", value));
    }

    struct trace *trace = trace_start(test, WORDS(stripped, "unaligned"), options);
    trace_finish(trace);
    assert_nothing_lost(trace);
    assert_int_equal(trace_total(trace, "allocations"), ledger_total(trace, "alloc", "count"));
    assert_int_equal(trace_total(trace, "live_requested"),
                     ledger_total(trace, "live", "requested"));
}

static void a_stripped_static_program_is_traced_by_offsets(struct test *test)
{
    check_stripped(test, static_program);
}

static void so_is_one_that_has_musl(struct test *test)
{
    check_stripped(test, TEST_TARGETS "/allocators/classes-musl-static");
}

static void refused(struct test *test, const char *program, const char *value, int status,
                    const char *message)
{
    struct child *memtrace = child_wait(
        test, child_start(test, WORDS(TEST_MEMTRACE, "--no-record", "--allocator", "free=free",
                                      "--allocator", value, "--", program)));

    assert_contains(memtrace->err, message);
    assert_int_equal(memtrace->status, status);
    assert_string_equal(memtrace->out, "");
}

static void bad_syntax_is_wrong_usage(struct test *test)
{
    static const char *const cases[][2] = {
        {"pool_get", "does not begin with a role"},
        {"alloc=", "a name is empty"},
        {"alloc=:f", "a name is empty"},
        {"alloc=Pool::get", "must be mangled"},
        {"alloc=1234", "hexadecimal"},
        {"alloc=0x", "hexadecimal"},
        {"alloc=f(", "unknown argument"},
        {"alloc=f(size", "parenthesis"},
        {"alloc=f(size,size)", "repeated"},
        {"alloc=f(ptr,size)", "does not suit"},
        {"realloc=f(ptr)", "missing"},
        {"alloc=f(_,_,_,_,_,_,size)", "first six"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        refused(test, pool, cases[i][0], 2, cases[i][1]);
}

static void what_cannot_be_probed_safely_is_refused(struct test *test)
{
    long start = offset_of(test, pool, "pool_get");
    const char *marked = file_path(test, "marked-as-go");

    refused(test, pool, "alloc=pool_got", 1, "defines no function pool_got");
    refused(test, pool, "alloc=libnone.so:pool_get", 1, "no file called libnone.so");
    refused(test, pool, "alloc=libc.so:pool_get", 1, "libc.so defines no function");
    refused(test, pool, "alloc=0x10", 1, "not in the code");
    refused(test, pool, "alloc=free", 1, "described otherwise");
    refused(test, pool, test_format(test, "alloc=%#lx", start + 1), 1,
            test_format(test, "starts at offset %#lx", start));
    command_output(test,
                   WORDS("objcopy", "--rename-section", ".comment=.go.buildinfo", pool, marked));
    refused(test, marked, "alloc=pool_get", 1, "a Go program");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(GLIBC_ATTACHED | GLIBC_LAUNCHED, a_pool_that_throws_and_uses_malloc_counts_once),
        TEST(a_stripped_static_program_is_traced_by_offsets),
        TEST(so_is_one_that_has_musl),
        TEST(bad_syntax_is_wrong_usage),
        TEST(what_cannot_be_probed_safely_is_refused),
    };

    return tests_run(tests, COUNT_OF(tests));
}
