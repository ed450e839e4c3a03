#include "process/launch/launch.h"
#include "tests/support/arch/system.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define COMMAND(...) ((char *[]){__VA_ARGS__, NULL})

/* The state is the path of a file that does not exist yet. */
static int set_up(void **state)
{
    char directory[] = "/tmp/memtrace-launch-XXXXXX";
    if (!mkdtemp(directory))
        return -1;
    *state = text_format("%s/file", directory);
    return unsetenv("SUDO_UID");
}

static int tear_down(void **state)
{
    char *path = *state;
    unlink(path);
    *strrchr(path, '/') = '\0';
    int result = rmdir(path);
    free(path);
    return result;
}

static void write_file(const char *path, const char *text, mode_t mode)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    assert_int_equal(chmod(path, mode), 0);
}

static int status_of(char **command)
{
    struct launch *launch;
    struct error error;
    int result = launch_open(command, &launch, &error);
    if (result)
        return launch_failure_status(result);
    result = launch_release(launch, &error);
    int status = launch_close(launch);
    return result ? launch_failure_status(result) : status;
}

static void statuses_are_those_of_a_shell(void **state)
{
    char *path = *state;
    assert_int_equal(status_of(COMMAND("sh", "-c", "exit 7")), 7);
    assert_int_equal(status_of(COMMAND("sh", "-c", "kill -TERM $$")), 128 + SIGTERM);
    assert_int_equal(status_of(COMMAND("memtrace-no-such-command")), 127);
    assert_int_equal(status_of(COMMAND("")), 127);
    assert_int_equal(status_of(COMMAND(path)), 127);
    assert_int_equal(status_of(COMMAND("/tmp")), 126);
    write_file(path, "exit $1\n", 0600);
    assert_int_equal(status_of(COMMAND(path, "5")), 126);
    write_file(path, "exit $1\n", 0700);
    assert_int_equal(status_of(COMMAND(path, "5")), 5);
    write_file(path, "#!/no/such/interpreter\n", 0700);
    assert_int_equal(status_of(COMMAND(path)), 127);

    char *ring = text_format("#!%s\n", path);
    write_file(path, ring, 0700);
    free(ring);
    assert_int_equal(status_of(COMMAND(path)), 126);
}

static void memtraces_own_signal_settings_do_no_harm(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    assert_int_equal(status_of(COMMAND("sh", "-c", "kill -PIPE $$")), 128 + SIGPIPE);
}

static void a_command_keeps_the_signals_that_memtrace_was_given(void **state)
{
    const char *script = "pipe R, W; close R; syswrite W, 'x'; kill USR1, $$; exit 7";
    sigset_t blocked;

    (void)state;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);
    launch_note_signals();
    sigprocmask(SIG_UNBLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_DFL);
    assert_int_equal(status_of(COMMAND("perl", "-e", (char *)script)), 7);
    launch_note_signals();
}

static void a_command_that_is_not_released_never_runs(void **state)
{
    struct launch *launch;
    struct error error;
    assert_int_equal(launch_open(COMMAND("touch", *state), &launch, &error), 0);
    assert_true(launch_is_running(launch, 0));
    assert_int_equal(launch_close(launch), 1);
    assert_int_not_equal(access(*state, F_OK), 0);
}

static void a_script_maps_its_interpreter_and_libraries_in_order(void **state)
{
    static const char *const expected[] = {"/bin/sh", LIBRARIES "libjemalloc.so.2"};
    write_file(*state, "#! /bin/sh -e\n", 0700);
    setenv("LD_PRELOAD", "libjemalloc.so.2", 1);
    struct launch *launch;
    struct error error;
    int result = launch_open(COMMAND(*state), &launch, &error);
    unsetenv("LD_PRELOAD");
    assert_int_equal(result, 0);

    size_t count;
    char *const *files = launch_files(launch, &count);
    assert_true(count >= 4);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        char *real = realpath(expected[i], NULL);
        assert_string_equal(files[i], real);
        free(real);
    }
    assert_string_equal(basename(files[2]), "libc.so.6");
    unsigned loaders = 0;
    for (size_t i = 0; i < count; i++)
        loaders += strstr(files[i], "/ld-linux") != NULL;
    assert_int_equal(loaders, 1);
    launch_close(launch);
}

static void a_static_program_maps_only_itself(void **state)
{
    (void)state;
    struct launch *launch;
    struct error error;
    assert_int_equal(launch_open(COMMAND("/sbin/ldconfig"), &launch, &error), 0);
    size_t count;
    launch_files(launch, &count);
    assert_int_equal(count, 1);
    launch_close(launch);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(statuses_are_those_of_a_shell),
        TEST(memtraces_own_signal_settings_do_no_harm),
        cmocka_unit_test(a_command_keeps_the_signals_that_memtrace_was_given),
        TEST(a_command_that_is_not_released_never_runs),
        TEST(a_script_maps_its_interpreter_and_libraries_in_order),
        TEST(a_static_program_maps_only_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
