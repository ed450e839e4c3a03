/* fork, vfork and exec, with and without --follow. */
#include "tests/support/modes.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static json_t *processes_of(const struct trace *trace)
{
    return json_object_get(trace->summary, "processes");
}

static size_t processes_with(const struct trace *trace, const char *key, const char *pattern)
{
    size_t index, count = 0;
    json_t *process;

    json_array_foreach(processes_of(trace), index, process)
    {
        const char *text = json_string_value(json_object_get(process, key));

        count += text && text_matches(text, pattern);
    }
    return count;
}

static struct folded *allocations_of(const struct trace *trace, int64_t pid)
{
    return folded_export(trace, WORDS("--view", "alloc", "--weight", "count", "--pid",
                                      test_format(trace->test, "%d", (int)pid)));
}

MODAL(children_are_neither_counted_nor_left_with_breakpoints)
{
    struct trace *trace = modal_start(
        test, WORDS(target_path(test, "family"), "fork_unwatched", "vfork_unwatched", "steady"),
        mode->options);

    trace_pass_site(trace, "steady");
    trace_finish(trace);
    assert_traced(trace, mode, "*;steady;repeat;in_parent");
    assert_nothing_lost(trace);
    assert_sum(folded_view(trace, "alloc", "count"), "*;unwatched", 0);
    assert_int_equal(json_array_size(processes_of(trace)), 1);
    if (!mode->exact)
        return;
    /* The parent had them all along, so the children's check could have failed. */
    assert_contains(trace->output, "breakpoints 1\n");
    assert_int_equal(trace_total(trace, "frees"), 0);
}

static struct trace *trace_exec_of(struct test *test, const struct mode *mode, const char *first,
                                   const char *scenario, const char *next)
{
    test_setenv(test, "NEXT_PROGRAM", test_format(test, "%s/%s", TEST_TARGETS, next));
    struct trace *trace =
        modal_start(test, WORDS(target_path(test, first), scenario), mode->options);

    trace_pass_site(trace, "in_parent");
    target_resume(trace->target);
    trace_pass_site(trace, "warming_up");
    trace_pass_site(trace, "after_exec");
    trace_finish(trace);
    assert_traced(trace, mode, "*;main;play;successor;repeat;after_exec");
    assert_int_equal(json_array_size(processes_of(trace)), 2);
    assert_sum(folded_view(trace, "live", "count"), "*;in_parent", 0);
    if (mode->exact)
        assert_sum(folded_view(trace, "alloc", "count"), "*;in_parent",
                   text_number(trace->output, "before exec"));
    return trace;
}

static struct trace *trace_exec(struct test *test, const struct mode *mode, const char *scenario,
                                const char *next)
{
    return trace_exec_of(test, mode, "family", scenario, next);
}

MODAL(an_exec_starts_a_new_heap)
{
    assert_nothing_lost(trace_exec(test, mode, "exec", "family"));
}

MODAL(an_exec_to_another_allocator_is_followed)
{
    struct trace *trace = trace_exec(test, mode, "exec", "family-jemalloc");

    assert_at_most_late(trace);
    assert_int_equal(processes_with(trace, "allocator", "*jemalloc*"), 1);
}

static void an_exec_away_from_what_hid_glibc_is_followed(struct test *test)
{
    for (const char *const *first = WORDS("allocators/family-wrapper", "family-jemalloc"); *first;
         first++) {
        struct trace *trace = trace_exec_of(test, &exact_mode, *first, "exec", "family");

        assert_at_most_late(trace);
        assert_int_equal(processes_with(trace, "allocator", "glibc"), 1);
    }
}

/* The wrapper aborts if a return probe cuts its own walk short. */
static void a_wrapper_of_malloc_counts_once_and_keeps_its_stacks(struct test *test)
{
    struct trace *trace = trace_exec(test, &exact_mode, "exec", "allocators/family-wrapper");

    assert_sum(folded_view(trace, "alloc", "count"), "*;after_exec;malloc", 0);
}

