#include "trace/guard/client.h"

#include "base/threads.h"
#include "process/proc.h"
#include "trace/guard/affinity.h"
#include "trace/guard/server.h"
#include "trace/kernel/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The inode of the machine's first pid namespace. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

struct guard {
    pid_t pid;
    int socket;
    int reports;
    struct guard_memory *memory;
    struct control *control;
    uint64_t last_group;
    uint64_t cpu_ns;
    bool uses_tracefs;
    bool has_ended;
    cpu_set_t own_cpus; /* on which memtrace may run */
};

static pid_t fork_guard(const struct kernel *kernel, struct guard_memory *memory, int socket,
                        int reports)
{
    pid_t parent = getpid();
    sigset_t before = threads_block_signals();

    /* The guard would keep for good what loading the programs has left free in the heap. */
    malloc_trim(0);

    pid_t pid = fork();

    if (!pid) {
        prctl(PR_SET_PDEATHSIG,
              kernel->features.has[FEATURE_TRACEFS] ? GUARD_DEATH_SIGNAL : SIGKILL);
        if (getppid() != parent)
            _exit(EXIT_SUCCESS);
        guard_serve(kernel, memory, parent, socket, reports);
    }
    threads_restore_signals(&before);
    return pid;
}

int guard_start(struct kernel *kernel, struct guard **out, struct error *error)
{
    int sockets[2] = {-1, -1}, reports[2] = {-1, -1};
    struct guard_memory *memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE,
                                       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    bool is_ready = memory != MAP_FAILED &&
                    !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) &&
                    !pipe2(reports, O_CLOEXEC | O_NONBLOCK);
    pid_t pid = is_ready ? fork_guard(kernel, memory, sockets[1], reports[1]) : -1;
    int result = pid < 0 ? -errno : 0;
    struct guard *guard = *out = memory_new(1, sizeof(*guard));

    *guard = (struct guard){.pid = pid,
                            .socket = sockets[0],
                            .reports = reports[0],
                            .memory = memory,
                            .control = kernel->control,
                            .uses_tracefs = kernel->features.has[FEATURE_TRACEFS]};
    sched_getaffinity(0, sizeof(guard->own_cpus), &guard->own_cpus);
    close(sockets[1]);
    close(reports[1]);
    if (!result)
        return 0;
    error_set(error, result, "cannot start the process that guards the probes: %s",
              strerror(-result));
    return error_remedy(error, result, "check the limits on processes, descriptors and memory");
}

/* A container can end with us, and the kernel then kills all that is in it. */
static bool can_outlive_us(void)
{
    struct stat pids, mounts, first_mounts;

    return !stat("/proc/self/ns/pid", &pids) && pids.st_ino == FIRST_PID_NAMESPACE &&
           !stat("/proc/self/ns/mnt", &mounts) && !stat("/proc/1/ns/mnt", &first_mounts) &&
           mounts.st_ino == first_mounts.st_ino;
}

/* A guard that was killed has left its definitions. */
static void await_end(const struct guard *guard)
{
    struct tracefs tracefs;
    int answer;

    while (TEMP_FAILURE_RETRY(recv(guard->socket, &answer, sizeof(answer), 0)) > 0)
        continue;
    if (guard->memory->is_ending && can_outlive_us())
        return;
    TEMP_FAILURE_RETRY(waitpid(guard->pid, NULL, 0));
    if (guard->uses_tracefs && !tracefs_open(&tracefs))
        tracefs_close(&tracefs);
}

void guard_stop(struct guard *guard)
{
    if (!guard)
        return;
    shutdown(guard->socket, SHUT_WR);
    if (guard->pid > 0)
        await_end(guard);
    close(guard->socket);
    close(guard->reports);
    if (guard->memory != MAP_FAILED)
        munmap(guard->memory, sizeof(*guard->memory));
    free(guard);
}

