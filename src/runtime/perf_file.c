#include "runtime/perf_file.h"

#include "base/descriptors.h"
#include "binary/elf/object.h"
#include "process/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* File systems and /proc round their times. */
#define CLOCK_SLACK_S 3

static time_t start_time(pid_t thread)
{
    uint64_t ticks = proc_stat(thread).start_ticks;
    struct timespec up;

    if (!ticks || clock_gettime(CLOCK_BOOTTIME, &up))
        return 0;
    return time(NULL) - up.tv_sec + (time_t)ticks / sysconf(_SC_CLK_TCK);
}

/* A process can change its user and its root. What was last seen holds once it has gone. */
static void refresh_location(struct perf_file *file)
{
    struct process_status status;
    int root, directory;

    if (proc_status_at(file->process_fd, &status))
        return;
    root = openat(file->process_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return;
    file->user = status.user;
    snprintf(file->path, sizeof(file->path), "/tmp/perf-%d.map", status.inner_pid);
    directory = open_in_root(root, "/tmp", O_DIRECTORY);
    close(root);
    if (directory < 0)
        return;
    close_if_open(file->directory_fd);
    file->directory_fd = directory;
}

bool perf_file_locate(struct perf_file *file, pid_t thread)
{
    *file = (struct perf_file){.process_fd = proc_open(thread, ".", O_PATH | O_DIRECTORY),
                               .directory_fd = -1};
    if (file->process_fd < 0)
        return false;
    refresh_location(file);
    file->started = start_time(thread);
    if (!file->path[0])
        perf_file_close(file);
    return file->path[0];
}

static const char *reason_to_refuse(const struct perf_file *file, const struct stat *status)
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

    refresh_location(file);
    fd = openat(file->directory_fd, basename(file->path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    *refusal = fstat(fd, &status) ? "it cannot be read" : reason_to_refuse(file, &status);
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
    close_if_open(file->process_fd);
    close_if_open(file->directory_fd);
    file->process_fd = file->directory_fd = -1;
}