static void a_trigger_that_an_exec_leaves_behind_is_named(struct test *test)
{
    test_setenv(test, "NEXT_PROGRAM", TEST_TARGETS "/family-jemalloc");
    struct trace *trace = modal_start(test, WORDS(target_path(test, "family"), "exec"),
                                      WORDS("--scope", "in_parent", "--scope", "getenv"));

    trace_pass_site(trace, "in_parent");
    target_resume(trace->target);
    child_await(trace->memtrace, trace->memtrace->err_path, "where in_parent is not traced", 1);
    trace_stop(trace, SIGINT);
    assert_int_equal(text_occurrences(trace->memtrace->err, "is not traced"), 1);
}

MODAL(an_exec_by_another_thread_is_followed)
{
    assert_at_most_late(trace_exec(test, mode, "exec_in_thread", "family"));
}

MODAL(a_followed_child_has_its_own_heap)
{
    struct trace *trace =
        modal_start(test, WORDS(target_path(test, "family"), "fork_followed", "steady"),
                    test_join(test, mode->options, WORDS("--follow")));

    trace_pass_site(trace, "warming_up");
    trace_pass_site(trace, "in_child");
    trace_pass_site(trace, "in_parent");
    trace_finish(trace);
    assert_traced(trace, mode, "*;main;play;*;repeat;in_child");
    assert_at_most_late(trace);
    assert_int_equal(json_array_size(processes_of(trace)), 2);

    struct folded *child = allocations_of(trace, text_number(trace->output, "child"));
    assert_sum(child, "*;in_parent", 0);
    assert_sum(child, "*;in_child", folded_sum(folded_view(trace, "alloc", "count"), "*;in_child"));
}

/* Returns once the worker is running. It leaks all the time. */
static struct child *start_master(struct test *test)
{
    struct child *target = child_start(test, WORDS(target_path(test, "family"), "prefork"));

    target_resume(target);
    target_await(target);
    return target;
}

static int worker_of(struct test *test, const struct child *master)
{
    return (int)text_number(file_read(test, master->out_path), "child");
}

static void the_memory_of_a_worker_that_grows_is_recorded(struct test *test)
{
    struct child *target = start_master(test);
    struct trace *trace =
        modal_attach(test, target, test_join(test, exact_mode.options, WORDS("--budget", "50%")));
    int worker = worker_of(test, target);

    trace_await_rows(trace, test_format(test,
                                        "SELECT count(DISTINCT memory) > 1 FROM child WHERE pid = "
                                        "%d AND ancestor = %d AND name = 'family'",
                                        worker, target->pid));
    trace_stop(trace, SIGINT);

    const char *status = file_read(test, test_format(test, "/proc/%d/status", worker));
    assert_in_range(text_number(trace_query(trace, "SELECT max(memory) FROM child"), "") / 1024, 16,
                    text_number(status, "RssAnon:") + text_number(status, "VmSwap:"));
    assert_string_equal(trace_query(trace, "SELECT count(DISTINCT pid) FROM child"), "1\n");
}

static void a_worker_that_grows_is_named_with_its_command(struct test *test)
{
    test_is_long();

    struct child *target = start_master(test);
    struct trace *trace = modal_attach(test, target, WORDS("-i", "1s"));
    const char *command = test_format(test, "sudo memtrace -p %d", worker_of(test, target));

    child_await(trace->memtrace, trace->json_path, command, 3);
    trace_stop(trace, SIGINT);
    assert_contains(trace->memtrace->out, command);
    assert_contains(command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording)),
                    command);
}

static void descendants_from_before_the_attach_are_followed(struct test *test)
{
    struct child *target = start_master(test);
    struct trace *trace =
        modal_attach(test, target, test_join(test, exact_mode.options, WORDS("--follow")));
    target_resume(target);
    trace_pass_site(trace, "in_child");
    trace_finish(trace);
    assert_nothing_lost(trace);
    assert_int_equal(json_array_size(processes_of(trace)), 3);
    assert_sum(allocations_of(trace, text_number(trace->output, "child")), "*;prefork;*in_child",
               text_number(trace->output, "ledger in_child alloc count"));
}

