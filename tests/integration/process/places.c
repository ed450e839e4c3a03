/* Targets in containers, and targets whose files are gone or foreign. */
#include "tests/support/modes.h"

#include <unistd.h>

#define STEADY "*;main;play;steady;repeat;kept"
#define LIBC LIBRARIES "libc.so.6"

static void assert_steady(struct trace *trace, const struct mode *mode)
{
    target_resume(trace->target);
    trace_pass_site(trace, "kept");
    trace_finish(trace);
    assert_traced(trace, mode, STEADY);
    assert_nothing_lost(trace);
}

/* Its files exist only in its own mount namespace. It starts with the outer /proc. */
static const char container[] =
    "read -r pid rest </proc/self/stat; echo outer $pid inner $$\n"
    "mount -t tmpfs tmpfs \"$1\"\n"
    "mkdir \"$1/lower\" \"$1/upper\" \"$1/work\" \"$1/root\"\n"
    "cp -L --parents " LIBC " " LIBRARIES "libm.so.6 " LOADER_FOLDER LOADER_NAME " "
    "\"$1/lower\"\n"
    "cp \"$2\" \"$1/lower/contained\"\n"
    "cd \"$1\"\n"
    "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr overlay root\n"
    "exec /usr/sbin/chroot root /contained steady\n";

MODAL(a_container_is_traced_from_the_host)
{
    const char *place = file_path(test, "container");

    command_output(test, WORDS("mkdir", place));
    struct child *outer =
        child_start(test, WORDS("unshare", "--map-root-user", "--mount", "--pid", "--kill-child",
                                "sh", "-ec", container, "sh", place, target_path(test, "victim")));
    target_await(outer);

    const char *said = file_read(test, outer->out_path);
    assert_int_equal(text_number(said, "inner"), 1);
    struct trace *trace = modal_attach(
        test, &(struct child){.pid = (pid_t)text_number(said, "outer")}, mode->options);
    trace->target = outer;
    assert_steady(trace, mode);
}

/* The shell is process 1, and outlives the target and memtrace. */
static const char side_by_side[] = "exec 3<&0\n"
                                   "\"$0\" steady <&3 &\n"
                                   "until grep -q waiting /proc/1/fd/1; do sleep .05; done\n"
                                   "\"$@\" -q -p $!\n";

MODAL(memtrace_attaches_inside_a_pid_namespace)
{
    struct trace *trace = trace_spawn(test,
                                      WORDS("unshare", "--pid", "--kill-child", "--mount-proc",
                                            "sh", "-ec", side_by_side, target_path(test, "victim")),
                                      mode->options);

    trace_await_start(trace);
    assert_steady(trace, mode);
}

static struct child *start_copies(struct test *test)
{
    const char *program = file_path(test, "program");

    command_output(test, WORDS("cp", target_path(test, "victim"), program));
    command_output(test, WORDS("cp", LIBC, test->directory));
    struct child *target =
        child_start(test, WORDS("env", test_format(test, "LD_LIBRARY_PATH=%s", test->directory),
                                program, "steady"));
    target_await(target);
    return target;
}

MODAL(a_deleted_program_and_library_keep_their_names)
{
    struct child *target = start_copies(test);

    assert_int_equal(unlink(file_path(test, "program")), 0);
    assert_int_equal(unlink(file_path(test, "libc.so.6")), 0);
    assert_steady(modal_attach(test, target, mode->options), mode);
}

/* As a package manager does it: a new file takes the old one's name. */
static void upgrade(struct test *test)
{
    command_output(test,
                   WORDS("install", target_path(test, "history"), file_path(test, "program")));
    command_output(test,
                   WORDS("install", TEST_TARGETS "/libplugin.so", file_path(test, "libc.so.6")));
}

MODAL(files_replaced_before_the_attach_are_not_believed)
{
    struct child *target = start_copies(test);

    upgrade(test);
    assert_steady(modal_attach(test, target, mode->options), mode);
}

MODAL(files_replaced_during_the_trace_are_not_believed)
{
    struct trace *trace = modal_attach(test, start_copies(test), mode->options);

    upgrade(test);
    assert_steady(trace, mode);
}

static void assert_refused_as_narrow(struct test *test, const char *const *subject)
{
    struct trace *trace = trace_spawn(test, NULL, subject);

    assert_int_equal(child_wait(test, trace->memtrace)->status, 1);
    assert_contains(trace->memtrace->err, "32-bit");
    assert_string_equal(trace->memtrace->out, "");
    assert_int_equal(access(trace->recording, F_OK), -1);
}

static void a_32_bit_program_is_refused(struct test *test)
{
    const char *program = TEST_TARGETS "/freestanding/narrow";

    assert_refused_as_narrow(test, WORDS("--", program));

    struct child *target = child_start(test, WORDS(program));
    uint64_t deadline = 0;
    while (!child_has_ended(target) && !file_occurrences(target->out_path, "waiting"))
        test_wait(&deadline, "the 32-bit program");
    if (child_has_ended(target))
        test_skip("this kernel does not run 32-bit programs, so none can be attached to");
    assert_refused_as_narrow(test, WORDS("-p", test_format(test, "%d", target->pid)));
    assert_false(child_has_ended(target));
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_MODES(GLIBC_ATTACHED, a_container_is_traced_from_the_host),
        TEST_MODES(GLIBC_ATTACHED, memtrace_attaches_inside_a_pid_namespace),
        TEST_MODES(GLIBC_ATTACHED, a_deleted_program_and_library_keep_their_names),
        TEST_MODES(GLIBC_ATTACHED, files_replaced_before_the_attach_are_not_believed),
        TEST_MODES(GLIBC_ATTACHED, files_replaced_during_the_trace_are_not_believed),
        TEST(a_32_bit_program_is_refused),
    };

    return tests_run(tests, COUNT_OF(tests));
}
