#include "trace/guard/watch.h"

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
#define EXCUSE_STEP_NS (5 * NS_PER_MS)

static bool is_of_slot(const struct group *group, const void *slot)
{
    return group->key.slot == *(const uint32_t *)slot;
}

static bool is_heap_of_slot(const struct group *group, const void *slot)
{
    return group->key.is_heap && is_of_slot(group, slot);
}

/* A debugger takes our breakpoint for the code's own byte, and writes it back later. The probes are
 * out long before it has read its symbols. */
void watch_for_debugger(struct watch *watch, uint32_t slot, pid_t thread)
{
    if (proc_is_under_debugger(thread))
        groups_close(&watch->groups, OBSTACLE_DEBUGGER, is_of_slot, &slot);
}

static bool has_site_in_event(const struct group *group, const void *context)
{
    const struct guard_event *event = context;

    array_each (site, &group->sites) {
        if (group->key.slot == event->slot && piece_holds(&event->code, *site))
            return true;
    }
    return false;
}

static void watch_call_ends(struct watch *watch)
{
    int link = watch->after_protect_link.list.count
                   ? -1
                   : bpf_raw_tracepoint_open(NULL, watch->after_protect);

    if (link >= 0)
        *array_add(&watch->after_protect_link.list) = link;
    watch->control->watches_call_ends = watch->after_protect_link.list.count;
    watch->after_protect_until_ns = clock_now_ns() + HOOKING_NS;
}

/* Returns when it wants to run again, or UINT64_MAX. */
static uint64_t stop_watching_call_ends(struct watch *watch)
{
    if (clock_now_ns() < watch->after_protect_until_ns)
        return watch->after_protect_until_ns;
    watch->control->watches_call_ends = false;
    groups_close_links(&watch->groups, &watch->after_protect_link);
    return UINT64_MAX;
}

/* A library that hooks a function copies its first instructions, so code that becomes writable is
 * restored as a copy is. */
static void take_code_event(struct watch *watch, const struct guard_event *event)
{
    struct moved_threads moved = {0};

    if (event->ticket)
        moved = affinity_vacate(event->cpu, &watch->watchers);
    alarm(LONGEST_RESTORE_S);

    bool is_ours = probed_sites_restore(&watch->sites, event);
    alarm(0);
    affinity_restore(&moved);
    if (is_ours && event->type == GUARD_CODE_WRITABLE)
        watch_call_ends(watch);
    if (event->is_descendant)
        return;
    if (event->type == GUARD_CODE_WRITABLE) {
        groups_close(&watch->groups, OBSTACLE_WRITABLE, has_site_in_event, event);
    } else if (is_ours) {
        groups_report(&watch->groups, (struct guard_report){0, event->slot, OBSTACLE_COPIED});
        groups_close(&watch->groups, OBSTACLE_COPIED, has_site_in_event, event);
    }
}

static void await_answer(struct watch *watch, const struct guard_event *event, uint64_t grace_ns)
{
    uint64_t key = (uint64_t)event->pid << 32 | (uint64_t)event->type << 16 | event->slot;

    *(struct awaited *)table_put(&watch->awaited, key) =
        (struct awaited){*event, clock_now_ns() + grace_ns};
}

static int take_event(void *context, void *data, size_t size)
{
    struct watch *watch = context;
    const struct guard_event *event = data;

    (void)size;
    if (event->type == GUARD_OVER_LIMIT)
        await_answer(watch, event, watch->groups.processes[event->slot].grace_ns);
    else if (event->type == GUARD_FORK || event->type == GUARD_FOLLOWED)
        await_answer(watch, event, FORK_GRACE_NS);
    else if (event->type == GUARD_DEBUGGER)
        watch_for_debugger(watch, event->slot, (pid_t)event->thread);
    else
        take_code_event(watch, event);
    if (event->ticket)
        __atomic_store_n(&watch->control->answers[event->ticket % GUARD_ANSWERS], event->ticket,
                         __ATOMIC_SEQ_CST);
    return 0;
}

/* memtrace answers a fork with a sweep or with probes for the child, and a limit that is reached
 * with a new one. */
