/* The capture thread. It answers the kernel promptly while the main thread names and stores. */
#include "trace/capture/state.h"
#include "trace/guard/trap_timing.h"
#include "trace/kernel/samplers.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* Past this many closed epochs that the main thread has not taken, the open one grows longer. */
#define MAX_WAITING_EPOCHS 64
#define CAPTURE_NICENESS (-15)
#define RECORDER_NICENESS 5
#define MAX_SIGHTINGS (1U << 18)
/* Ages are known to the epoch, and a leak shows only over several. So no epoch is longer than an
 * eighth of the run so far, whatever the interval. */
#define SHORTEST_SPLIT_NS (500 * NS_PER_MS)
#define SPLITS_PER_RUN 8
/* A drain reads every bucket, so the cuts of a burst wait this long for each other. */
#define DRAIN_REST_NS (100 * NS_PER_MS)
/* A cut ends the open windows. Without multi links, attaching can take until after it was due, and
 * then it waits this long, or each window would be paid for and see nothing. */
#define LATE_WINDOW_NS (50 * NS_PER_MS)

/* The block table's buckets are paid for up front. */
static bool keeps_blocks(const struct capture_options *options)
{
    return options->heap != HEAP_OFF && options->heap != HEAP_WINDOWED &&
           !options->sampling.whole_machine;
}

/* A drain reads every bucket. A budget allows few calls between drains, and a CPU few samples. */
static uint32_t max_counters(const struct capture_options *options)
{
    bool many_cpus = options->sampling.whole_machine && sysconf(_SC_NPROCESSORS_ONLN) > 16;

    return options->heap == HEAP_EXACT || many_cpus ? 1U << 19 : 1U << 16;
}

int capture_open(const struct capture_options *options, struct capture **out, struct error *error)
{
    struct capture *capture = memory_new(1, sizeof(*capture));
    struct kernel_options kernel = {
        .settings = {.min_size = options->min_size,
                     .max_size = options->max_size,
                     .sample_bytes = options->sample_bytes,
                     .follows_children = options->follow},
        .heap = options->heap != HEAP_OFF,
        .triggers = triggers_are_wanted(options),
        .max_counters = max_counters(options),
        .max_blocks = keeps_blocks(options) ? options->max_blocks : 1,
        .sees_start_ups = options->follow || options->launches,
    };

    triggers_settle(&options->cuts, &kernel.settings);
    capture->options = *options;
    capture->options.sampling.min_size = options->min_size;
    capture->options.sampling.max_size = options->max_size == UINT64_MAX ? 0 : options->max_size;
    sampling_fit_to_kernel(&capture->options.sampling);
    kernel.sampling = capture->options.sampling;
    capture->lacks_cycles = kernel.sampling.cpu != options->sampling.cpu;
    capture->max_counters = kernel.max_counters;
    capture->cgroup_fd = -1;
    capture->cpus = (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    if (getrandom(&capture->random, sizeof(capture->random), GRND_INSECURE) < 0)
        capture->random = clock_now_ns();
    capture->by_pid = TABLE_OF(struct process *);
    capture->images = TABLE_OF(struct image);
    capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    capture->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    modules_init(&capture->modules);
    capture->kernel_module = modules_for_kernel(&capture->modules);
    stacks_init(&capture->stacks);
    scope_calls_init(capture);
    capture->trigger_sites = TABLE_OF(uint32_t);
    pthread_mutex_init(&capture->handover.lock, NULL);
    pthread_cond_init(&capture->handover.ready, NULL);

    struct epoll_event stop = {.events = EPOLLIN, .data.ptr = capture};
    int result = proc_check(error);
    if (!result)
        result = kernel_load(&capture->kernel, &kernel, error);
    if (!result && (kernel.heap || kernel.triggers))
        result = guard_start(&capture->kernel, &capture->guard, error);
    if (!result && capture->guard)
        result = guard_time_traps(capture->guard, &capture->kernel, error);
    if (!result && (epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, capture->wake_fd, &stop) ||
                    events_open(capture)))
        result = error_set(error, -errno, "cannot listen to the kernel: %s", strerror(errno));
    if (result) {
        capture_close(capture);
        return result;
    }
    capture->maplog = maplog_open(capture->epoll_fd);
    capture->tables = mappings_new_tables(capture);
    *out = capture;
    return 0;
}

