#include "process/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MAX_TEXT 4096

int proc_open(pid_t pid, const char *file, int flags)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
    return open(path, flags | O_CLOEXEC);
}

static ssize_t read_file(pid_t pid, const char *file, char *text, size_t size)
{
    int fd = proc_open(pid, file, O_RDONLY);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    if (length < 0)
        length = -errno;
    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length;
}

/* The last number on the line that starts with `name`. The kernel escapes line breaks in the one
 * field that the process chooses. */
static uint64_t field(const char *status, const char *name)
{
    const char *at = strstr(status, name);
    uint64_t value = 0;

    for (at = at ? at + strlen(name) : ""; *at == '\t';) {
        char *end;

        value = strtoull(at + 1, &end, 10);
        at = end;
    }
    return value;
}

int proc_check(struct error *error)
{
    char self[16] = "";

    if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return 0;
    error_set(error, -ENOENT,
              "/proc is missing, or belongs to another pid namespace than memtrace");
    return error_remedy(error, -ENOENT,
                        "mount this namespace's own, as `unshare --mount-proc` does");
}

int proc_status(pid_t pid, struct process_status *out)
{
    char text[4 * MAX_TEXT];
    ssize_t length = read_file(pid, "status", text, sizeof(text));

    *out = (struct process_status){0};
    if (length <= 0)
        return length ? (int)length : -ESRCH;
    out->leader = (pid_t)field(text, "\nTgid:");
    out->parent = (pid_t)field(text, "\nPPid:");
    out->tracer = (pid_t)field(text, "\nTracerPid:");
    out->has_shadow_stack = strstr(text, "\nx86_Thread_features:\tshstk");
    out->inner_pid = (pid_t)field(text, "\nNStgid:");
    out->threads = (unsigned)field(text, "\nThreads:");
    out->zombie = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX");
    out->kernel_thread = !out->zombie && !strstr(text, "\nVmSize:");
    out->memory = (struct memory_use){
        .rss = field(text, "\nVmRSS:") << 10,
        .anonymous = field(text, "\nRssAnon:") << 10,
        .swapped = field(text, "\nVmSwap:") << 10,
        .data = field(text, "\nVmData:") << 10,
    };
    return 0;
}

/* A tracer in the process's own address space is part of it, as LeakSanitizer's is. */
bool proc_is_under_debugger(pid_t pid)
{
    struct process_status status;

    return !proc_status(pid, &status) && status.tracer &&
           syscall(SYS_kcmp, pid, status.tracer, KCMP_VM, 0, 0) != 0;
}

int proc_threads(pid_t pid, struct pids *out)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *directory = opendir(path);
    if (!directory)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        long thread = strtol(entry->d_name, NULL, 10);

        if (thread > 0)
            *array_add(&out->list) = (pid_t)thread;
    }
    closedir(directory);
    return 0;
}

pid_t proc_live_thread(pid_t pid, pid_t leaving)
{
    struct process_status status;
    struct pids threads = {0};
    pid_t live = pid;

    if (proc_status(pid, &status) || (status.memory.rss && pid != leaving))
        return pid;
    proc_threads(pid, &threads);
    array_each (thread, &threads.list) {
        if (*thread != leaving && !proc_status(*thread, &status) && status.memory.rss) {
            live = *thread;
            break;
        }
    }
    array_free(&threads.list);
    return live;
}

char *proc_text(pid_t pid, const char *file)
{
    char text[MAX_TEXT];
    ssize_t length = read_file(pid, file, text, sizeof(text));

    while (length > 0 && (text[length - 1] == '\0' || text[length - 1] == '\n'))
        text[--length] = '\0';
    for (ssize_t i = 0; i < length; i++) {
        if (!text[i])
            text[i] = ' ';
    }
    return text_copy(text);
}

char *proc_cgroup(pid_t pid)
{
    char text[2 * MAX_TEXT] = "\n";

    read_file(pid, "cgroup", text + 1, sizeof(text) - 1);
    char *path = strstr(text, "\n0::");
    if (!path)
        return text_copy("");
    path += strlen("\n0::");
    path[strcspn(path, "\n")] = '\0';
    return text_copy(path);
}

#define THREADS_ASKED 8

struct scheduling proc_scheduling(pid_t pid)
{
    struct pids threads = {0};
    struct scheduling sum = {0};

    proc_threads(pid, &threads);
    for (size_t i = 0; i < threads.list.count && i < THREADS_ASKED; i++) {
        char text[96], *rest;

        read_file(threads.list.items[i], "schedstat", text, sizeof(text));
        sum.waiting_ns += strtoull(text + strcspn(text, " "), &rest, 10);
        sum.turns += strtoull(rest, NULL, 10);
    }
    array_free(&threads.list);
    return sum;
}

#define START_CODE_FIELD 26
#define START_STACK_FIELD 28

/* Reads `count` fields of /proc/PID/stat, or zeroes. */
static void read_stat(pid_t pid, int first, uint64_t *fields, size_t count)
{
    char text[MAX_TEXT];

    read_file(pid, "stat", text, sizeof(text));

    /* The second field is the name, which can hold anything. */
    char *at = strrchr(text, ')');
    for (int number = 2; at && number < first; number++)
        at = strchr(at + 1, ' ');
    for (size_t i = 0; i < count; i++)
        fields[i] = at ? strtoull(at, &at, 10) : 0;
}

void proc_code_range(pid_t pid, uint64_t *start, uint64_t *end)
{
    uint64_t range[2];

    read_stat(pid, START_CODE_FIELD, range, COUNT_OF(range));
    *start = range[0];
    *end = range[1];
}

uint64_t proc_stack_start(pid_t pid)
{
    uint64_t start;

    read_stat(pid, START_STACK_FIELD, &start, 1);
    return start;
}

uint64_t proc_cpu_ns(pid_t pid)
{
    struct timespec time;
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

bool region_parse(char *line, struct region *out)
{
    char *at;

    out->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    out->end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 6) < 6 || at[3] != 'x' || out->end <= out->start)
        return false;
    out->is_writable = at[2] == 'w';
    out->offset = strtoull(at + 5, &at, 16);
    at = *at ? strchr(at + 1, ' ') : NULL; /* past the device */
    if (!at)
        return false;
    out->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    at[strcspn(at, "\n")] = '\0';
    out->path = at;
    return true;
}
