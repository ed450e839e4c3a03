/* One window: probes go in, allocations are recorded, frees are watched a little longer, the
 * blocks that are left get their fingerprints, and the probes come out. */
#include "state.h"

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
    int result = probes_attach(capture, process, &error);
    if (result && result != -ESRCH && !process->attach_failed &&
        !capture->options.sampling.whole_machine)
        error_print(&error);
    process->attach_failed = result;

    pace->window_is_open = true;
    pace->allowance_ns = window_allowance(pace);
    pace->spent_at_open_ns = __atomic_load_n(&state->spent_ns, __ATOMIC_RELAXED);
    pace->opened_ns = capture->window_opened_ns = clock_now_ns();
    pace->due_ns = pace->opened_ns + (result ? 0 : LONGEST_RECORDING_NS);
    state->watch_began = 0;
    __atomic_store_n(&state->heap, result ? HEAP_STATE_OFF : HEAP_STATE_WINDOW, __ATOMIC_SEQ_CST);
    pace->recording_stall_ns = (uint64_t)((double)pace->allowance_ns * RECORDING_SHARE);
    state->watch_ns = pace->spent_at_open_ns + pace->recording_stall_ns;
    state->alarm_ns = pace->spent_at_open_ns + pace->allowance_ns;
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
    if (process->state->alarm_ns == UINT64_MAX)
        return true;
    if (now < process->pace.due_ns)
        return false;
    process->pace.due_ns = now + LONGEST_WATCH_NS;
    return !stop_recording(process, now) || process->attach_failed;
}

static void weigh(struct image *image, struct window_facts *facts)
{
    for (size_t i = image->weighed; i < image->sightings.count; i++)
        facts->calls += image->sightings.items[i].kind == COUNT_ALLOC;

    struct weight weight = weight_of_window(facts);
    for (; image->weighed < image->sightings.count; image->weighed++)
        image->sightings.items[image->weighed].weight = weight;
    if (image->survivors)
        survivors_admit(image->survivors, weight);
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
    for (int step = 0; step < REMOVAL_STEPS && (!step || probes_are_in(process)); step++)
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
    state->alarm_ns = UINT64_MAX;
    probes_detach(capture, process);
    await_removal(capture, process);
    capture->open_windows--;
    capture_hurry(capture, -1);
    pace->window_is_open = false;
    pace->windows++;
    pace->stall_ns = state->spent_ns - pace->spent_at_open_ns;
    costs_begin_lingering(capture, process, stall_share(pace));
    events_handle_all(capture);

    pacing_measure_load(process, clock_now_ns());
    uint64_t end = state->watch_began > pace->opened_ns ? state->watch_began : pace->opened_ns + 1;
    struct window_facts facts = {
        .span_ns = end - pace->covered_until_ns,
        .length_ns = end - pace->opened_ns,
        .stall_ns = pace->recording_stall_ns,
        .threads = pace->capacity,
    };
    pace->covered_until_ns = end;
    pace->stalled_threads = fmin((double)facts.stall_ns / (double)facts.length_ns, pace->load);
    image = image_find(capture, process->image);
    if (image)
        weigh(image, &facts);
    return (double)facts.stall_ns / (double)facts.length_ns / facts.threads;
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
    process->state->reports_strangers = survivors_count(image->survivors) > 0;
    return pace->check_due_ns;
}
