#include "process/launch/program.h"

#include "binary/elf/object.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
/* The kernel's limits on a #! line and on scripts that name scripts. */
#define SCRIPT_LINE_SIZE 256
#define MAX_SCRIPT_DEPTH 5

#define LISTING_LIMIT_NS (5 * NS_PER_S)
#define LISTING_SIZE (4U << 20)

int program_error(const char *name, int cause, struct error *error)
{
    int code = cause == ENOENT ? -ENOENT : -ENOEXEC;
    error_set(error, code, "cannot run %s: %s", name, strerror(cause));
    return error_remedy(error, code, "%s",
                        cause == ENOENT ? "check its path, and that of its interpreter"
                                        : "check that it is a program that this user may run");
}

/* 0, or the errno that exec would give. */
static int why_not_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

int program_find(const char *name, char **path, struct error *error)
{
    if (strchr(name, '/')) {
        int cause = why_not_runnable(name);
        if (cause)
            return program_error(name, cause, error);
        *path = text_copy(name);
        return 0;
    }
    const char *rest = getenv("PATH");
    if (!rest)
        rest = DEFAULT_PATH;
    bool denied = false;
    do {
        int length = (int)strcspn(rest, ":");
        char *candidate = text_format("%.*s/%s", length ? length : 1, length ? rest : ".", name);
        int cause = why_not_runnable(candidate);
        if (!cause) {
            *path = candidate;
            return 0;
        }
        /* A directory that cannot be searched is no sign that the command exists. */
        denied |= cause == EACCES && access(candidate, F_OK) == 0;
        free(candidate);
        rest += length;
    } while (*rest++);
    if (denied)
        return program_error(name, EACCES, error);
    error_set(error, -ENOENT, "%s: command not found", name);
    return error_remedy(error, -ENOENT, "give its full path; sudo has a PATH of its own");
}

/* What runs `path`, or NULL if it runs by itself or cannot be read. */
static char *interpreter_of_script(const char *path)
{
    char head[SCRIPT_LINE_SIZE + 1] = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;
    ssize_t got = read(fd, head, SCRIPT_LINE_SIZE);
    close(fd);
    if (got < 0 || memcmp(head, ELFMAG, SELFMAG) == 0)
        return NULL;
    if (memcmp(head, "#!", 2) != 0)
        return text_copy(PROGRAM_SHELL);
    char *name = head + 2 + strspn(head + 2, " \t");
    name[strcspn(name, " \t\n")] = '\0';
    return text_copy(*name ? name : PROGRAM_SHELL);
}

static void add_path(struct paths *paths, const char *path)
{
    char *real = realpath(path, NULL);
    if (!real)
        return;
    array_each (known, &paths->list) {
        if (strcmp(*known, real) == 0) {
            free(real);
            return;
        }
    }
    *array_add(&paths->list) = real;
}

static bool read_until_end(int fd, char *text, size_t capacity)
{
    uint64_t deadline = clock_now_ns() + LISTING_LIMIT_NS;
    size_t size = 0;
    for (uint64_t now; size < capacity && (now = clock_now_ns()) < deadline;) {
        struct pollfd ready = {.fd = fd, .events = POLLIN};
        if (poll(&ready, 1, (int)((deadline - now) / NS_PER_MS) + 1) <= 0)
            continue;
        ssize_t got = read(fd, text + size, capacity - size);
        if (got == 0)
            return true;
        if (got > 0)
            size += (size_t)got;
    }
    return false;
}

/* What `loader --list program` prints on both streams, or NULL if it fails to start or to end. */
static char *run_loader(char *loader, char *program)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    char *arguments[] = {loader, "--list", program, NULL};
    pid_t pid;
    bool started = posix_spawn(&pid, loader, &actions, NULL, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    char *text = memory_new(LISTING_SIZE + 1, 1);
    bool complete = started && read_until_end(ends[0], text, LISTING_SIZE);
    close(ends[0]);
    if (started) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    if (complete)
        return text;
    free(text);
    return NULL;
}

/* A file's line is "\tNAME => PATH (0xADDRESS)" or "\tPATH (0xADDRESS)". */
static int parse_listing(char *listing, struct paths *out, struct error *error)
{
    for (char *line; (line = strsep(&listing, "\n"));) {
        if (strstr(line, "error while loading shared libraries")) {
            error_set(error, -ENOENT, "%s", line);
            return error_remedy(error, -ENOENT,
                                "sudo drops LD_LIBRARY_PATH; if the program needs it, "
                                "use `sudo env LD_LIBRARY_PATH=... memtrace`");
        }
        char *address = strrchr(line, '(');
        if (line[0] != '\t' || !address || strncmp(address - 1, " (0x", 4) != 0)
            continue;
        address[-1] = '\0';
        const char *arrow = strstr(line, " => ");
        add_path(out, arrow ? arrow + strlen(" => ") : line + 1);
    }
    return 0;
}

static int list_libraries(char *program, struct paths *out, struct error *error)
{
    struct object *object;
    /* Whoever probes the file will say what is wrong with it. */
    if (object_open(program, program, -1, &object) != 0)
        return 0;
    char *loader = object_interpreter(object) ? text_copy(object_interpreter(object)) : NULL;
    object_release(object);
    if (!loader)
        return 0;

    int result = 0;
    int cause = why_not_runnable(loader);
    char *listing = cause ? NULL : run_loader(loader, program);
    if (cause)
        result = program_error(loader, cause, error);
    else if (listing)
        result = parse_listing(listing, out, error);
    else
        log_line("%s did not list the libraries of %s; early allocations may be missed", loader,
                 program);
    add_path(out, loader);
    free(listing);
    free(loader);
    return result;
}

int program_list_files(const char *path, struct paths *out, struct error *error)
{
    char *current = text_copy(path);
    int cause = 0;
    char *next;
    for (int depth = 0; !cause && (next = interpreter_of_script(current)); depth++) {
        free(current);
        current = next;
        cause = depth == MAX_SCRIPT_DEPTH ? ELOOP : why_not_runnable(current);
    }
    /* $ORIGIN is the directory of the real file, but the loader takes it from its argument. */
    char *real = cause ? NULL : realpath(current, NULL);
    int result;
    if (real) {
        add_path(out, real);
        result = list_libraries(real, out, error);
    } else {
        result = program_error(current, cause ? cause : errno, error);
    }
    free(real);
    free(current);
    return result;
}

void paths_free(struct paths *paths)
{
    array_each (path, &paths->list)
        free(*path);
    array_free(&paths->list);
}