static bool is_answered(const struct watch *watch, const struct guard_event *event)
{
    const struct process_state *state = &watch->groups.processes[event->slot];
    struct descendant child;

    if (event->type == GUARD_FOLLOWED)
        return bpf_map_lookup_elem(watch->descendants, &event->pid, &child) ||
               !descendant_has_heap_probes(&child, state);
    if (event->type == GUARD_FORK)
        return __atomic_load_n(&state->needs_sweep, __ATOMIC_SEQ_CST) != SWEEP_NOW;
    return __atomic_load_n(&state->limit_ns, __ATOMIC_SEQ_CST) != UINT64_MAX;
}

static bool is_still_awaited(uint64_t key, void *value, void *context)
{
    struct watch *watch = context;
    struct awaited *awaited = value;
    uint32_t slot = awaited->event.slot;
    struct process_state *state = &watch->groups.processes[slot];
    uint64_t now = clock_now_ns();
    __u64 unanswered = UINT64_MAX;

    (void)key;
    if (is_answered(watch, &awaited->event))
        return false;
    if (now < watch->excused_until_ns)
        awaited->until_ns = MAX(awaited->until_ns, now + EXCUSE_STEP_NS);
    if (now < awaited->until_ns)
        return true;
    if (groups_close(&watch->groups, OBSTACLE_LATE, is_heap_of_slot, &slot))
        __atomic_compare_exchange_n(&state->limit_ns, &unanswered,
                                    state->spent_ns + SECOND_LIMIT_NS, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
    else if (awaited->event.type == GUARD_OVER_LIMIT)
        groups_close(&watch->groups, OBSTACLE_LATE, is_of_slot, &slot);
    return false;
}

void watch_tick(struct watch *watch)
{
    ring_buffer__consume(watch->ring);

    uint64_t next = stop_watching_call_ends(watch);
    table_filter(&watch->awaited, is_still_awaited, watch);
    table_each (slot, &watch->awaited)
        next = MIN(next, ((struct awaited *)table_value(&watch->awaited, slot))->until_ns);

    struct itimerspec timer = {0};
    if (next != UINT64_MAX)
        timer.it_value = (struct timespec){(time_t)(next / NS_PER_S), (long)(next % NS_PER_S)};
    timerfd_settime(watch->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
}

static void *keep_watch(void *context)
{
    struct watch *watch = context;
    struct pollfd sources[] = {{watch->ring_fd, POLLIN, 0}, {watch->timer_fd, POLLIN, 0}};

    pthread_mutex_lock(&watch->lock);
    *array_add(&watch->watchers.list) = gettid();
    pthread_mutex_unlock(&watch->lock);
    do {
        pthread_mutex_lock(&watch->lock);
        watch_tick(watch);
        pthread_mutex_unlock(&watch->lock);
    } while (poll(sources, COUNT_OF(sources), -1) >= 0 || errno == EINTR);
    return NULL;
}

static int start_on_cpu(struct watch *watch, int cpu)
{
    pthread_attr_t attributes;
    pthread_t thread;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof(one), &one);

    int result = -pthread_create(&thread, &attributes, keep_watch, watch);
    pthread_attr_destroy(&attributes);
    return result;
}

/* A thread that is held spins, and the kernel may not preempt it. Of two threads on different CPUs,
 * one can always run. */
#define WATCHING_THREADS 2

int watch_start(struct watch *watch)
{
    cpu_set_t allowed;
    int started = 0, result = 0;

    watch->ring = ring_buffer__new(watch->ring_fd, take_event, watch, NULL);
    watch->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (!watch->ring || watch->timer_fd < 0 || sched_getaffinity(0, sizeof(allowed), &allowed))
        return -errno;
    for (int cpu = 0; !result && cpu < CPU_SETSIZE && started < WATCHING_THREADS; cpu++) {
        if (CPU_ISSET(cpu, &allowed)) {
            result = start_on_cpu(watch, cpu);
            watch->control->only_guard_cpu = started++ ? -1 : cpu;
        }
    }
    watch->control->has_guard = !result;
    return result;
}