#define LONG_NAME "started-by-a-long-name"

static void a_program_is_named_as_it_was_started(struct test *test)
{
    const char *file = file_path(test, "real-file");

    command_output(test, WORDS("strip", "-o", file, target_path(test, "family")));
    assert_int_equal(symlink(file, file_path(test, LONG_NAME)), 0);

    struct child *target =
        child_start(test, WORDS("env", "-C", test->directory, ("./" LONG_NAME), "retitle"));
    target_resume(target);
    target_await(target);
    const char *scan = command_output(
        test, WORDS(TEST_MEMTRACE, "scan", "-p", test_format(test, "%d", target->pid)));
    assert_contains(scan, LONG_NAME " (");
    assert_contains(scan, "[" LONG_NAME "+0x");

    struct trace *trace = modal_attach(test, target, exact_mode.options);
    trace_await_site(trace, "__libc_start_main");
    target_resume(target);
    trace_finish(trace);
    assert_contains(trace->memtrace->err, "tracing " LONG_NAME " (pid");
    assert_int_equal(processes_with(trace, "name", LONG_NAME), 1);
    assert_contains(trace->memtrace->out, "[" LONG_NAME "+0x");
    assert_null(strstr(trace->memtrace->out, "real-file"));
    assert_contains(trace->memtrace->err, "some frames of " LONG_NAME " have no names");
    assert_string_equal(
        trace_query(trace, "SELECT count(*) FROM module WHERE path LIKE '/%/real-file'"), "1\n");
}

MODAL(a_reused_pid_is_a_new_process)
{
    const char *const *command = WORDS("--follow", "--", target_path(test, "family"), "reuse_pid");
    struct trace *trace =
        trace_spawn(test, WORDS("unshare", "--pid", "--kill-child", "--mount-proc"),
                    test_join(test, mode->options, command));

    target_resume(trace->target);
    trace_pass_site(trace, "warming_up");
    trace_pass_site(trace, "in_child");
    /* The first child's last interval may name it too. */
    trace_await_intervals(trace, 2);
    trace_pass_site(trace, "warming_up");
    trace_pass_site(trace, "in_namesake");
    trace_finish(trace);
    assert_int_equal(text_occurrences(trace->output, "child 5000\n"), 2);
    assert_traced(trace, mode, "*;repeat;in_namesake");
    assert_int_equal(json_array_size(processes_of(trace)), 3);
}

/* Both recipes run at once. Each goes on when the test creates a file. */
static void each_job_of_a_parallel_make_has_its_own_heap(struct test *test)
{
    const char *makefile = file_path(test, "Makefile");
    const char *program = target_path(test, "family"), *directory = test->directory;

    file_write(
        makefile,
        test_format(test,
                    "all: steady successor\n"
                    "steady:\n\t@(echo; until [ -e %s/1 ]; do sleep .1; done; echo) | %s $@\n"
                    "successor:\n\t@(echo; until [ -e %s/1 ]; do sleep .1; done; echo;"
                    " until [ -e %s/2 ]; do sleep .1; done; echo) | %s $@\n",
                    directory, program, directory, directory, program));
    struct trace *trace =
        trace_launch(test, WORDS("env", "-u", "MAKEFLAGS", "make", "-j2", "-f", makefile),
                     test_join(test, exact_mode.options, WORDS("--follow", "-T", "0")));

    trace_await_site(trace, "in_parent");
    trace_await_site(trace, "warming_up");
    file_write(file_path(test, "1"), "");
    trace_await_site(trace, "after_exec");
    file_write(file_path(test, "2"), "");
    trace_finish(trace);
    /* The shells and sleeps come in bursts, which on a busy machine can cost some their stacks. */
    json_object_del(json_object_get(trace->summary, "losses"), "stacks");
    assert_at_most_late(trace);
    assert_int_equal(processes_with(trace, "name", "family"), 2);
    assert_sum(folded_view(trace, "live", "count"), "*;main;play;successor;repeat;after_exec",
               text_number(trace->output, "ledger after_exec live count"));
}

