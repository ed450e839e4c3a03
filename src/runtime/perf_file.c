#include "runtime/perf_file.h"

#include "binary/elf/object.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TEXT_BYTES 16384
#define START_TIME_FIELD 22
/* File systems and /proc round their times. */
#define CLOCK_SLACK_S 3

static bool read_text(const struct perf_file *file, const char *name, char text[TEXT_BYTES])
{
    int fd = openat(file->process_fd, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, TEXT_BYTES - 1);

    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* Of the pids it is the innermost, and of the users the one who owns new files. */
static bool last_number(const char *status, const char *label, unsigned long *number)
{
    const char *line = strstr(status, label);
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

    if (tab)
        *number = strtoul(tab + 1, NULL, 10);
    return tab;
}

static time_t start_time(const struct perf_file *file)
{
    char text[TEXT_BYTES];
    const char *at = read_text(file, "stat", text) ? strrchr(text, ')') : NULL;
    struct timespec up;

    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    if (!at || clock_gettime(CLOCK_BOOTTIME, &up))
        return 0;
    return time(NULL) - up.tv_sec + strtol(at, NULL, 10) / sysconf(_SC_CLK_TCK);
}

/* A process can change its user and its root. What was last seen holds once it has gone. */
static void look_again(struct perf_file *file)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    char status[TEXT_BYTES];
    unsigned long pid, user;
    int root, directory;

    if (!read_text(file, "status", status) || !last_number(status, "\nUid:", &user) ||
        !(last_number(status, "\nNStgid:", &pid) || last_number(status, "\nTgid:", &pid)))
        return;
    root = openat(file->process_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return;
    file->user = (uid_t)user;
    snprintf(file->path, sizeof(file->path), "/tmp/perf-%u.map", (unsigned)pid);
    directory = (int)syscall(SYS_openat2, root, "/tmp", &how, sizeof(how));
    close(root);
    if (directory < 0)
        return;
    if (file->directory_fd >= 0)
        close(file->directory_fd);
    file->directory_fd = directory;
}

bool perf_file_locate(struct perf_file *file, pid_t thread)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d", thread);
    *file = (struct perf_file){.process_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC),
                               .directory_fd = -1};
    if (file->process_fd < 0)
        return false;
    look_again(file);
    file->started = start_time(file);
    if (!file->path[0])
        perf_file_close(file);
    return file->path[0];
}

static const char *objection(const struct perf_file *file, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file";
    if (status->st_uid != file->user && status->st_uid != 0)
        return "it belongs neither to the process's user nor to root";
    /* A hard link could pass one of root's files off as a map. */
    if (status->st_nlink > 1)
        return "it has another name too";
    if (status->st_mtime < file->started - CLOCK_SLACK_S)
        return "it is older than the process";
    return NULL;
}

int perf_file_open(struct perf_file *file, const char **refusal)
{
    struct stat status;
    int fd;

    look_again(file);
    fd = openat(file->directory_fd, basename(file->path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    *refusal = fstat(fd, &status) ? "it cannot be read" : objection(file, &status);
    if (*refusal) {
        close(fd);
        return -1;
    }
    fd = object_reopen_regular(fd);
    if (fd < 0)
        *refusal = "it cannot be read";
    return fd < 0 ? -1 : fd;
}

void perf_file_close(struct perf_file *file)
{
    if (file->process_fd >= 0)
        close(file->process_fd);
    if (file->directory_fd >= 0)
        close(file->directory_fd);
    file->process_fd = file->directory_fd = -1;
}