static int send_request(const struct guard *guard, struct guard_request request,
                        const struct passed_descriptors *descriptors)
{
    union descriptor_message control = {.header = {.cmsg_len = CMSG_LEN(sizeof(*descriptors)),
                                                   .cmsg_level = SOL_SOCKET,
                                                   .cmsg_type = SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof(request)},
                             .msg_iovlen = 1};

    if (descriptors) {
        memcpy(CMSG_DATA(&control.header), descriptors, sizeof(*descriptors));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return TEMP_FAILURE_RETRY(sendmsg(guard->socket, &message, MSG_NOSIGNAL)) < 0 ? -EPIPE : 0;
}

/* The caller and the guard take turns on one CPU. The caller is pinned for no longer than that: a
 * real-time thread could keep it from that CPU while it holds a lock of the target's. */
static int exchange(const struct guard *guard, struct guard_request request,
                    const struct passed_descriptors *descriptors)
{
    int cpu = sched_getcpu();

    affinity_pin(0, cpu);
    affinity_pin(guard->pid, cpu);

    int result = send_request(guard, request, descriptors);
    if (!result && request.type != REQUEST_DETACH &&
        TEMP_FAILURE_RETRY(recv(guard->socket, &result, sizeof(result), 0)) <= 0)
        result = -EPIPE;
    sched_setaffinity(0, sizeof(guard->own_cpus), &guard->own_cpus);
    return result;
}

void guard_leave_cpu(const struct guard *guard, int cpu)
{
    cpu_set_t others = guard->own_cpus;

    if (cpu < 0 || sched_getcpu() != cpu)
        return;
    CPU_CLR(cpu, &others);
    sched_setaffinity(0, sizeof(others), &others);
    sched_setaffinity(0, sizeof(guard->own_cpus), &guard->own_cpus);
}

uint64_t guard_new_group(struct guard *guard)
{
    return ++guard->last_group;
}

int guard_attach(struct guard *guard, struct link_group group, struct probe_link link,
                 const struct site_list *sites)
{
    struct guard_memory *memory = guard->memory;
    struct guard_request request = {REQUEST_ATTACH,      group, link, object_size(sites->object), 0,
                                    (uint32_t)sites->hot};

    if (sites->list.count > MAX_LINK_SITES)
        return -E2BIG;
    array_each (site, &sites->list) {
        memory->offsets[request.sites] = site->offset;
        memory->semaphores[request.sites] = site->semaphore;
        memory->cookies[request.sites] = site->cookie;
        memory->code[request.sites++] = site->code;
    }
    return request.sites
               ? exchange(guard, request,
                          &(struct passed_descriptors){link.program, object_fd(sites->object)})
               : 0;
}

int guard_hold_watchpoint(struct guard *guard, struct link_group group, pid_t thread, int event)
{
    return exchange(
        guard, (struct guard_request){.type = REQUEST_HOLD, .group = group, .link.pid = thread},
        &(struct passed_descriptors){event, event});
}

void guard_detach(struct guard *guard, uint64_t group)
{
    __atomic_add_fetch(&guard->memory->closing, 1, __ATOMIC_SEQ_CST);
    exchange(guard, (struct guard_request){.type = REQUEST_DETACH, .group.id = group}, NULL);
}

bool guard_is_detaching(struct guard *guard, bool wait)
{
    /* A guard that has been killed hangs up, and its links have gone with it. */
    while (guard && __atomic_load_n(&guard->memory->closing, __ATOMIC_SEQ_CST) &&
           poll(&(struct pollfd){.fd = guard->socket}, 1, wait) <= 0) {
        if (!wait)
            return true;
    }
    return false;
}

bool guard_keeps_probes(const struct guard *guard)
{
    return guard && guard->uses_tracefs && !guard->memory->has_slow_links;
}

/* The clock of one that has been killed may have gone with it. */
uint64_t guard_cpu_ns(struct guard *guard)
{
    uint64_t now = guard ? proc_cpu_ns(guard->pid) : 0;

    if (now)
        guard->cpu_ns = now;
    return guard ? guard->cpu_ns : 0;
}

/* A child inherits the breakpoints, and under a multi link it traps on them for ever. Removing any
 * link from a site takes the breakpoint out of every process that no other link wants. */
void guard_sweep(struct guard *guard, struct kernel *kernel, const struct site_list *sites)
{
    struct link_group group = {SWEEP_GROUP, MAX_PROCESSES, false};
    struct probe_link link;

    if (!kernel_choose_link(kernel, PROGRAM_IDLE, guard->pid, guard->pid, &link) && link.is_multi)
        guard_attach(guard, group, link, sites);
}

int guard_report_fd(const struct guard *guard)
{
    return guard->reports;
}

bool guard_next_report(struct guard *guard, struct guard_report *out)
{
    ssize_t size = guard ? read(guard->reports, out, sizeof(*out)) : -1;

    /* It has been killed, so no thread must wait for it. */
    if (!size) {
        guard->control->has_guard = false;
        guard->has_ended = true;
    }
    return size == sizeof(*out);
}

bool guard_has_ended(const struct guard *guard)
{
    return guard && guard->has_ended;
}

bool guard_catch_up(struct guard *guard)
{
    return guard &&
           exchange(guard, (struct guard_request){.type = REQUEST_CATCH_UP}, NULL) != -EPIPE;
}
