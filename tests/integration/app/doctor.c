/* `memtrace doctor` says whether tracing can work, and what to do when it cannot. */
#include "tests/support/harness.h"

#include <string.h>
#include <unistd.h>

static struct child *waiting(struct test *test, const char *const *command)
{
    struct child *target = child_start(test, command);

    target_await(target);
    return target;
}

static struct child *examine(struct test *test, pid_t pid)
{
    return child_wait(test, child_start(test, WORDS(TEST_MEMTRACE, "doctor", "-p",
                                                    test_format(test, "%d", pid))));
}

static void a_healthy_process_has_its_allocator_and_files_listed(struct test *test)
{
    struct child *target = waiting(test, WORDS(target_path(test, "names")));
    struct child *doctor = examine(test, target->pid);

    assert_int_equal(doctor->status, 0);
    assert_contains(doctor->out, test->jemalloc ? "jemalloc in /" : "glibc in /");
    assert_contains(doctor->out, test_format(test, "%s: unwind data, names and lines",
                                             target_path(test, "names")));
    assert_int_equal(text_occurrences(doctor->out, "prof.dump"), test->jemalloc);
    assert_true(text_number(doctor->out, "probe cost") > 0);
    assert_null(strstr(doctor->out, "FAIL"));
}

static void a_heap_that_scans_can_read_is_named(struct test *test)
{
    struct child *target = waiting(test, WORDS(target_path(test, "older")));

    assert_contains(examine(test, target->pid)->out, "its heap can be read: glibc");
}

static void each_gap_has_its_remedy(struct test *test)
{
    const char *program = file_path(test, "odd\033name");

    command_output(test, WORDS("objcopy", "--strip-all", "-R", ".eh_frame", "-R", ".eh_frame_hdr",
                               target_path(test, "jit"), program));
    test_setenv(test, "MEMTRACE_WITHOUT", "multi-links");

    struct child *target = waiting(test, WORDS("unshare", "--mount", program));
    struct child *doctor = examine(test, target->pid);
    assert_int_equal(doctor->status, 0);
    assert_contains(doctor->out, "odd\\x1bname: no unwind data, exported names only");
    assert_contains(doctor->out, "-> its stacks need frame pointers");
    assert_contains(doctor->out, "-> use --debug-dir");
    assert_contains(doctor->out, "no perf map");
    assert_contains(doctor->out, "note  multi links");
    assert_contains(doctor->out, "its own: mnt;");
    assert_null(strchr(doctor->out, '\033'));
}

static void what_would_stop_a_trace_fails(struct test *test)
{
    struct child *bare = child_start(test, WORDS(TEST_TARGETS "/freestanding/bare"));
    struct child *doctor = examine(test, bare->pid);

    assert_int_equal(doctor->status, 1);
    assert_contains(doctor->out, "FAIL  allocator");
    assert_contains(doctor->out, "note  scan");
    doctor = examine(test, INT32_MAX);
    assert_int_equal(doctor->status, 1);
    assert_contains(doctor->out, "no such process");
    test_setenv(test, "MEMTRACE_WITHOUT", "btf");
    doctor = child_wait(test, child_start(test, WORDS(TEST_MEMTRACE, "doctor")));
    assert_int_equal(doctor->status, 1);
    assert_contains(doctor->out, "CONFIG_DEBUG_INFO_BTF");
}

static void a_named_allocator_is_tried(struct test *test)
{
    const char *pid = test_format(test, "%d", waiting(test, WORDS(target_path(test, "jit")))->pid);
    const char *const *command = WORDS(TEST_MEMTRACE, "doctor", "-p", pid, "--allocator");
    const char *out =
        command_output(test, test_join(test, command, WORDS("alloc=call_slot(_,size)")));

    assert_null(strstr(out, "glibc in /"));
    command = test_join(test, command, WORDS("alloc=missing(size)"));
    assert_int_equal(child_wait(test, child_start(test, command))->status, 1);
}

static void without_root_it_still_examines_the_users_own_process(struct test *test)
{
    const char *memtrace = file_path(test, "memtrace"), *program = file_path(test, "names");

    command_output(test, WORDS("install", TEST_MEMTRACE, memtrace));
    command_output(test, WORDS("install", target_path(test, "names"), program));
    struct child *target = child_start_as(test, NOBODY, WORDS(program));
    target_await(target);

    const char *const *command =
        WORDS(memtrace, "doctor", "-p", test_format(test, "%d", target->pid));
    struct child *doctor = child_wait(test, child_start_as(test, NOBODY, command));
    assert_int_equal(doctor->status, 1);
    assert_contains(doctor->out, "run it with sudo");
    assert_contains(doctor->out, "glibc in /");
    assert_contains(doctor->out, "names: unwind data, names and lines");
}

#define STRANGER 1234

