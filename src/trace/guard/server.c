#include "trace/guard/server.h"

#include "trace/guard/affinity.h"
#include "trace/guard/watchdog.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define AFTER_ATTACH_NS (10 * NS_PER_MS)
#define CLOSING_STEP_US 1000

/* It must run when a real-time target keeps memtrace from its CPU, and when a terminal or a script
 * stops memtrace's process group. Without CAP_SYS_NICE, it relies on finding another CPU. */
static void raise_priority_and_detach(void)
{
    struct sched_param priority = {.sched_priority = sched_get_priority_max(SCHED_FIFO)};
    sigset_t alarms;

    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    prctl(PR_SET_NAME, "memtrace-guard");
    setpgid(0, 0);
    affinity_allow_all_cpus(0);
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    sched_setscheduler(0, SCHED_FIFO, &priority);
}

static int by_number(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

/* A pipe that it kept open would keep others waiting. */
static void close_all_but(int *kept, size_t count)
{
    unsigned next = 0;

    qsort(kept, count, sizeof(*kept), by_number);
    for (size_t i = 0; i < count; next = (unsigned)kept[i++] + 1) {
        if ((unsigned)kept[i] > next)
            close_range(next, (unsigned)kept[i] - 1, 0);
    }
    close_range(next, ~0U, 0);
}

static bool receive(int socket, struct guard_request *request,
                    struct passed_descriptors *descriptors)
{
    union descriptor_message control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){request, sizeof(*request)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};

    *descriptors = (struct passed_descriptors){-1, -1};
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, 0)) != sizeof(*request))
        return false;
    if (message.msg_controllen)
        memcpy(descriptors, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    return true;
}

/* A use that is still open would keep the kernel from setting a lost breakpoint anew. */
static bool find_kept_probes(struct watchdog *watchdog, struct probe_link link, int file,
                             const struct link_sites *sites, struct probe_uses *uses)
{
    if (!watchdog->expiry)
        return false;
    expiry_hold_off(watchdog->expiry);
    kept_probes_await_closes(watchdog->groups.kept);
    return kept_probes_find(watchdog->groups.kept, link, file, sites, uses);
}

/* The lock is not held while the kernel attaches, which can take seconds. A target that copies its
 * code meanwhile has the new sites restored, since they are known beforehand. */
static int attach(struct watchdog *watchdog, const struct guard_request *request,
                  struct passed_descriptors descriptors)
{
    const struct guard_memory *memory = watchdog->groups.memory;
    uint32_t slot = request->group.slot;
    struct process_state *state = slot < MAX_PROCESSES ? &watchdog->groups.processes[slot] : NULL;
    struct probe_link link = request->link;
    struct descriptors links = {0};
    struct probe_uses uses = {0};
    char path[64];

    if (descriptors.file < 0)
        return -EMFILE;
    if (state) {
        __atomic_store_n(&state->is_being_debugged, false, __ATOMIC_SEQ_CST);
        if (proc_is_under_debugger(link.pid))
            return -EBUSY;
    }

    pthread_mutex_lock(&watchdog->lock);
    watchdog->attaching_until_ns = UINT64_MAX;
    for (uint32_t i = 0; i < request->sites; i++)
        probed_sites_add(&watchdog->sites,
                         (struct file_place){request->file_size, memory->offsets[i]},
                         &memory->code[i]);
    pthread_mutex_unlock(&watchdog->lock);

    snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptors.file);
    link.program = descriptors.program;

    struct link_sites sites = {
        path,           memory->offsets,   memory->semaphores, memory->cookies,
        request->sites, request->hot_sites};
    int result = find_kept_probes(watchdog, link, descriptors.file, &sites, &uses)
                     ? kept_probes_open(&uses, slot)
                     : probe_links_create(link, &sites, &links);

    pthread_mutex_lock(&watchdog->lock);
    watchdog->groups.memory->has_slow_links |= !link.is_multi && links.list.count;
    if (request->group.id == SWEEP_GROUP)
        groups_close_links(&watchdog->groups, &links);
    else
        groups_add(&watchdog->groups, request, &links, &uses);
    watchdog->attaching_until_ns = clock_now_ns() + AFTER_ATTACH_NS;
    if (state && state->is_being_debugged)
        watchdog_check_debugger(watchdog, slot, link.pid);
    pthread_mutex_unlock(&watchdog->lock);
    return result;
}

/* A debugger is to have the watchpoints for itself. */
static int hold(struct watchdog *watchdog, const struct guard_request *request, int *event)
{
    if (*event < 0)
        return -EMFILE;
    __atomic_store_n(&watchdog->groups.processes[request->group.slot].is_being_debugged, false,
                     __ATOMIC_SEQ_CST);
    if (proc_is_under_debugger(request->link.pid))
        return -EBUSY;
    pthread_mutex_lock(&watchdog->lock);
    groups_add_watchpoint(&watchdog->groups, request->group, *event);
    pthread_mutex_unlock(&watchdog->lock);
    *event = -1;
    return 0;
}

static bool has_id(const struct held_group *group, const void *id)
{
    return !id || group->key.id == *(const uint64_t *)id;
}

/* With NULL, all groups. What has happened to them until now is reported first. */
static void detach(struct watchdog *watchdog, const uint64_t *id)
{
    pthread_mutex_lock(&watchdog->lock);
    if (id && watchdog->ring)
        ring_buffer__consume(watchdog->ring);
    groups_close(&watchdog->groups, OBSTACLE_NONE, has_id, id);
    pthread_mutex_unlock(&watchdog->lock);
}

