/* Debian's own programs, as they are shipped. */
#include "tests/support/harness.h"

#include <signal.h>
#include <stdlib.h>

static void assert_nearly_all_whole(const struct trace *trace)
{
    struct folded *counts = folded_view(trace, "alloc", "count");
    int64_t all = trace_total(trace, "allocations");
    int64_t whole = trace_total(trace, "whole_stack_allocations");

    assert_nothing_lost(trace);
    assert_in_range(whole, all - all / 1000, all);
    assert_sum(counts, "*", all);
    assert_sum(counts, "[truncated]*", all - whole);
}

/* `root` is a frame near the program's entry, which shows that "whole" is true. */
static void assert_agrees_with_valgrind(struct test *test, const char *const *command,
                                        const char *root)
{
    const char *const *valgrind = WORDS("valgrind", "--undef-value-errors=no", "--leak-check=no",
                                        "--keep-stacktraces=none", "--read-inline-info=no");
    struct child *peer = child_start(test, test_join(test, valgrind, command));
    struct trace *trace = trace_launch(test, command, NULL);

    trace_finish(trace);
    assert_string_equal(trace->output, child_finish(test, peer));
    int64_t expected = text_number(peer->err, "total heap usage:");
    assert_true(expected > 100000);
    assert_in_range(trace_total(trace, "allocations"), expected - expected / 1000,
                    expected + expected / 1000);
    assert_nearly_all_whole(trace);
    assert_true(folded_sum(folded_export(trace, WORDS("--view", "alloc", "--weight", "count",
                                                      "--interpreter-frames")),
                           root) > expected / 100 * 99);
}

static void sqlite3_allocates_as_often_as_valgrind_says(struct test *test)
{
    const char *script =
        "create table t(k text primary key, v);"
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)"
        "insert into t select printf('key %d', i * 7919 % 20011), hex(i) from n;"
        "select count(*), max(upper(k) || lower(v)) from t;";

    /* With a lookaside buffer, most blocks would not come from malloc. */
    assert_agrees_with_valgrind(
        test,
        WORDS("/usr/bin/sqlite3", "-lookaside", "0", "0", "-init", "/dev/null", ":memory:", script),
        "*;__libc_start_call_main;*");
}

static void python3_allocates_as_often_as_valgrind_says(struct test *test)
{
    /* _json is loaded with dlopen or built in, as the distribution chooses. */
    const char *script = "import _json\n"
                         "table = {str(i): [i, i * 0.5] for i in range(30000)}\n"
                         "print(sum(len(_json.encode_basestring(key)) for key in table))\n";

    test_setenv(test, "PYTHONMALLOC", "malloc");
    test_setenv(test, "PYTHONHASHSEED", "0");
    assert_agrees_with_valgrind(test, WORDS("/usr/bin/python3", "-S", "-B", "-c", script),
                                "*;Py_BytesMain;*");
}

static void redis_under_load_has_whole_stacks(struct test *test)
{
    const char *socket = file_path(test, "redis.sock");
    struct child *server = child_start(test, WORDS("redis-server", "--port", "0", "--unixsocket",
                                                   socket, "--save", "", "--dir", test->directory));

    child_await(server, server->out_path, "eady to accept connections", 1);
    struct trace *trace = trace_attach(test, server, WORDS("-i", "500ms", "-T", "10"));
    command_output(test, WORDS("redis-benchmark", "-s", socket, "-q", "-n", "10000", "-c", "10",
                               "-r", "1000000", "-t", "set,get,lpush,sadd"));
    int64_t keys =
        strtoll(command_output(test, WORDS("redis-cli", "-s", socket, "dbsize")), NULL, 10);
    trace_stop(trace, SIGINT);

    assert_nearly_all_whole(trace);
    /* Each key but the list and the set came from SET, and holds an entry and a copy of its name.
     * The few blocks beyond those are hash tables. */
    assert_true(keys > 9000);
    assert_in_range(folded_sum(folded_view(trace, "live", "count"),
                               "*;main;aeMain;*;setGenericCommand;setKey*"),
                    2 * (keys - 2), 2 * (keys - 2) + 10);
    assert_contains(trace->reports, "setGenericCommand");
    assert_string_equal(command_output(test, WORDS("redis-cli", "-s", socket, "ping")), "PONG\n");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(GLIBC_LAUNCHED, sqlite3_allocates_as_often_as_valgrind_says),
        TEST_IN(GLIBC_LAUNCHED, python3_allocates_as_often_as_valgrind_says),
        TEST_IN(JEMALLOC_ATTACHED, redis_under_load_has_whole_stacks),
    };

    return tests_run(tests, COUNT_OF(tests));
}
