/* The capture thread. It answers the kernel promptly while the main thread names and stores. */
#include "trace/capture/capture.h"

#include "base/threads.h"
#include "binary/arch/decoder.h"
#include "process/proc.h"
#include "process/spare_cpu.h"
#include "trace/attach/links.h"
#include "trace/attach/modes.h"
#include "trace/attach/page_watch.h"
#include "trace/attach/samplers.h"
#include "trace/attach/trigger_probes.h"
#include "trace/capture/scan_link.h"
#include "trace/capture/targets.h"
#include "trace/drain/drain.h"
#include "trace/drain/process_epochs.h"
#include "trace/events/lifecycle.h"
#include "trace/guard/trap_timing.h"
#include "trace/processes/mappings.h"
#include "trace/processes/plans.h"
#include "trace/schedule/auto_mode.h"
#include "trace/schedule/policies.h"
#include "trace/schedule/window_scale.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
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
#define MAX_SAMPLED_CALLS (1U << 18)
/* Ages are known to the epoch, and a leak shows only over several. So no epoch is longer than an
 * eighth of the run so far, whatever the interval. */
#define SHORTEST_SPLIT_NS (500 * NS_PER_MS)
#define SPLITS_PER_RUN 8
/* A drain reads every bucket, so the cuts of a burst wait this long for each other. */
#define DRAIN_REST_NS (100 * NS_PER_MS)
/* A cut ends the open windows. Without multi links, attaching can take until after it was due, and
 * then it waits this long, or each window would be paid for and see nothing. */
#define LATE_WINDOW_NS (50 * NS_PER_MS)

/* Closed epochs on their way to the main thread. */
struct epoch_queue {
    pthread_mutex_t lock;
    pthread_cond_t ready;
    ARRAY(struct epoch) epochs;
    bool done;
    int result;
};

/* Each of the first five members uses only those above it. The folders of the layers are, from the
 * bottom: processes, attach, events, schedule and drain. */
struct capture {
    struct trace_context context;
    struct process_table processes;
    struct event_reader events;
    struct scheduler scheduler;
    struct drain drain;

    struct scan_link scan_link;
    int cgroup_fd;
    struct descriptors sampler_links;
    uint32_t max_counters;
    pthread_t thread;
    bool started;
    struct epoch_queue queue;
    int wake_fd;
    /* Other threads ask for these, and then write to `wake_fd`. */
    bool stop_asked;
    bool cut_asked;
    uint32_t snapshots_asked;
};

/* The block table's buckets are paid for up front. */
static bool keeps_blocks(const struct capture_options *options)
{
    return heap_mode_has(options->heap, MODE_PROBES_STAY | MODE_ADAPTS) &&
           !options->sampling.whole_machine;
}

/* A drain reads every bucket. A budget allows few calls between drains, and a CPU few samples. */
static uint32_t max_counters(const struct capture_options *options)
{
    bool many_cpus = options->sampling.whole_machine && sysconf(_SC_NPROCESSORS_ONLN) > 16;

    return heap_mode_has(options->heap, MODE_COUNTS_CALLS) || many_cpus ? 1U << 19 : 1U << 16;
}

/* Each process has a budget of its own, so many of them fill the tables as fast as no budget. */
static bool is_small(const struct capture_options *options)
{
    bool is_fixed = !options->follow && !options->launches && !options->sampling.whole_machine;
    bool has_budget = !heap_mode_has(options->heap, MODE_PROBES_STAY);

    return is_fixed && has_budget && options->has_one_target;
}

