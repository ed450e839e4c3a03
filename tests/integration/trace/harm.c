/* Whatever happens to memtrace, the target goes on as it would have, and nothing stays behind. */
#include "tests/support/modes.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STEADY "*;main;play;steady;repeat;kept"

MODAL(a_seccomp_allow_list_does_not_kill_the_target)
{
    struct trace *trace =
        modal_start(test, WORDS(target_path(test, "victim"), "confine", "steady"), mode->options);

    trace_pass_site(trace, "kept");
    trace_finish(trace);
    assert_traced(trace, mode, STEADY);
}

/* A third leaves half way, and must take only its own probes with it. */
MODAL(two_memtraces_trace_one_target)
{
    struct child *target = child_start(test, WORDS(target_path(test, "victim"), "steady"));

    target_await(target);
    struct trace *first = modal_attach(test, target, mode->options);
    struct trace *leaver = modal_attach(test, target, exact_mode.options);
    struct trace *second = modal_attach(test, target, exact_mode.options);
    target_resume(target);
    trace_await_site(leaver, "kept");
    trace_stop(leaver, SIGINT);
    trace_pass_site(first, "kept");
    trace_finish(first);
    trace_finish(second);
    assert_traced(first, mode, STEADY);
    assert_traced(second, &exact_mode, STEADY);
    assert_nothing_lost(first);
    assert_nothing_lost(second);
}

/* ---- Killing memtrace ---- */

static const struct kind {
    const char *label; /* in fdinfo */
    int (*next_id)(uint32_t after, uint32_t *id);
} kinds[] = {
    {"\nprog_id:", bpf_prog_get_next_id},
    {"\nmap_id:", bpf_map_get_next_id},
    {"\nlink_id:", bpf_link_get_next_id},
};

struct held {
    const struct kind *kind;
    uint32_t id;
};

struct holdings {
    ARRAY(struct held) list;
};

/* Descriptors come and go meanwhile. */
static void note_holdings(struct test *test, pid_t pid, struct holdings *out)
{
    glob_t paths = {0};

    glob(test_format(test, "/proc/%d/fdinfo/*", pid), GLOB_NOSORT, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char text[4096] = "";
        int fd = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);

        if (fd < 0)
            continue;
        ssize_t length = read(fd, text, sizeof(text) - 1);
        close(fd);
        for (const struct kind *kind = kinds; length > 0 && kind < kinds + COUNT_OF(kinds);
             kind++) {
            const char *at = strstr(text, kind->label);

            if (at)
                *array_add(&out->list) =
                    (struct held){kind, (uint32_t)strtoul(at + strlen(kind->label), NULL, 10)};
        }
    }
    globfree(&paths);
}

static bool exists(const struct held *held)
{
    uint32_t id;

    return !held->kind->next_id(held->id - 1, &id) && id == held->id;
}

static void await_release(const struct holdings *holdings)
{
    uint64_t deadline = 0;

    array_each (held, &holdings->list) {
        while (exists(held))
            test_wait(&deadline, held->kind->label + 1);
    }
}

static struct trace *spawn_on(struct test *test, const struct child *target,
                              const struct mode *mode)
{
    const char *pid = test_format(test, "%d", target->pid);

    return trace_spawn(test, NULL, test_join(test, mode->options, WORDS("-q", "-p", pid)));
}

/* Shows that what is looked for can be found, and gives the time that memtrace takes to start. */
static uint64_t rehearse(struct test *test, struct child *target, struct holdings *holdings)
{
    uint64_t began = clock_now_ns();
    struct trace *trace = spawn_on(test, target, &exact_mode);
    unsigned found = 0;

    trace_await_start(trace);
    uint64_t start_ns = clock_now_ns() - began;
    note_holdings(test, trace->memtrace->pid, holdings);
    array_each (held, &holdings->list)
        found |= exists(held) << (held->kind - kinds);
    assert_int_equal(found, (1U << COUNT_OF(kinds)) - 1);
    child_kill(trace->memtrace);
    return start_ns;
}

/* Half of the moments fall into start-up, and the others into the first intervals. */
static void kill_at_random(struct test *test, int times)
{
    const char *const *command = WORDS(target_path(test, "victim"), "endure");
    struct child *untraced = child_start(test, command), *target = child_start(test, command);
    struct holdings holdings = {0};
    uint64_t seed = 4;

    target_resume(untraced);
    const char *expected = strstr(child_finish(test, untraced), "sum ");
    target_resume(target);
    target_await(target);

    uint64_t start_ns = rehearse(test, target, &holdings);
    for (int i = 0; i < times; i++) {
        struct trace *trace = spawn_on(test, target, i % 4 < 2 ? &exact_mode : &windowed_mode);

        if (i % 2)
            trace_await_start(trace);
        usleep((useconds_t)(random_next(&seed) % (i % 2 ? 150 * NS_PER_MS : start_ns) / NS_PER_US));
        note_holdings(test, trace->memtrace->pid, &holdings);
        assert_false(child_has_ended(trace->memtrace));
        child_kill(trace->memtrace);
        /* It answers once its code has no breakpoint. */
        target_resume(target);
        target_await(target);
    }
    await_release(&holdings);
    array_free(&holdings.list);
    assert_string_equal(strstr(child_finish(test, target), "sum "), expected);
}

static void killing_memtrace_at_12_moments_leaves_no_trace(struct test *test)
{
    kill_at_random(test, 12);
}

static void killing_memtrace_at_200_moments_leaves_no_trace(struct test *test)
{
    test_is_long();
    kill_at_random(test, 200);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_MODES(GLIBC_ATTACHED | GLIBC_LAUNCHED, a_seccomp_allow_list_does_not_kill_the_target),
        TEST_MODES(GLIBC_ATTACHED, two_memtraces_trace_one_target),
        TEST(killing_memtrace_at_12_moments_leaves_no_trace),
        TEST(killing_memtrace_at_200_moments_leaves_no_trace),
    };

    return tests_run(tests, COUNT_OF(tests));
}
