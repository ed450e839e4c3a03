/* Processes that a test starts. Their output goes to files, so they never block on a full pipe. */
#include "tests/support/harness.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool redirect(int descriptor, const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

    return file >= 0 && dup2(file, descriptor) >= 0;
}

static void become(const struct child *child, int input, uid_t user, const char *const *command)
{
    bool ready = !setpgid(0, 0) && dup2(input, STDIN_FILENO) >= 0 &&
                 redirect(STDOUT_FILENO, child->out_path) &&
                 redirect(STDERR_FILENO, child->err_path);

    if (ready && user)
        ready = !setgroups(0, NULL) && !setgid(user) && !setuid(user);
    /* memtrace would run its command as the user behind sudo, who may not reach the build. */
    unsetenv("SUDO_UID");
    unsetenv("SUDO_GID");
    unsetenv("SUDO_USER");
    for (int number = 1; number < SIGSYS; number++)
        signal(number, SIG_DFL);
    /* Covers a test program that is killed before it can clean up. */
    if (ready && !prctl(PR_SET_PDEATHSIG, SIGKILL))
        execvp(command[0], (char *const *)command);
    perror(command[0]);
    _exit(127);
}

struct child *child_start_as(struct test *test, uid_t user, const char *const *command)
{
    struct child *child = test_own(test, memory_new(1, sizeof(*child)));
    int ends[2];

    child->name = test_format(test, "%s %s", command[0], command[1] ? command[1] : "");
    child->out_path = test_format(test, "%s/%u.out", test->directory, ++test->files);
    child->err_path = test_format(test, "%s/%u.err", test->directory, test->files);
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    child->pid = fork();
    if (child->pid < 0)
        test_fail("cannot fork");
    if (child->pid == 0)
        become(child, ends[0], user, command);
    setpgid(child->pid, child->pid);
    close(ends[0]);
    child->input = ends[1];
    *array_add(&test->children) = child;
    return child;
}

struct child *child_start(struct test *test, const char *const *command)
{
    return child_start_as(test, 0, command);
}

/* Leaves the child a zombie until `child_kill`, so that no other process can take its id. */
bool child_has_ended(struct child *child)
{
    siginfo_t info = {0};

    if (!child->ended && !waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) &&
        info.si_pid) {
        child->ended = true;
        child->status = info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
    }
    return child->ended;
}

static void show_errors(const struct child *child)
{
    FILE *file = fopen(child->err_path, "re");
    char text[8192];

    if (!file)
        return;
    if (fseek(file, -(long)sizeof(text), SEEK_END))
        rewind(file);
    fwrite(text, 1, fread(text, 1, sizeof(text), file), stderr);
    fclose(file);
}

void child_await(struct child *child, const char *path, const char *needle, size_t times)
{
    for (uint64_t deadline = 0;; test_wait(&deadline, needle)) {
        bool ended = child_has_ended(child);
        if (file_occurrences(path, needle) >= times)
            return;
        if (ended) {
            show_errors(child);
            test_fail("%s ended with status %d before it wrote \"%s\"", child->name, child->status,
                      needle);
        }
    }
}

static void close_input(struct child *child)
{
    if (child->input >= 0)
        close(child->input);
    child->input = -1;
}

struct child *child_wait(struct test *test, struct child *child)
{
    uint64_t deadline = 0;

    close_input(child);
    while (!child_has_ended(child))
        test_wait(&deadline, child->name);
    child->out = file_read(test, child->out_path);
    child->err = file_read(test, child->err_path);
    return child;
}

char *child_finish(struct test *test, struct child *child)
{
    if (child_wait(test, child)->status != 0) {
        show_errors(child);
        test_fail("%s ended with status %d", child->name, child->status);
    }
    return child->out;
}

char *command_output(struct test *test, const char *const *command)
{
    return child_finish(test, child_start(test, command));
}

void child_kill(struct child *child)
{
    close_input(child);
    if (!child->pid)
        return;
    kill(-child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    child->pid = 0;
    child->ended = true;
}
