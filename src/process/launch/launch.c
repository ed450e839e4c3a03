/* The child talks to us over a socket of packets. It says whether it has found the program, then
 * sends a path in each packet and an empty one. It waits for one byte, and execs, which closes the
 * socket; if that fails it sends the errno. */
#include "process/launch/launch.h"

#include "process/launch/identity.h"
#include "process/launch/program.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_NOT_RUNNABLE 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128
#define MAX_FILES 16384

struct launch {
    pid_t pid;
    int socket;
    struct paths files;
};

struct search_result {
    int code;
    struct error error;
};

/* Both outlive an exec. */
static struct {
    sigset_t ignored;
    sigset_t blocked;
} inherited;

void launch_note_signals(void)
{
    struct sigaction action;

    sigemptyset(&inherited.ignored);
    sigprocmask(SIG_BLOCK, NULL, &inherited.blocked);
    for (int number = 1; number < NSIG; number++)
        if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
            sigaddset(&inherited.ignored, number);
}

static void restore_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&inherited.ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
}

static bool send_packet(int socket, const void *bytes, size_t size)
{
    return TEMP_FAILURE_RETRY(send(socket, bytes, size, MSG_NOSIGNAL)) == (ssize_t)size;
}

static ssize_t receive_packet(int socket, void *bytes, size_t size)
{
    return TEMP_FAILURE_RETRY(recv(socket, bytes, size, 0));
}

static char **shell_command(char *path, char *const *command)
{
    size_t count = 1;
    while (command[count])
        count++;
    char **arguments = memory_new(count + 2, sizeof(*arguments));
    arguments[0] = PROGRAM_SHELL;
    arguments[1] = path;
    memcpy(arguments + 2, command + 1, count * sizeof(*arguments));
    return arguments;
}

static _Noreturn void run_child(int socket, char *const *command)
{
    struct search_result search = {0};
    struct paths files = {0};
    char *path = NULL;
    search.code = identity_become_invoker(&search.error);
    if (!search.code)
        search.code = program_find(command[0], &path, &search.error);
    if (!search.code)
        search.code = program_list_files(path, &files, &search.error);
    if (!send_packet(socket, &search, sizeof(search)) || search.code)
        _exit(EXIT_FAILURE);

    char **by_shell = shell_command(path, command);
    restore_signals();
    array_each (file, &files.list)
        send_packet(socket, *file, strlen(*file) + 1);
    send_packet(socket, "", 1);

    /* The probes may be live from here on, so nothing below allocates. */
    char go;
    if (receive_packet(socket, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    execv(path, command);
    if (errno == ENOEXEC)
        execv(by_shell[0], by_shell);
    int cause = errno;
    send_packet(socket, &cause, sizeof(cause));
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE);
}

static int child_vanished(struct error *error)
{
    return error_set(error, -ECHILD, "the command's process ended before it could start");
}

/* The child is less privileged than we are, so what it sends is checked. */
static int receive_files(struct launch *launch, struct error *error)
{
    struct search_result search;
    if (receive_packet(launch->socket, &search, sizeof(search)) != sizeof(search))
        return child_vanished(error);
    if (search.code < 0) {
        *error = search.error;
        error->cause[sizeof(error->cause) - 1] = '\0';
        error->remedy[sizeof(error->remedy) - 1] = '\0';
        return search.code;
    }
    while (launch->files.list.count < MAX_FILES) {
        char path[PATH_MAX];
        ssize_t size = receive_packet(launch->socket, path, sizeof(path));
        if (size <= 0)
            return child_vanished(error);
        path[size - 1] = '\0';
        if (!path[0])
            return 0;
        *array_add(&launch->files.list) = text_copy(path);
    }
    return error_set(error, -E2BIG, "the command has more than %d libraries", MAX_FILES);
}

int launch_open(char *const *command, struct launch **out, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, -EIO, "cannot start the command: %s", strerror(errno));
    /* If our parent left SIGCHLD ignored, the kernel would discard the exit status. */
    signal(SIGCHLD, SIG_DFL);

    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], command);
    }
    int cause = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_set(error, -cause, "cannot start the command: %s", strerror(cause));
    }

    struct launch *launch = memory_new(1, sizeof(*launch));
    launch->pid = pid;
    launch->socket = ends[0];
    int result = receive_files(launch, error);
    if (result)
        launch_close(launch);
    else
        *out = launch;
    return result;
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

char *const *launch_files(const struct launch *launch, size_t *count)
{
    *count = launch->files.list.count;
    return launch->files.list.items;
}

int launch_release(struct launch *launch, struct error *error)
{
    if (!send_packet(launch->socket, "", 1))
        return child_vanished(error);
    int cause;
    if (receive_packet(launch->socket, &cause, sizeof(cause)) == sizeof(cause))
        return program_error("the command", cause, error);
    return 0;
}

int launch_failure_status(int code)
{
    if (code == -ENOENT)
        return STATUS_NOT_FOUND;
    return code == -ENOEXEC ? STATUS_NOT_RUNNABLE : EXIT_FAILURE;
}

bool launch_is_running(const struct launch *launch, int timeout_ms)
{
    struct pollfd ended = {.fd = (int)syscall(SYS_pidfd_open, launch->pid, 0), .events = POLLIN};
    if (ended.fd < 0)
        return true;
    bool running = poll(&ended, 1, timeout_ms) <= 0;
    close(ended.fd);
    return running;
}

int launch_close(struct launch *launch)
{
    /* Unlike close, this reaches the child even if another fork of ours shares the socket. */
    shutdown(launch->socket, SHUT_RDWR);
    close(launch->socket);
    int status;
    pid_t ended = TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0));
    paths_free(&launch->files);
    free(launch);
    if (ended < 0)
        return EXIT_FAILURE;
    return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}
