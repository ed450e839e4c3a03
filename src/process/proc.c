#include "process/proc.h"
#include "base/descriptors.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MAX_TEXT 4096

int proc_open(pid_t pid, const char *file, int flags)
{
    return open(words_of("/proc/%d/%s", pid, file).text, flags | O_CLOEXEC);
}

/* Takes what `open` has just returned. Gives the length, or a negative errno and an empty text. */
static ssize_t read_and_close(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    if (length < 0)
        length = -errno;
    close_if_open(fd);
    text[length > 0 ? length : 0] = '\0';
    return length;
}

static ssize_t read_file(pid_t pid, const char *file, char *text, size_t size)
{
    return read_and_close(proc_open(pid, file, O_RDONLY), text, size);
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

static int read_status(int fd, struct process_status *out)
{
    char text[4 * MAX_TEXT];
    ssize_t length = read_and_close(fd, text, sizeof(text));

    *out = (struct process_status){0};
    if (length <= 0)
        return length ? (int)length : -ESRCH;
    out->leader = (pid_t)field(text, "\nTgid:");
    out->parent = (pid_t)field(text, "\nPPid:");
    out->tracer = (pid_t)field(text, "\nTracerPid:");
    out->has_shadow_stack = strstr(text, "\nx86_Thread_features:\tshstk");
    out->inner_pid = (pid_t)field(text, "\nNStgid:") ?: out->leader;
    out->user = (uid_t)field(text, "\nUid:");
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

int proc_status(pid_t pid, struct process_status *out)
{
    return read_status(proc_open(pid, "status", O_RDONLY), out);
}

int proc_status_at(int directory, struct process_status *out)
{
    return read_status(openat(directory, "status", O_RDONLY | O_CLOEXEC), out);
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
    DIR *directory = opendir(words_of("/proc/%d/task", pid).text);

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
        sum.timeslices += strtoull(rest, NULL, 10);
    }
    array_free(&threads.list);
    return sum;
}

uint64_t proc_io_calls(pid_t pid)
{
    static const char *const names[] = {"syscr:", "syscw:"};
    char text[256];
    uint64_t sum = 0;

    read_file(pid, "io", text, sizeof(text));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *at = strstr(text, names[i]);

        sum += at ? strtoull(at + strlen(names[i]), NULL, 10) : 0;
    }
    return sum;
}

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_NAME = 2,
    STAT_PARENT = 4,
    STAT_START_TIME = 22,
    STAT_START_CODE = 26,
    STAT_END_CODE = 27,
    STAT_START_STACK = 28,
};

struct process_stat proc_stat(pid_t pid)
{
    uint64_t fields[STAT_START_STACK + 1] = {0};
    char text[MAX_TEXT];

    read_file(pid, "stat", text, sizeof(text));

    /* The name can hold anything. */
    const char *at = strrchr(text, ')');
    for (size_t i = STAT_NAME + 1; at && i < COUNT_OF(fields); i++) {
        at = strchr(at + 1, ' ');
        fields[i] = at ? strtoull(at, NULL, 10) : 0;
    }
    return (struct process_stat){fields[STAT_START_TIME], fields[STAT_START_CODE],
                                 fields[STAT_END_CODE], fields[STAT_START_STACK],
                                 (pid_t)fields[STAT_PARENT]};
}

uint64_t proc_cpu_ns(pid_t pid)
{
    struct timespec time;
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}