int capture_open(const struct capture_options *options, struct capture **out, struct error *error)
{
    struct capture *capture = memory_new(1, sizeof(*capture));
    struct trace_context *context = &capture->context;
    struct kernel_options kernel = {
        .settings = {.min_size = options->min_size,
                     .max_size = options->max_size,
                     .sample_bytes = options->sample_bytes,
                     .follows_children = options->follow},
        .heap = heap_mode_has(options->heap, MODE_TRACES_HEAP),
        .triggers = trigger_probes_are_wanted(options),
        .max_counters = max_counters(options),
        .max_blocks = keeps_blocks(options) ? options->max_blocks : 1,
        .sees_start_ups = options->follow || options->launches,
        .is_small = is_small(options),
    };

    trigger_probes_fill_settings(&options->cuts, &kernel.settings);
    page_watch_fill_settings(options, &kernel.settings);
    context->options = *options;
    context->options.sampling.min_size = options->min_size;
    context->options.sampling.max_size = options->max_size == UINT64_MAX ? 0 : options->max_size;
    sampling_fit_to_kernel(&context->options.sampling);
    kernel.sampling = context->options.sampling;
    context->lacks_cycles = kernel.sampling.cpu != options->sampling.cpu;
    capture->max_counters = kernel.max_counters;
    capture->cgroup_fd = -1;
    context->cpus = (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    context->has_cpu_quota = spare_cpu_has_quota();
    pthread_getcpuclockid(pthread_self(), &context->main_clock);
    if (getrandom(&context->random, sizeof(context->random), GRND_INSECURE) < 0)
        context->random = clock_now_ns();
    context->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    capture->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    process_table_init(&capture->processes, context);
    trigger_files_open(&capture->processes);
    events_init(&capture->events, &capture->processes);
    capture->drain = (struct drain){.events = &capture->events, .scheduler = &capture->scheduler};
    scan_link_init(&capture->scan_link, &capture->events, &capture->scheduler, capture->wake_fd);
    pthread_mutex_init(&capture->queue.lock, NULL);
    pthread_cond_init(&capture->queue.ready, NULL);

    struct epoll_event stop = {.events = EPOLLIN, .data.ptr = capture};
    int result = proc_check(error);
    if (!result)
        result = kernel_load(&context->kernel, &kernel, error);
    if (!result && (kernel.heap || kernel.triggers))
        result = guard_start(&context->kernel, &context->guard, error);
    if (!result && context->guard)
        result = guard_time_traps(context->guard, &context->kernel, error);
    if (!result && (epoll_ctl(context->epoll_fd, EPOLL_CTL_ADD, capture->wake_fd, &stop) ||
                    events_open_rings(&capture->events)))
        result = error_set(error, -errno, "cannot listen to the kernel: %s", strerror(errno));
    if (result) {
        capture_close(capture);
        return result;
    }
    mappings_open(&capture->processes);
    *out = capture;
    return 0;
}

int capture_attach(struct capture *capture, pid_t pid, struct error *error)
{
    return targets_attach(&capture->processes, pid, error);
}

int capture_attach_all(struct capture *capture, const char *cgroup, struct error *error)
{
    return cgroup ? samplers_open_cgroup(cgroup, &capture->cgroup_fd, error) : 0;
}

int capture_expect(struct capture *capture, pid_t pid, char *const *paths, size_t count,
                   struct error *error)
{
    return targets_expect(&capture->processes, pid, paths, count, error);
}

static bool is_behind(struct capture *capture)
{
    pthread_mutex_lock(&capture->queue.lock);
    bool behind = capture->queue.epochs.count >= MAX_WAITING_EPOCHS;
    pthread_mutex_unlock(&capture->queue.lock);
    return behind;
}

static int close_epoch(struct capture *capture, bool ends_interval)
{
    struct epoch_queue *queue = &capture->queue;
    struct epochs closed = {0};
    uint32_t snapshots = __atomic_exchange_n(&capture->snapshots_asked, 0, __ATOMIC_SEQ_CST);
    int result = drain_epochs(&capture->drain, snapshots, &closed);

    closed.list.items[closed.list.count - 1].ends_interval = ends_interval;
    pthread_mutex_lock(&queue->lock);
    array_each (epoch, &closed.list) {
        if (result)
            captured_epoch_clear(epoch);
        else
            *array_add(&queue->epochs) = *epoch;
    }
    pthread_cond_signal(&queue->ready);
    pthread_mutex_unlock(&queue->lock);
    array_free(&closed.list);
    /* A new child would run unprobed while a decoder opens. */
    if (is_small(&capture->context.options))
        decoders_shrink();
    return result;
}

static void note_exit(struct capture *capture, struct traced_process *process)
{
    /* Its last exec and mappings may still be on their way. */
    events_handle(&capture->events);
    lifecycle_note_exit(process, capture->events.marks);
    scheduler_note_exit(&capture->scheduler, process);
    lifecycle_finish_exit(process);
}

/* Returns whether a stop was asked for. */
static bool wait_until(struct capture *capture, uint64_t deadline)
{
    struct epoll_event ready[64];
    uint64_t now = clock_now_ns(), wait = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(wait / NS_PER_S), (long)(wait % NS_PER_S)};
    /* A child runs unseen until we have probed it, and copies of stacks soon fill the ring. */
    bool urgent = capture->context.options.follow ||
                  heap_mode_has(capture->context.options.heap, MODE_COUNTS_CALLS);
    if (urgent)
        context_boost_priority(&capture->context, 1);

    int count = epoll_pwait2(capture->context.epoll_fd, ready, COUNT_OF(ready), &timeout, NULL);
    eventfd_t wakes;

    if (urgent) {
        events_handle(&capture->events);
        context_boost_priority(&capture->context, -1);
    }

    for (int i = 0; i < count; i++) {
        if (ready[i].data.ptr == capture)
            eventfd_read(capture->wake_fd, &wakes);
        else if (ready[i].data.ptr)
            note_exit(capture, ready[i].data.ptr);
    }
    capture->context.wants_cut |= __atomic_exchange_n(&capture->cut_asked, false, __ATOMIC_SEQ_CST);
    return __atomic_load_n(&capture->stop_asked, __ATOMIC_SEQ_CST);
}

