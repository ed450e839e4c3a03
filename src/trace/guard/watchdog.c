#include "trace/guard/watchdog.h"

#include "trace/guard/affinity.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* A child is slow from its start until a sweep. */
#define FORK_GRACE_NS (70 * NS_PER_MS)
/* Once the heap probes are out, the others may cost this much more, and get as long a grace. */
#define SECOND_LIMIT_NS (5 * NS_PER_MS)
/* A library hooks its functions one after another. */
#define HOOKING_NS NS_PER_S
/* A copy can lie in a file system that hangs. The guard then ends, which takes all probes out. */
#define LONGEST_RESTORE_S 5
#define ATTACH_POLL_NS (5 * NS_PER_MS)

static bool is_of_slot(const struct held_group *group, const void *slot)
{
    return group->key.slot == *(const uint32_t *)slot;
}

static bool is_heap_of_slot(const struct held_group *group, const void *slot)
{
    return group->key.is_heap && is_of_slot(group, slot);
}

/* A debugger takes our breakpoint for the code's own byte, and writes it back later. The probes are
 * out long before it has read its symbols. */
void watchdog_check_debugger(struct watchdog *watchdog, uint32_t slot, pid_t thread)
{
    if (!proc_is_under_debugger(thread))
        return;
    groups_close(&watchdog->groups, OBSTACLE_DEBUGGER, is_of_slot, &slot);
    if (watchdog->expiry)
        expiry_note_debugger(watchdog->expiry, slot);
}

static bool has_site_in_event(const struct held_group *group, const void *context)
{
    const struct guard_event *event = context;

    array_each (site, &group->sites) {
        if (group->key.slot == event->slot && piece_holds(&event->code, *site))
            return true;
    }
    return false;
}

static void watch_call_ends(struct watchdog *watchdog)
{
    int link = watchdog->after_protect_link.list.count
                   ? -1
                   : bpf_raw_tracepoint_open(NULL, watchdog->after_protect);

    if (link >= 0)
        *array_add(&watchdog->after_protect_link.list) = link;
    watchdog->control->watches_call_ends = watchdog->after_protect_link.list.count;
    watchdog->after_protect_until_ns = clock_now_ns() + HOOKING_NS;
}

/* Returns when it wants to run again, or UINT64_MAX. */
static uint64_t stop_watching_call_ends(struct watchdog *watchdog)
{
    if (clock_now_ns() < watchdog->after_protect_until_ns)
        return watchdog->after_protect_until_ns;
    watchdog->control->watches_call_ends = false;
    groups_close_links(&watchdog->groups, &watchdog->after_protect_link);
    return UINT64_MAX;
}

/* A library that hooks a function copies its first instructions, so code that becomes writable is
 * restored as a copy is. */
static void handle_code_event(struct watchdog *watchdog, const struct guard_event *event)
{
    struct moved_threads moved = {0};

    if (event->ticket)
        moved = affinity_avoid_cpu(event->cpu, watchdog->memtrace, &watchdog->threads);
    alarm(LONGEST_RESTORE_S);

    bool is_ours = probed_sites_restore(&watchdog->sites, event);
    alarm(0);
    affinity_restore(&moved);
    if (is_ours && event->type == GUARD_CODE_WRITABLE)
        watch_call_ends(watchdog);
    if (event->is_descendant)
        return;
    if (event->type == GUARD_CODE_WRITABLE) {
        groups_close(&watchdog->groups, OBSTACLE_WRITABLE, has_site_in_event, event);
    } else if (is_ours) {
        groups_report(&watchdog->groups, (struct guard_report){0, event->slot, OBSTACLE_COPIED});
        groups_close(&watchdog->groups, OBSTACLE_COPIED, has_site_in_event, event);
    }
}

static void await_answer(struct watchdog *watchdog, const struct guard_event *event,
                         uint64_t grace_ns)
{
    uint64_t key = (uint64_t)event->pid << 32 | (uint64_t)event->type << 16 | event->slot;

    *(struct pending_event *)table_put(&watchdog->pending, key) =
        (struct pending_event){*event, clock_now_ns() + grace_ns};
}

static int handle_event(void *context, void *data, size_t size)
{
    struct watchdog *watchdog = context;
    const struct guard_event *event = data;

    (void)size;
    if (event->type == GUARD_OVER_LIMIT)
        await_answer(watchdog, event, watchdog->groups.processes[event->slot].grace_ns);
    else if (event->type == GUARD_FORK || event->type == GUARD_FOLLOWED)
        await_answer(watchdog, event, FORK_GRACE_NS);
    else if (event->type == GUARD_DEBUGGER)
        watchdog_check_debugger(watchdog, event->slot, (pid_t)event->thread);
    else
        handle_code_event(watchdog, event);
    if (event->ticket)
        __atomic_store_n(&watchdog->control->answers[event->ticket % GUARD_ANSWERS], event->ticket,
                         __ATOMIC_SEQ_CST);
    return 0;
}

