/* Without multi links, probes are defined in tracefs, which the whole machine shares. None may stay
 * there for longer than it is needed. Each takes a while to delete, so these trace one site. */
#include "tests/support/modes.h"
#include "trace/kernel/tracefs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define ONE_SITE "--heap", "off", "-i", "100ms", "--stop-on", "go_on"

/* Through a mount of its own, since opening tracefs as memtrace does would delete orphans. */
static size_t count_definitions(struct test *test, uint64_t owner)
{
    const char *list = command_output(
        test, WORDS("unshare", "--mount", "sh", "-c",
                    "mount -t tracefs none \"$0\" && cat \"$0/uprobe_events\"", test->directory));

    return text_occurrences(list, test_format(test, "p:memtrace_%" PRIx64 "/", owner));
}

static void await_definitions(struct test *test, uint64_t owner, size_t count)
{
    for (uint64_t deadline = 0; count_definitions(test, owner) != count;)
        test_wait(&deadline, "definitions to be deleted");
}

struct owner {
    struct trace *trace;
    pid_t guard;
    uint64_t id;
};

/* The id is the byte of the guard's write lock, with which that line of fdinfo ends. */
static struct owner owner_of(struct trace *trace)
{
    struct test *test = trace->test;
    struct owner owner = {trace, trace_guard(trace), 0};
    char *lock = command_output(test, WORDS("grep", "-rsh", "OFDLCK.*WRITE",
                                            test_format(test, "/proc/%d/fdinfo", owner.guard)));

    owner.id = strtoull(strrchr(lock, ' '), NULL, 10);
    assert_true(count_definitions(test, owner.id) > 0);
    return owner;
}

static struct child *start_target(struct test *test)
{
    struct child *target = child_start(test, WORDS(target_path(test, "hazards"), "go_on"));

    test_setenv(test, "MEMTRACE_WITHOUT", "multi-links");
    target_await(target);
    return target;
}

static struct owner start_trace(struct test *test)
{
    return owner_of(modal_attach(test, start_target(test), WORDS(ONE_SITE)));
}

/* It has no program once it has ended, whether or not anyone has waited for it. */
static void await_end(struct test *test, pid_t guard)
{
    const char *program = test_format(test, "/proc/%d/exe", guard);

    for (uint64_t deadline = 0; !access(program, F_OK);)
        test_wait(&deadline, "the guard to end");
}

static void none_is_left_after_an_interrupt_or_a_kill(struct test *test)
{
    static const int signals[] = {SIGINT, SIGKILL};

    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct owner owner = start_trace(test);

        assert_int_equal(kill(-owner.trace->memtrace->pid, signals[i]), 0);
        child_wait(test, owner.trace->memtrace);
        await_end(test, owner.guard);
        assert_int_equal(count_definitions(test, owner.id), 0);
    }
}

static void none_is_left_by_a_guard_that_was_killed(struct test *test)
{
    struct owner owner = start_trace(test);

    assert_int_equal(kill(owner.guard, SIGKILL), 0);
    trace_stop(owner.trace, SIGINT);
    assert_int_equal(count_definitions(test, owner.id), 0);
}

/* Neither definition is in use, so only its owner's lock protects it. The memtrace runs in a pid
 * namespace, where it can see no owner's process. */
static void the_next_trace_deletes_only_those_of_dead_owners(struct test *test)
{
    int file = open(target_path(test, "hazards"), O_RDONLY | O_CLOEXEC);
    struct tracefs alive, dead;

    assert_int_equal(tracefs_open(&alive), 0);
    assert_int_equal(tracefs_open(&dead), 0);
    assert_true(tracefs_define(&alive, 1, file, 0, 0) > 0);
    assert_true(tracefs_define(&dead, 1, file, 0, 0) > 0);
    close(file);
    close(dead.definitions);
    close(dead.root);

    test_setenv(test, "MEMTRACE_WITHOUT", "multi-links");
    child_finish(test, trace_spawn(test, WORDS("unshare", "--pid", "--fork", "--mount-proc"),
                                   WORDS("--heap", "off", "--", "true"))
                           ->memtrace);

    size_t spared = count_definitions(test, alive.owner),
           left = count_definitions(test, dead.owner);
    tracefs_close(&alive);
    assert_int_equal(spared, 1);
    assert_int_equal(left, 0);
}

/* The first to go are those of the child that memtrace timed its traps on. */
static void they_go_when_their_process_exits_or_gets_a_debugger(struct test *test)
{
    struct owner owner = start_trace(test);
    pid_t target = owner.trace->target->pid;

    await_definitions(test, owner.id, 1);
    assert_int_equal(ptrace(PTRACE_ATTACH, target, NULL, NULL), 0);
    assert_int_equal(waitpid(target, NULL, 0), target);
    await_definitions(test, owner.id, 0);
    assert_false(child_has_ended(owner.trace->memtrace));
    assert_int_equal(ptrace(PTRACE_DETACH, target, NULL, NULL), 0);
    await_definitions(test, owner.id, 1);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(none_is_left_after_an_interrupt_or_a_kill),
        TEST(none_is_left_by_a_guard_that_was_killed),
        TEST(the_next_trace_deletes_only_those_of_dead_owners),
        TEST(they_go_when_their_process_exits_or_gets_a_debugger),
    };

    return tests_run(tests, COUNT_OF(tests));
}
