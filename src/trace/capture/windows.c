/* One window: probes go in, allocations are recorded, frees are watched a little longer, the
 * blocks that are left get their fingerprints, and the probes come out. */
#include "trace/capture/state.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

/* A quiet process's window ends by the clock. */
#define LONGEST_RECORDING_NS (200 * NS_PER_MS)
#define LONGEST_WATCH_NS (25 * NS_PER_MS)
#define RECORDING_SHARE 0.85
#define CHECK_PERIOD_NS (250 * NS_PER_MS)
#define CHECKS_PER_SECOND 8000
#define REMOVAL_STEP_US 400
#define REMOVAL_STEPS 16
#define TELLING_WINDOW_NS (4 * NS_PER_MS)

uint64_t window_allowance(const struct pace *pace)
{
    return budget_window_allowance(pace->fixed_cost_ns, pace->stalled_threads);
}

void window_open(struct capture *capture, struct process *process)
{
    struct process_state *state = process->state;
    struct pace *pace = &process->pace;
    struct error error;

    /* The target is slow until we have answered its alarm. */
    capture->open_windows++;
    capture_hurry(capture, 1);
    costs_set_limit(process, window_allowance(pace));
    int result = probes_attach(capture, process, &error);
    if (result && result != -ESRCH && !process->window_failed &&
        !capture->options.sampling.whole_machine)
        error_print(&error);
    process->window_failed = result || process->links[LINKS_HEAP].obstacle;

    pace->window_is_open = true;
    pace->allowance_ns = window_allowance(pace);
    pace->spent_at_open_ns = __atomic_load_n(&state->spent_ns, __ATOMIC_RELAXED);
    pace->descendants_at_open_ns = state->descendants_ns;
    pace->opened_ns = capture->window_opened_ns = clock_now_ns();
    /* With a fixed length, a periodic burst that ends one window could end each later one too, and
     * always after its recording. */
    uint64_t longest_ns =
        (uint64_t)(LONGEST_RECORDING_NS * (1 - random_unit(&capture->random) / 2));
    pace->due_ns = pace->opened_ns + (process->window_failed ? 0 : longest_ns);
    state->watch_began = 0;
    __atomic_store_n(&state->heap, process->window_failed ? HEAP_STATE_OFF : HEAP_STATE_WINDOW,
                     __ATOMIC_SEQ_CST);
    pace->recording_stall_ns = (uint64_t)((double)pace->allowance_ns * RECORDING_SHARE);
    state->watch_ns = pace->spent_at_open_ns + pace->recording_stall_ns;
    costs_set_alarm(process, pace->spent_at_open_ns, pace->allowance_ns);
}