/* memtrace answers a fork with a sweep or with probes for the child, and a limit that is reached
 * with a new one. */
static bool is_answered(const struct watchdog *watchdog, const struct guard_event *event)
{
    const struct process_state *state = &watchdog->groups.processes[event->slot];
    struct descendant child;

    if (event->type == GUARD_FOLLOWED)
        return bpf_map_lookup_elem(watchdog->descendants, &event->pid, &child) ||
               !descendant_has_heap_probes(&child, state);
    if (event->type == GUARD_FORK)
        return __atomic_load_n(&state->needs_sweep, __ATOMIC_SEQ_CST) != SWEEP_NOW;
    return __atomic_load_n(&state->limit_ns, __ATOMIC_SEQ_CST) != UINT64_MAX;
}

static bool is_still_pending(uint64_t key, void *value, void *context)
{
    struct watchdog *watchdog = context;
    struct pending_event *pending = value;
    uint32_t slot = pending->event.slot;
    struct process_state *state = &watchdog->groups.processes[slot];
    uint64_t now = clock_now_ns();
    __u64 unanswered = UINT64_MAX;

    (void)key;
    if (is_answered(watchdog, &pending->event))
        return false;
    if (now < watchdog->attaching_until_ns)
        pending->until_ns = MAX(pending->until_ns, now + ATTACH_POLL_NS);
    if (now < pending->until_ns)
        return true;
    /* What keeps memtrace from its CPU may do the same to a close that it has asked for. */
    affinity_unpin_all(&watchdog->threads);
    if (groups_close(&watchdog->groups, OBSTACLE_LATE, is_heap_of_slot, &slot))
        __atomic_compare_exchange_n(&state->limit_ns, &unanswered,
                                    state->spent_ns + SECOND_LIMIT_NS, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
    else if (pending->event.type == GUARD_OVER_LIMIT)
        groups_close(&watchdog->groups, OBSTACLE_LATE, is_of_slot, &slot);
    return false;
}

void watchdog_tick(struct watchdog *watchdog)
{
    pthread_mutex_lock(&watchdog->lock);
    ring_buffer__consume(watchdog->ring);

    uint64_t next = stop_watching_call_ends(watchdog);
    table_filter(&watchdog->pending, is_still_pending, watchdog);
    table_each (slot, &watchdog->pending)
        next = MIN(next, ((struct pending_event *)table_value(&watchdog->pending, slot))->until_ns);

    struct itimerspec timer = {0};
    if (next != UINT64_MAX)
        timer.it_value = (struct timespec){(time_t)(next / NS_PER_S), (long)(next % NS_PER_S)};
    timerfd_settime(watchdog->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
    pthread_mutex_unlock(&watchdog->lock);
}

static void *run_watchdog(void *context)
{
    struct watchdog *watchdog = context;
    struct pollfd sources[] = {{watchdog->ring_fd, POLLIN, 0}, {watchdog->timer_fd, POLLIN, 0}};

    pthread_mutex_lock(&watchdog->lock);
    *array_add(&watchdog->threads.list) = gettid();
    pthread_mutex_unlock(&watchdog->lock);
    do {
        watchdog_tick(watchdog);
    } while (poll(sources, COUNT_OF(sources), -1) >= 0 || errno == EINTR);
    return NULL;
}

static int start_on_cpu(struct watchdog *watchdog, int cpu)
{
    pthread_attr_t attributes;
    pthread_t thread;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof(one), &one);

    int result = -pthread_create(&thread, &attributes, run_watchdog, watchdog);
    pthread_attr_destroy(&attributes);
    return result;
}

/* A thread that is held spins, and the kernel may not preempt it. Of two threads on different CPUs,
 * one can always run. */
#define WATCHDOG_THREADS 2

int watchdog_start(struct watchdog *watchdog)
{
    cpu_set_t allowed;
    int started = 0, result = 0;

    watchdog->ring = ring_buffer__new(watchdog->ring_fd, handle_event, watchdog, NULL);
    watchdog->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (!watchdog->ring || watchdog->timer_fd < 0 ||
        sched_getaffinity(0, sizeof(allowed), &allowed))
        return -errno;
    for (int cpu = 0; !result && cpu < CPU_SETSIZE && started < WATCHDOG_THREADS; cpu++) {
        if (CPU_ISSET(cpu, &allowed)) {
            result = start_on_cpu(watchdog, cpu);
            watchdog->control->only_guard_cpu = started++ ? -1 : cpu;
        }
    }
    watchdog->control->has_guard = !result;
    return result;
}