void capture_hurry(struct capture *capture, int change)
{
    capture->hurries += change;

    struct sched_param priority = {.sched_priority = capture->hurries > 0};
    sched_setscheduler(0, capture->hurries ? SCHED_FIFO : SCHED_OTHER, &priority);
}

static bool is_behind(struct capture *capture)
{
    pthread_mutex_lock(&capture->handover.lock);
    bool behind = capture->handover.epochs.count >= MAX_WAITING_EPOCHS;
    pthread_mutex_unlock(&capture->handover.lock);
    return behind;
}

static int close_epoch(struct capture *capture, bool ends_interval)
{
    struct handover *handover = &capture->handover;
    struct epochs closed = {0};
    int result = drain_epochs(capture, &closed);

    closed.list.items[closed.list.count - 1].ends_interval = ends_interval;
    pthread_mutex_lock(&handover->lock);
    array_each (epoch, &closed.list) {
        if (result)
            captured_epoch_clear(epoch);
        else
            *array_add(&handover->epochs) = *epoch;
    }
    pthread_cond_signal(&handover->ready);
    pthread_mutex_unlock(&handover->lock);
    array_free(&closed.list);
    return result;
}

/* Returns whether a stop was asked for. */
static bool wait_until(struct capture *capture, uint64_t deadline)
{
    struct epoll_event ready[64];
    uint64_t now = clock_now_ns(), wait = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(wait / NS_PER_S), (long)(wait % NS_PER_S)};
    /* A child runs unseen until we have probed it, and copies of stacks soon fill the ring. */
    bool urgent = capture->options.follow || capture->options.heap == HEAP_EXACT;
    if (urgent)
        capture_hurry(capture, 1);

    int count = epoll_pwait2(capture->epoll_fd, ready, COUNT_OF(ready), &timeout, NULL);
    eventfd_t wakes;

    if (urgent) {
        events_handle(capture);
        capture_hurry(capture, -1);
    }

    for (int i = 0; i < count; i++) {
        if (ready[i].data.ptr == capture)
            eventfd_read(capture->wake_fd, &wakes);
        else if (ready[i].data.ptr)
            process_note_exit(capture, ready[i].data.ptr);
    }
    capture->wants_cut |= __atomic_exchange_n(&capture->cut_asked, false, __ATOMIC_SEQ_CST);
    return __atomic_load_n(&capture->stop_asked, __ATOMIC_SEQ_CST);
}