static void fetch(const struct sockaddr_un *address)
{
    static const char request[] = "GET / HTTP/1.0\r\n\r\n";
    char reply[1024] = "";
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    assert_int_equal(connect(fd, (const void *)address, sizeof(*address)), 0);
    assert_int_equal(write(fd, request, strlen(request)), strlen(request));
    assert_true(recv(fd, reply, sizeof(reply) - 1, MSG_WAITALL) > 0);
    close(fd);
    assert_contains(reply, "200 OK");
}

/* nginx makes one pool for each request, and nothing else has that pool's size. */
static void the_workers_of_nginx_are_followed(struct test *test)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *settings = file_path(test, "nginx.conf");

    strncpy(address.sun_path, file_path(test, "socket"), sizeof(address.sun_path) - 1);
    file_write(settings,
               test_format(test,
                           "daemon off; worker_processes 2; pid pid; error_log stderr notice;\n"
                           "events {} http { access_log off; request_pool_size 7776;\n"
                           "client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;\n"
                           "uwsgi_temp_path t; scgi_temp_path t;\n"
                           "server { listen unix:%s; return 200; } }\n",
                           address.sun_path));
    struct trace *trace = trace_launch(
        test, WORDS("/usr/sbin/nginx", "-e", "stderr", "-p", test->directory, "-c", settings),
        WORDS("--follow", "-q", "-i", "100ms", "--min-size", "7776", "--max-size", "7776"));

    child_await(trace->memtrace, trace->memtrace->err_path, "start worker process ", 2);
    trace_await_intervals(trace, 5);
    for (int i = 0; i < 100; i++)
        fetch(&address);

    pid_t master = (pid_t)text_number(file_read(test, file_path(test, "pid")), "");
    assert_true(master > 1);
    assert_int_equal(kill(master, SIGQUIT), 0);
    trace_finish(trace);
    assert_at_most_late(trace);
    assert_int_equal(processes_with(trace, "name", "nginx"), 3);
    assert_int_equal(trace_total(trace, "allocations"), 100);
    assert_int_equal(trace_total(trace, "whole_stack_allocations"), 100);
    assert_int_equal(trace_total(trace, "live_blocks"), 0);
    assert_sum(allocations_of(trace, master), "*", 0);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_MODES(ATTACHED, children_are_neither_counted_nor_left_with_breakpoints),
        TEST_MODES(GLIBC_ATTACHED, an_exec_starts_a_new_heap),
        TEST_MODES(GLIBC_ATTACHED, an_exec_to_another_allocator_is_followed),
        TEST(an_exec_away_from_what_hid_glibc_is_followed),
        TEST(a_wrapper_of_malloc_counts_once_and_keeps_its_stacks),
        TEST(a_trigger_that_an_exec_leaves_behind_is_named),
        TEST_MODES(GLIBC_ATTACHED, an_exec_by_another_thread_is_followed),
        TEST_MODES(EITHER_WAY, a_followed_child_has_its_own_heap),
        TEST(the_memory_of_a_worker_that_grows_is_recorded),
        TEST(a_worker_that_grows_is_named_with_its_command),
        TEST(descendants_from_before_the_attach_are_followed),
        TEST(a_program_is_named_as_it_was_started),
        TEST_MODES(GLIBC_ATTACHED, a_reused_pid_is_a_new_process),
        TEST(each_job_of_a_parallel_make_has_its_own_heap),
        TEST(the_workers_of_nginx_are_followed),
    };

    return tests_run(tests, COUNT_OF(tests));
}