static bool tables_are_filling(const struct capture *capture)
{
    return capture->events.spilled.count ||
           capture->processes.list.count - capture->processes.by_pid.count > MAX_PROCESSES / 8 ||
           capture->events.sampled_calls > MAX_SAMPLED_CALLS ||
           stacks_new_since_drain(capture->events.stacks) > capture->max_counters / 4;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* When the open epoch should end: at an even share of what is left of the interval. */
static uint64_t next_cut(const struct trace_context *context, uint64_t interval_end)
{
    uint64_t longest = (context->last_cut_ns - context->start_ns) / SPLITS_PER_RUN;
    uint64_t left = interval_end > context->last_cut_ns ? interval_end - context->last_cut_ns : 0;
    uint64_t parts = (left + SHORTEST_SPLIT_NS / 4) /
                     (longest > SHORTEST_SPLIT_NS ? longest : SHORTEST_SPLIT_NS);

    return parts > 1 ? context->last_cut_ns + left / parts : interval_end;
}

/* When the epochs that the probes have closed should be drained, or UINT64_MAX. */
static uint64_t probes_cut(struct capture *capture)
{
    uint32_t closed = capture->context.kernel.control->epoch - 1 - capture->context.last_drained;

    if (!closed)
        return UINT64_MAX;
    if (is_behind(capture))
        return clock_now_ns() + DRAIN_REST_NS / 4;
    return closed < MAX_UNDRAINED_EPOCHS / 4 ? capture->drain.collected_ns + DRAIN_REST_NS : 0;
}

static int run_epochs(struct capture *capture)
{
    const struct capture_options *options = &capture->context.options;
    const struct windows *windows = &capture->scheduler.windows;
    uint64_t end =
        options->duration_ns ? capture->context.start_ns + options->duration_ns : UINT64_MAX;
    uint64_t interval_end = capture->context.start_ns + options->interval_ns;
    uint64_t cut = next_cut(&capture->context, earlier(interval_end, end));
    bool cut_has_waited = false;
    int result = 0;

    while (!result) {
        uint64_t wake = events_handle(&capture->events);

        scan_link_serve(&capture->scan_link);
        wake = earlier(wake, scheduler_tick(&capture->scheduler));
        if (windows->open && windows->opened_ns >= cut && !cut_has_waited) {
            cut = windows->opened_ns + LATE_WINDOW_NS;
            cut_has_waited = true;
        }
        wake = earlier(wake, earlier(cut, probes_cut(capture)));
        bool stop = wait_until(capture, capture->context.wants_cut ? 0 : wake);
        uint64_t now = clock_now_ns();
        if (stop || now >= end ||
            (!capture->processes.by_pid.count && !options->sampling.whole_machine))
            break;
        if (now < earlier(cut, probes_cut(capture)) && !capture->context.wants_cut &&
            (!tables_are_filling(capture) || is_behind(capture)))
            continue;

        bool ends_interval = now >= interval_end;
        cut_has_waited = false;
        if (ends_interval)
            interval_end +=
                ((now - interval_end) / options->interval_ns + 1) * options->interval_ns;
        if (capture->context.wants_cut || !is_behind(capture)) {
            result = close_epoch(capture, ends_interval);
            cut = next_cut(&capture->context, earlier(interval_end, end));
        } else {
            cut = earlier(interval_end, end);
        }
    }
    scan_link_close(&capture->scan_link);
    links_check_all(&capture->processes);
    array_each (process, &capture->processes.list) {
        parts_read_last_memory(*process);
        window_scale_cover_rest(*process);
        mode_end(*process);
    }
    return result ? result : close_epoch(capture, true);
}

static void *run(void *context)
{
    struct capture *capture = context;
    struct epoch_queue *queue = &capture->queue;

    /* Until this thread has answered, a new library's stacks take the slow way through the ring. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), CAPTURE_NICENESS);

    int result = run_epochs(capture);
    pthread_mutex_lock(&queue->lock);
    queue->result = result;
    queue->done = true;
    pthread_cond_signal(&queue->ready);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static void announce(const struct capture *capture)
{
    const struct traced_process *first =
        capture->processes.list.count ? capture->processes.list.items[0] : NULL;
    char *allocators = first && heap_mode_has(capture->context.options.heap, MODE_TRACES_HEAP)
                           ? plans_describe(first)
                           : text_copy("");
    const char *on = *allocators ? " on " : "";

    if (!first)
        log_line("tracing every process%s; Ctrl-C stops",
                 capture->cgroup_fd >= 0 ? " of the cgroup" : "");
    else if (capture->processes.list.count > 1)
        log_line("tracing %zu processes; Ctrl-C stops", capture->processes.list.count);
    else if (first->program)
        log_line("tracing %s (pid %d)%s%s; Ctrl-C stops", program_of(first)->name.name,
                 first->target.pid, on, allocators);
    else
        log_line("tracing the command (pid %d)%s%s", first->target.pid, on, allocators);
    free(allocators);
    if (capture->context.lacks_cycles)
        log_line("this machine has no cycle counter, so the CPU is sampled by the clock");
}

int capture_start(struct capture *capture, uint64_t *unix_ns, struct error *error)
{
    sigset_t all, before;

    if (capture->context.options.follow && !capture->context.options.launches)
        targets_adopt_children(&capture->processes);
    untraced_children_start(&capture->drain.children, &capture->processes);
    malloc_trim(0);
    int result =
        samplers_start(&capture->processes, capture->cgroup_fd, &capture->sampler_links, error);
    if (!result)
        result = scheduler_prepare(&capture->scheduler, &capture->events, error);
    if (result)
        return result;

    /* Counting starts only now, so that no block is seen to come without being seen to go. */
    *unix_ns = clock_unix_ns();
    capture->context.start_ns = capture->context.last_cut_ns = clock_now_ns();
    scheduler_start(&capture->scheduler, capture->context.options.sampling.whole_machine
                                             ? round_robin_new
                                             : per_process_new);
    __atomic_store_n(&capture->context.kernel.control->sampling, true, __ATOMIC_RELEASE);
    kernel_visit_threads(&capture->context.kernel);
    announce(capture);
    auto_mode_explain_all(&capture->processes);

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
    thread_give_way();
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

struct scan_link *capture_scan_link(struct capture *capture)
{
    return &capture->scan_link;
}

int capture_next(struct capture *capture, struct epoch *out, struct error *error)
{
    struct epoch_queue *queue = &capture->queue;

    pthread_mutex_lock(&queue->lock);
    while (!queue->epochs.count && !queue->done)
        pthread_cond_wait(&queue->ready, &queue->lock);

    int result = queue->epochs.count ? 1 : queue->result;
    if (result == 1) {
        *out = queue->epochs.items[0];
        memmove(queue->epochs.items, queue->epochs.items + 1, --queue->epochs.count * sizeof(*out));
    }
    pthread_mutex_unlock(&queue->lock);
    if (result < 0)
        error_set(error, result, "cannot read the kernel's counters: %s", strerror(-result));
    return result;
}

void capture_end(struct capture *capture)
{
    if (capture->started) {
        capture_stop(capture);
        pthread_join(capture->thread, NULL);
        trigger_probes_tell_unused(&capture->processes);
    }
    capture->started = false;
    scan_link_close(&capture->scan_link);
    descriptors_close(&capture->sampler_links);
    lifecycle_forget_all(&capture->processes);
}

void capture_close(struct capture *capture)
{
    if (!capture)
        return;
    capture_end(capture);
    if (capture->cgroup_fd >= 0)
        close(capture->cgroup_fd);
    array_each (epoch, &capture->queue.epochs)
        captured_epoch_clear(epoch);
    array_free(&capture->queue.epochs);
    captured_epoch_clear(&capture->context.open);
    drain_free(&capture->drain);
    scheduler_free(&capture->scheduler);
    events_free(&capture->events);
    trigger_files_close(&capture->processes);
    mappings_close(&capture->processes);
    process_table_free(&capture->processes);
    guard_stop(capture->context.guard);
    kernel_unload(&capture->context.kernel);
    close(capture->context.epoll_fd);
    close(capture->wake_fd);
    free(capture);
}