/* A request waits for a deletion as it does for an attach. */
static void delete_expired_probes(struct watchdog *watchdog)
{
    pthread_mutex_lock(&watchdog->lock);
    enum heap_probes held = groups_heap_probes(&watchdog->groups);
    pthread_mutex_unlock(&watchdog->lock);

    if (!expiry_begin_deletion(watchdog->expiry, held))
        return;
    pthread_mutex_lock(&watchdog->lock);
    watchdog->attaching_until_ns = UINT64_MAX;
    pthread_mutex_unlock(&watchdog->lock);
    expiry_delete(watchdog->expiry, held);
    pthread_mutex_lock(&watchdog->lock);
    watchdog->attaching_until_ns = clock_now_ns() + AFTER_ATTACH_NS;
    pthread_mutex_unlock(&watchdog->lock);
}

/* Returns false if memtrace has died. Its socket would tell that only much later, after the kernel
 * has closed its other descriptors. */
static bool await_request(struct watchdog *watchdog, int socket, int signals)
{
    const struct expiry *expiry = watchdog->expiry;

    for (;;) {
        struct pollfd sources[] = {
            {socket, POLLIN, 0}, {signals, POLLIN, 0}, {expiry ? expiry->wake_fd : -1, POLLIN, 0}};
        uint64_t now = clock_now_ns();
        int wait_ms = !expiry                ? -1
                      : expiry->due_ns > now ? (int)((expiry->due_ns - now) / NS_PER_MS) + 1
                                             : 0;
        struct signalfd_siginfo signal;

        poll(sources, COUNT_OF(sources), wait_ms);
        if (sources[1].revents && read(signals, &signal, sizeof(signal)) > 0 &&
            (pid_t)signal.ssi_pid == watchdog->memtrace)
            return false;
        if (sources[0].revents)
            return true;
        if (expiry)
            delete_expired_probes(watchdog);
    }
}

static int open_death_signals(void)
{
    sigset_t deaths;

    sigemptyset(&deaths);
    sigaddset(&deaths, GUARD_DEATH_SIGNAL);
    return signalfd(-1, &deaths, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* If it cannot watch, it answers every attach with the reason. Each request pins it to the CPU of
 * its sender, and the threads that close links stay there. */
static void serve_requests(struct watchdog *watchdog, int socket, int failure)
{
    struct passed_descriptors descriptors;
    struct guard_request request;
    int signals = open_death_signals();

    while (await_request(watchdog, socket, signals) && receive(socket, &request, &descriptors)) {
        int result = failure;

        if (request.type == REQUEST_DETACH) {
            detach(watchdog, &request.group.id);
            affinity_allow_all_cpus(0);
            __atomic_sub_fetch(&watchdog->groups.memory->closing, 1, __ATOMIC_SEQ_CST);
            /* The next window may follow at once. */
            if (watchdog->expiry)
                delete_expired_probes(watchdog);
            continue;
        }
        affinity_allow_all_cpus(0);
        if (!result && request.type == REQUEST_ATTACH)
            result = attach(watchdog, &request, descriptors);
        else if (!result && request.type == REQUEST_HOLD)
            result = hold(watchdog, &request, &descriptors.file);
        else if (!result)
            watchdog_tick(watchdog);
        close(descriptors.program);
        close(descriptors.file);
        send(socket, &result, sizeof(result), MSG_NOSIGNAL);
    }
}

/* This takes seconds, so memtrace and the readers of its stderr are told not to wait for it. */
static void delete_all_probes(struct watchdog *watchdog, int socket)
{
    pthread_mutex_lock(&watchdog->lock);
    watchdog->control->has_guard = false;
    watchdog->groups.memory->is_ending = true;
    close(STDERR_FILENO);
    close(socket);
    expiry_delete_all(watchdog->expiry);
}

void guard_serve(const struct kernel *kernel, struct guard_memory *memory, pid_t memtrace,
                 int socket, int reports)
{
    struct kept_probes probes = {0};
    struct expiry expiry;
    struct watchdog watchdog = {
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .groups = {.memory = memory,
                   .kept = &probes,
                   .processes = kernel->processes,
                   .site_hits = kernel->control->site_hits,
                   .reports = reports},
        .sites = probed_sites_new(),
        .memtrace = memtrace,
        .control = kernel->control,
        .after_protect = kernel->after_protect,
        .ring_fd = kernel->maps[MAP_GUARD_EVENTS],
        .descendants = kernel->maps[MAP_DESCENDANTS],
        .pending = TABLE_OF(struct pending_event),
    };
    int kept[] = {STDERR_FILENO,         socket, reports, watchdog.ring_fd, watchdog.descendants,
                  watchdog.after_protect};

    close_all_but(kept, COUNT_OF(kept));
    raise_priority_and_detach();
    if (kernel->features.has[FEATURE_TRACEFS] && !kept_probes_init(&probes)) {
        expiry_init(&expiry, &probes, kernel->control->site_hits);
        watchdog.expiry = &expiry;
    }
    serve_requests(&watchdog, socket, watchdog_start(&watchdog));
    detach(&watchdog, NULL);
    while (__atomic_load_n(&memory->closing, __ATOMIC_SEQ_CST))
        usleep(CLOSING_STEP_US);
    if (watchdog.expiry)
        delete_all_probes(&watchdog, socket);
    _exit(EXIT_SUCCESS);
}