static bool tables_are_filling(const struct capture *capture)
{
    return capture->spilled.count ||
           capture->processes.count - capture->by_pid.count > MAX_PROCESSES / 8 ||
           capture->sightings > MAX_SIGHTINGS ||
           capture->stacks.new_since_drain > capture->max_counters / 4;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* When the open epoch should end: at an even share of what is left of the interval. */
static uint64_t next_cut(const struct capture *capture, uint64_t interval_end)
{
    uint64_t longest = (capture->last_cut_ns - capture->start_ns) / SPLITS_PER_RUN;
    uint64_t left = interval_end > capture->last_cut_ns ? interval_end - capture->last_cut_ns : 0;
    uint64_t parts = (left + SHORTEST_SPLIT_NS / 4) /
                     (longest > SHORTEST_SPLIT_NS ? longest : SHORTEST_SPLIT_NS);

    return parts > 1 ? capture->last_cut_ns + left / parts : interval_end;
}

/* When the epochs that the probes have closed should be drained, or UINT64_MAX. */
static uint64_t probes_cut(struct capture *capture)
{
    uint32_t closed = capture->kernel.control->epoch - 1 - capture->last_drained;

    if (!closed)
        return UINT64_MAX;
    if (is_behind(capture))
        return clock_now_ns() + DRAIN_REST_NS / 4;
    return closed < MAX_UNDRAINED_EPOCHS / 4 ? capture->drained_ns + DRAIN_REST_NS : 0;
}

static int run_epochs(struct capture *capture)
{
    const struct capture_options *options = &capture->options;
    uint64_t end = options->duration_ns ? capture->start_ns + options->duration_ns : UINT64_MAX;
    uint64_t interval_end = capture->start_ns + options->interval_ns;
    uint64_t cut = next_cut(capture, earlier(interval_end, end));
    bool cut_has_waited = false;
    int result = 0;

    while (!result) {
        uint64_t wake = events_handle(capture);

        wake = earlier(wake, pacing_tend(capture));
        if (capture->open_windows && capture->window_opened_ns >= cut && !cut_has_waited) {
            cut = capture->window_opened_ns + LATE_WINDOW_NS;
            cut_has_waited = true;
        }
        wake = earlier(wake, earlier(cut, probes_cut(capture)));
        bool stop = wait_until(capture, capture->wants_cut ? 0 : wake);
        uint64_t now = clock_now_ns();
        if (stop || now >= end || (!capture->by_pid.count && !options->sampling.whole_machine))
            break;
        if (now < earlier(cut, probes_cut(capture)) && !capture->wants_cut &&
            (!tables_are_filling(capture) || is_behind(capture)))
            continue;

        bool ends_interval = now >= interval_end;
        cut_has_waited = false;
        if (ends_interval)
            interval_end +=
                ((now - interval_end) / options->interval_ns + 1) * options->interval_ns;
        if (capture->wants_cut || !is_behind(capture)) {
            result = close_epoch(capture, ends_interval);
            cut = next_cut(capture, earlier(interval_end, end));
        } else {
            cut = earlier(interval_end, end);
        }
    }
    links_check_all(capture);
    array_each (process, &capture->processes) {
        (*process)->retry_ns = 0;
        (*process)->pace.next_mode = HEAP_OFF;
        (*process)->awaits_start = false;
        triggers_detach(capture, *process);
    }
    return result ? result : close_epoch(capture, true);
}

static void *run(void *context)
{
    struct capture *capture = context;
    struct handover *handover = &capture->handover;

    /* Until this thread has answered, a new library's stacks take the slow way through the ring. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), CAPTURE_NICENESS);

    int result = run_epochs(capture);
    pthread_mutex_lock(&handover->lock);
    handover->result = result;
    handover->done = true;
    pthread_cond_signal(&handover->ready);
    pthread_mutex_unlock(&handover->lock);
    return NULL;
}

static void announce(const struct capture *capture)
{
    const struct process *first = capture->processes.count ? capture->processes.items[0] : NULL;
    char *allocators =
        first && capture->options.heap != HEAP_OFF ? probes_describe(first) : text_copy("");
    const char *on = *allocators ? " on " : "";

    if (!first)
        notice("tracing every process%s; Ctrl-C stops",
               capture->cgroup_fd >= 0 ? " of the cgroup" : "");
    else if (capture->processes.count > 1)
        notice("tracing %zu processes; Ctrl-C stops", capture->processes.count);
    else if (first->image)
        notice("tracing %s (pid %d)%s%s; Ctrl-C stops", image_find(capture, first->image)->name,
               first->target.pid, on, allocators);
    else
        notice("tracing the command (pid %d)%s%s", first->target.pid, on, allocators);
    free(allocators);
    if (capture->lacks_cycles)
        notice("this machine has no cycle counter, so the CPU is sampled by the clock");
}

int capture_start(struct capture *capture, uint64_t *unix_ns, struct error *error)
{
    struct timespec now;
    sigset_t all, before;

    malloc_trim(0);
    int result = samplers_start(capture, error);
    if (result)
        return result;
    array_each (process, &capture->processes) {
        mappings_publish(capture, *process);

        result = pacing_prepare(capture, *process, error);
        if (result)
            return result;
    }

    /* A slow detach is over before the windows begin, which need not pay for it. */
    array_each (process, &capture->processes)
        guard_is_detaching(capture->guard, (*process)->pace.mode == HEAP_WINDOWED);
    capture->own_cpu_ns = guard_cpu_ns(capture->guard);

    /* Counting starts only now, so that no block is seen to come without being seen to go. */
    clock_gettime(CLOCK_REALTIME, &now);
    *unix_ns = (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
    capture->start_ns = capture->last_cut_ns = clock_now_ns();
    array_each (process, &capture->processes)
        pacing_start(capture, *process, capture->start_ns);
    rounds_start(capture);
    capture->kernel.control->sampling = true;
    kernel_visit_threads(&capture->kernel);
    announce(capture);
    array_each (process, &capture->processes)
        pacing_explain(capture, *process);

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    result = -pthread_create(&capture->thread, NULL, run, capture);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (result)
        return error_set(error, result, "cannot start a thread: %s", strerror(-result));
    capture->started = true;
    /* Naming and storing can wait for the target. */
    setpriority(PRIO_PROCESS, (id_t)gettid(),
                getpriority(PRIO_PROCESS, (id_t)gettid()) + RECORDER_NICENESS);
    return 0;
}

static void wake(const struct capture *capture)
{
    int saved = errno;

    eventfd_write(capture->wake_fd, 1);
    errno = saved;
}

void capture_stop(struct capture *capture)
{
    __atomic_store_n(&capture->stop_asked, true, __ATOMIC_SEQ_CST);
    wake(capture);
}

void capture_cut(struct capture *capture)
{
    __atomic_store_n(&capture->cut_asked, true, __ATOMIC_SEQ_CST);
    wake(capture);
}

void capture_snapshot(struct capture *capture)
{
    __atomic_add_fetch(&capture->snapshots_asked, 1, __ATOMIC_SEQ_CST);
    capture_cut(capture);
}

int capture_next(struct capture *capture, struct epoch *out, struct error *error)
{
    struct handover *handover = &capture->handover;

    pthread_mutex_lock(&handover->lock);
    while (!handover->epochs.count && !handover->done)
        pthread_cond_wait(&handover->ready, &handover->lock);

    int result = handover->epochs.count ? 1 : handover->result;
    if (result == 1) {
        *out = handover->epochs.items[0];
        memmove(handover->epochs.items, handover->epochs.items + 1,
                --handover->epochs.count * sizeof(*out));
    }
    pthread_mutex_unlock(&handover->lock);
    if (result < 0)
        error_set(error, result, "cannot read the kernel's counters: %s", strerror(-result));
    return result;
}

void capture_end(struct capture *capture)
{
    if (capture->started) {
        capture_stop(capture);
        pthread_join(capture->thread, NULL);
        triggers_tell_unused(capture);
    }
    capture->started = false;
    descriptors_close(&capture->sampler_links);
    processes_free(capture);
    blind_spots_free(capture);
}

void capture_close(struct capture *capture)
{
    if (!capture)
        return;
    capture_end(capture);
    if (capture->cgroup_fd >= 0)
        close(capture->cgroup_fd);
    array_each (epoch, &capture->handover.epochs)
        captured_epoch_clear(epoch);
    array_free(&capture->handover.epochs);
    captured_epoch_clear(&capture->open);
    array_free(&capture->stale_lists);
    array_free(&capture->spilled);
    array_free(&capture->gone);
    marks_forget(capture, SIZE_MAX);
    scope_calls_free(&capture->scopes);
    triggers_close(capture);
    stacks_free(&capture->stacks);
    unwind_tables_free(capture->tables);
    modules_free(&capture->modules);
    maplog_close(capture->maplog);
    ring_buffer__free(capture->ring);
    ring_buffer__free(capture->process_ring);
    ring_buffer__free(capture->mark_ring);
    guard_stop(capture->guard);
    kernel_unload(&capture->kernel);
    close(capture->epoll_fd);
    close(capture->wake_fd);
    free(capture);
}
