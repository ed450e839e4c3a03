/* Calls end at probed instructions. That harms no process which a return probe would kill, and
 * misses no call unless it says so. */
#include "tests/support/modes.h"

#include "binary/elf/linkage.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A CPU sample could name a site before any probe has seen it. */
static const struct mode default_mode = {false, WORDS("-i", "100ms", "--cpu", "off")};

static void trace_rounds(struct test *test, const struct mode *mode, const char *scenario)
{
    struct trace *trace =
        modal_start(test, WORDS(target_path(test, "interrupted"), scenario), mode->options);

    /* A busy process is soon traced in windows, and only then is mmap probed. */
    if (mode == &default_mode)
        child_await(trace->memtrace, trace->json_path, "\"windowed\"", 2);
    trace_pass_site(trace, "kept");
    trace_finish(trace);
    assert_contains(trace->output, "done");
    if (mode->exact) {
        assert_ledger(trace);
        assert_nothing_lost(trace);
    }
}

static void check_handlers(struct test *test, const struct mode *mode)
{
    trace_rounds(test, mode, "handler_maps");
    trace_rounds(test, mode, "handler_allocates");
}

static void a_handler_on_a_higher_stack_survives_the_defaults(struct test *test)
{
    check_handlers(test, &default_mode);
}

static void a_handler_on_a_higher_stack_is_counted_exactly(struct test *test)
{
    check_handlers(test, &exact_mode);
}

static void a_handler_on_a_higher_stack_survives_without_multi_links(struct test *test)
{
    /* The other two names change nothing, and must still be accepted. */
    test_setenv(test, "MEMTRACE_WITHOUT", "multi-links,session-links,return-probes");
    trace_rounds(test, &windowed_mode, "handler_maps");
    trace_rounds(test, &exact_mode, "handler_allocates");
}

/* The kernel gives the return probes of any tracer to each process that traps at their site. */
static void a_handler_on_a_higher_stack_survives_the_trace_of_a_neighbour(struct test *test)
{
    struct child *neighbour = child_start(test, WORDS(target_path(test, "victim"), "steady"));

    target_resume(neighbour);
    struct trace *other = modal_attach(test, neighbour, exact_mode.options);
    trace_rounds(test, &default_mode, "handler_maps");
    trace_stop(other, SIGINT);
}

static void a_call_that_such_a_handler_interrupts_keeps_its_result(struct test *test)
{
    struct trace *trace =
        trace_start(test, WORDS(target_path(test, "interrupted"), "handler_takes"),
                    WORDS("--allocator", "alloc=pool_take"));

    trace_finish(trace);
    assert_nothing_lost(trace);

    struct folded *live = folded_view(trace, "live", "requested");
    assert_sum(live, "*;run_thread;taking_thread", 50 * 30);
    assert_sum(live, "*;taking_thread;pool_take;*;taking_handler", 50 * 7);
}

static void so_does_one_whose_handler_disarms_its_stack(struct test *test)
{
    test_setenv(test, "AUTODISARM", "1");
    a_call_that_such_a_handler_interrupts_keeps_its_result(test);
}

static void syscall_user_dispatch_sees_no_foreign_call(struct test *test)
{
    if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0))
        test_skip("this kernel has no syscall user dispatch");
    trace_rounds(test, &windowed_mode, "dispatch");
    trace_rounds(test, &exact_mode, "dispatch");
}

static uint64_t offset_of(const char *path, const char *function)
{
    struct table wanted = TABLE_OF(bool);
    struct object *object;
    uint64_t offset = 0;

    assert_int_equal(object_open(path, path, -1, &object), 0);
    table_put(&wanted, linkage_key("", function));

    struct table found = linkage_definitions(object, &wanted);
    const struct symbol_definition *definition = table_find(&found, linkage_key("", function));
    assert_true(definition && object_offset_of(object, definition->address, &offset));
    table_free(&found);
    table_free(&wanted);
    object_release(object);
    return offset;
}