/* A process of that user, whose heap changes all the time. */
static const char *busy_pid(struct test *test, uid_t user)
{
    const char *program = file_path(test, test_format(test, "busy%u", user));

    command_output(test, WORDS("install", target_path(test, "busy"), program));

    struct child *target = child_start_as(test, user, WORDS(program, "--paced", "--rate", "2000"));
    const char *comm = test_format(test, "/proc/%d/comm", target->pid);
    for (uint64_t deadline = 0; !text_matches(file_read(test, comm), "busy*");)
        test_wait(&deadline, "the target");
    return test_format(test, "%d", target->pid);
}

/* Runs memtrace as nobody, with only the capabilities of a list such as "+bpf,+perfmon". */
static struct child *run_with(struct test *test, const char *list, const char *const *arguments)
{
    const char *memtrace = file_path(test, "memtrace");

    if (access(memtrace, X_OK))
        command_output(test, WORDS("install", TEST_MEMTRACE, memtrace));
    return child_wait(test,
                      child_start(test, test_join(test,
                                                  WORDS("setpriv", "--reuid=65534", "--regid=65534",
                                                        "--clear-groups", "--inh-caps", list,
                                                        "--ambient-caps", list, memtrace),
                                                  arguments)));
}

static struct child *trace_with(struct test *test, const char *list, const char *pid)
{
    return run_with(
        test, list,
        WORDS("-p", pid, "--heap", "exact", "--cpu", "off", "-d", "500ms", "--no-record"));
}

/* Gives what doctor says. */
static const char *assert_enough(struct test *test, const char *list, const char *pid)
{
    struct child *doctor = run_with(test, list, WORDS("doctor", "-p", pid));
    struct child *trace = trace_with(test, list, pid);

    assert_contains(doctor->out, "Tracing can work");
    assert_int_equal(trace->status, 0);
    assert_contains(trace->out, "churn_a");
    assert_null(strstr(trace->out, "MISSED"));
    return doctor->out;
}

static const char *own_process_needs(struct test *test)
{
    bool has_multi_links =
        strstr(command_output(test, WORDS(TEST_MEMTRACE, "doctor")), "ok    multi links");

    return has_multi_links ? "+bpf,+perfmon" : "+sys_admin";
}

static void two_capabilities_are_enough_for_ones_own_process(struct test *test)
{
    const char *out = assert_enough(test, own_process_needs(test), busy_pid(test, NOBODY));

    assert_null(strstr(out, "CAP_BPF"));
    assert_null(strstr(out, "root"));
    assert_contains(out, "CAP_SYS_PTRACE is needed for the processes of other users");
    assert_contains(out, "CAP_SYS_NICE is advisable");
    assert_contains(run_with(test, "+bpf", WORDS("doctor"))->out, "CAP_PERFMON is needed");
}

static void another_users_process_takes_one_more(struct test *test)
{
    const char *own = own_process_needs(test), *pid = busy_pid(test, STRANGER);
    const char *list = test_format(test, "%s,+sys_ptrace", own);

    assert_contains(assert_enough(test, list, pid), "windows find no leaks");

    struct child *windows = run_with(test, list,
                                     WORDS("-p", pid, "--heap", "windowed", "--budget", "30%",
                                           "--cpu", "off", "-d", "3s", "--no-record"));
    assert_contains(windows->out, "blocks from windows could not be checked");

    struct child *doctor = run_with(test, own, WORDS("doctor", "-p", pid));
    assert_int_equal(doctor->status, 1);
    assert_contains(doctor->out, "with CAP_SYS_PTRACE");
    assert_contains(trace_with(test, own, pid)->err, "with CAP_SYS_PTRACE");
}

static void a_denial_names_the_capabilities_that_it_lacks(struct test *test)
{
    const char *pid = busy_pid(test, NOBODY);

    assert_contains(trace_with(test, "+bpf", pid)->err, "with CAP_BPF and CAP_PERFMON");
    test_setenv(test, "MEMTRACE_WITHOUT", "multi-links");
    assert_enough(test, "+sys_admin", pid);

    /* Some kernels take CAP_PERFMON for such a probe. */
    struct child *trace = trace_with(test, "+bpf,+perfmon", pid);
    assert_contains(trace->status ? trace->err : trace->out,
                    trace->status ? "with CAP_SYS_ADMIN" : "churn_a");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(ATTACHED, a_healthy_process_has_its_allocator_and_files_listed),
        TEST(a_heap_that_scans_can_read_is_named),
        TEST(each_gap_has_its_remedy),
        TEST(what_would_stop_a_trace_fails),
        TEST(a_named_allocator_is_tried),
        TEST(two_capabilities_are_enough_for_ones_own_process),
        TEST(another_users_process_takes_one_more),
        TEST(a_denial_names_the_capabilities_that_it_lacks),
        TEST(without_root_it_still_examines_the_users_own_process),
    };

    return tests_run(tests, COUNT_OF(tests));
}