/* Returns whether it was still recording. */
static bool stop_recording(struct process *process, uint64_t now)
{
    struct process_state *state = process->state;
    uint32_t recording = HEAP_STATE_WINDOW;
    __u64 watch_ns = __atomic_exchange_n(&state->watch_ns, UINT64_MAX, __ATOMIC_SEQ_CST);

    if (watch_ns == UINT64_MAX)
        return false;
    __atomic_compare_exchange_n(&state->heap, &recording, HEAP_STATE_WATCH, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    state->watch_began = now;
    process->pace.recording_stall_ns = state->spent_ns - process->pace.spent_at_open_ns;
    return true;
}

bool window_tend(struct process *process, uint64_t now)
{
    const struct process_state *state = process->state;

    if (state->alarm_ns == UINT64_MAX || state->spent_ns >= state->alarm_ns ||
        process->links[LINKS_HEAP].obstacle)
        return true;
    if (now < process->pace.due_ns)
        return false;
    process->pace.due_ns = now + LONGEST_WATCH_NS;
    return !stop_recording(process, now) || process->window_failed;
}

static void weigh(struct image *image, struct window_facts *facts)
{
    for (size_t i = image->weighed; i < image->sightings.count; i++)
        facts->calls += image->sightings.items[i].kind == METRIC_ALLOC;

    struct sample_weight weight = weight_of_window(facts);
    for (; image->weighed < image->sightings.count; image->weighed++)
        image->sightings.items[image->weighed].weight = weight;
    if (image->survivors)
        survivors_admit(image->survivors, weight);
}

static void discard(struct image *image)
{
    image->sightings.count = image->weighed;
    if (image->survivors)
        survivors_discard_window(image->survivors);
}

/* A window that a cut has ended at once says nothing of the process, so the worst is assumed. */
static double stall_share(const struct pace *pace)
{
    uint64_t length = clock_now_ns() - pace->opened_ns;

    return length < TELLING_WINDOW_NS && pace->stall_ns < pace->allowance_ns
               ? pace->load
               : fmin((double)pace->stall_ns / (double)length, pace->capacity);
}

/* The closes need the target's address-space lock, and so do the checks that follow. At ordinary
 * priority we could be preempted while we hold it, and keep the probes in for a time slice. */
static void await_removal(const struct capture *capture, const struct process *process)
{
    if (!kernel_uses_multi_links(&capture->kernel, process->target.pid, process->target.thread))
        return;
    for (int step = 0; step < REMOVAL_STEPS && (!step || code_has_hot_breakpoint(capture, process));
         step++)
        usleep(REMOVAL_STEP_US);
}

double window_close(struct capture *capture, struct process *process)
{
    struct process_state *state = process->state;
    struct pace *pace = &process->pace;

    stop_recording(process, clock_now_ns());
    events_handle(capture);
    struct image *image = image_find(capture, process->image);
    if (image && image->survivors)
        survivors_fingerprint(image->survivors);
    /* Only if the probes are still in have all frees been seen up to the fingerprints. */
    if (process->exited)
        process->window_failed |= !process->links[LINKS_HEAP].group;
    else if (process->plans.list.count)
        process->window_failed |= !links_check(capture, process, LINKS_HEAP);
    state->alarm_ns = UINT64_MAX;
    links_remove(capture, process, LINKS_HEAP);
    costs_set_limit(process, pace->allowance_ns);
    await_removal(capture, process);
    capture->open_windows--;
    capture_hurry(capture, -1);
    pace->window_is_open = false;
    pace->windows += !process->window_failed;
    pace->stall_ns = state->spent_ns - pace->spent_at_open_ns;
    costs_begin_lingering(capture, process, stall_share(pace));
    events_handle_all(capture);

    pacing_measure_load(process, clock_now_ns());
    uint64_t end = state->watch_began > pace->opened_ns ? state->watch_began : pace->opened_ns + 1;
    uint64_t descendants_ns = state->descendants_ns - pace->descendants_at_open_ns;
    double own_share = 1 - fmin((double)descendants_ns / fmax((double)pace->stall_ns, 1), 1);
    struct window_facts facts = {
        .span_ns = end - pace->covered_until_ns,
        .length_ns = end - pace->opened_ns,
        .stall_ns = (uint64_t)((double)pace->recording_stall_ns * own_share),
        .threads = pace->capacity,
    };
    pace->stalled_threads = fmin((double)facts.stall_ns / (double)facts.length_ns, pace->load);
    image = image_find(capture, process->image);
    if (image && process->window_failed)
        discard(image);
    else if (image)
        weigh(image, &facts);
    if (!process->window_failed)
        pace->covered_until_ns = end;
    return (double)pace->recording_stall_ns / (double)facts.length_ns / facts.threads;
}

uint64_t window_check_survivors(struct capture *capture, struct process *process, uint64_t now)
{
    const struct image *image = image_find(capture, process->image);
    struct pace *pace = &process->pace;

    if (!image || !image->survivors || capture->open_windows)
        return UINT64_MAX;
    if (now >= pace->check_due_ns) {
        survivors_check(image->survivors, now,
                        (now - pace->checked_ns) / (NS_PER_S / CHECKS_PER_SECOND));
        pace->checked_ns = now;
        pace->check_due_ns = now + CHECK_PERIOD_NS;
    }
    process->state->reports_untracked_frees = survivors_count(image->survivors) > 0;
    return pace->check_due_ns;
}