/* Gives a perf event that counts the function's returns. */
static int count_returns(struct test *test, const char *path, const char *function, pid_t pid)
{
    const char *type = file_read(test, "/sys/bus/event_source/devices/uprobe/type");
    struct perf_event_attr event = {.type = (uint32_t)strtoul(type, NULL, 10),
                                    .size = sizeof(event),
                                    .config = 1, /* a return probe */
                                    .uprobe_path = (uintptr_t)path,
                                    .probe_offset = offset_of(path, function)};
    int fd = (int)syscall(SYS_perf_event_open, &event, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    assert_true(fd >= 0);
    return fd;
}

static void the_return_probes_of_another_tracer_change_no_figure(struct test *test)
{
    const char *program = file_path(test, "classes");

    command_output(test, WORDS("cp", TEST_TARGETS "/allocators/classes-glibc-static", program));

    struct child *target = child_start(test, WORDS(program, "unaligned"));
    target_await(target);
    int events[] = {count_returns(test, program, "malloc", target->pid),
                    count_returns(test, program, "unaligned", target->pid)};
    struct trace *trace = trace_attach(test, target, NULL);
    target_resume(target);
    trace_finish(trace);
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        uint64_t returns = 0;

        assert_int_equal(read(events[i], &returns, sizeof(returns)), sizeof(returns));
        assert_true(returns > 0);
        close(events[i]);
    }
    assert_ledger(trace);
    assert_nothing_lost(trace);
}

static struct trace *trace_forwarded(struct test *test, const char *build, const char *scenario)
{
    const char *program = test_format(test, "%s/returns/forwarded-%s", TEST_TARGETS, build);
    struct trace *trace = trace_start(test, WORDS(program, scenario), NULL);

    trace_finish(trace);
    assert_null(strstr(trace->memtrace->err, "may be missed"));
    return trace;
}

static void a_wrapper_is_followed_through_its_jumps(struct test *test)
{
    for (const char *const *build = WORDS("plain", "bare"); *build; build++) {
        struct trace *trace = trace_forwarded(test, *build, "followed");
        struct folded *live = folded_view(trace, "live", "requested");

        assert_nothing_lost(trace);
        assert_sum(live, "*;main;play;followed;by_malloc", 10 * 100);
        assert_sum(live, "*;main;play;followed;by_calloc", 10 * 2000);
        assert_sum(live, "*;main;play;followed;by_realloc", 10 * 30000);
        assert_sum(folded_view(trace, "alloc", "count"), "*;followed;*", 40);
    }
}

static void each_call_whose_end_is_missed_counts_as_a_loss(struct test *test)
{
    assert_int_equal(
        document_number(trace_forwarded(test, "plain", "escaping")->summary, "losses.returns"), 11);
}

static void a_function_that_cannot_be_probed_counts_as_a_loss(struct test *test)
{
    struct trace *trace =
        trace_start(test, WORDS(TEST_TARGETS "/returns/forwarded-ifunc", "followed"), NULL);

    trace_finish(trace);
    assert_contains(trace->memtrace->err, "pvalloc may be missed");
    assert_int_equal(document_number(trace->summary, "losses.unprobed"), 1);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(a_handler_on_a_higher_stack_survives_the_defaults),
        TEST(a_handler_on_a_higher_stack_is_counted_exactly),
        TEST(a_handler_on_a_higher_stack_survives_without_multi_links),
        TEST(a_handler_on_a_higher_stack_survives_the_trace_of_a_neighbour),
        TEST(a_call_that_such_a_handler_interrupts_keeps_its_result),
        TEST(so_does_one_whose_handler_disarms_its_stack),
        TEST(syscall_user_dispatch_sees_no_foreign_call),
        TEST(the_return_probes_of_another_tracer_change_no_figure),
        TEST_IN(GLIBC_ATTACHED | GLIBC_LAUNCHED, a_wrapper_is_followed_through_its_jumps),
        TEST(each_call_whose_end_is_missed_counts_as_a_loss),
        TEST(a_function_that_cannot_be_probed_counts_as_a_loss),
    };

    return tests_run(tests, COUNT_OF(tests));
}
