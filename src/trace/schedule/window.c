#include "trace/schedule/window.h"

#include "trace/attach/code_checks.h"
#include "trace/attach/heap_probes.h"
#include "trace/attach/links.h"
#include "trace/attach/overhead.h"
#include "trace/events/sampled_calls.h"
#include "trace/schedule/aims.h"
#include "trace/schedule/window_scale.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>
#include <unistd.h>

/* A quiet process's window ends by the clock. */
#define LONGEST_RECORDING_NS (200 * NS_PER_MS)
#define LONGEST_WATCH_NS (25 * NS_PER_MS)
#define LONGEST_RARE_NS (500 * NS_PER_MS)
#define RECORDING_SHARE 0.85
#define CHECK_PERIOD_NS (250 * NS_PER_MS)
#define CHECKS_PER_SECOND 8000
#define REMOVAL_STEP_US 400
#define REMOVAL_STEPS 16
#define TELLING_WINDOW_NS (4 * NS_PER_MS)

void window_restart(struct traced_process *process)
{
    struct window *window = &process->window;

    window->covered_until_ns = process->mode_began_ns;
    window->stall_ns = 0;
    window->owes_fixed_cost = false;
    window_scale_restart(process);
}

uint64_t window_covered_until_ns(const struct traced_process *process)
{
    return MAX(process->window.covered_until_ns, process->mode_began_ns);
}

uint64_t window_allowance(const struct traced_process *process)
{
    const struct window *window = &process->window;

    return budget_window_allowance(window->fixed_cost_ns, window->stalled_threads);
}

void window_learn_fixed_cost(struct traced_process *process)
{
    struct window *window = &process->window;
    uint64_t cost = process->totals.cost_ns - window->cost_at_open_ns;

    /* What children cost grows with the allowance, so it must not raise that. */
    if (window->owes_fixed_cost && cost > window->stall_ns &&
        process->state->descendants_ns == window->descendants_at_open_ns)
        window->fixed_cost_ns = (3 * window->fixed_cost_ns + cost - window->stall_ns) / 4;
    window->owes_fixed_cost = false;
}

void window_open(struct windows *windows, struct traced_process *process)
{
    struct process_state *state = process->state;
    struct window *window = &process->window;
    uint64_t allowance_ns = window_allowance(process);
    struct error error;

    if (aims_lack_witnesses(process))
        allowance_ns = budget_longer_allowance(allowance_ns, &process->context->random);
    window->cost_at_open_ns = process->totals.cost_ns;
    window->owes_fixed_cost = true;
    if (!state->aim.aim)
        window_scale_before_attach(process);
    /* The target is slow until we have answered its alarm. */
    windows->open++;
    context_boost_priority(process->context, 1);
    overhead_set_limit(process, allowance_ns);
    int result = heap_probes_attach(process, &error);
    if (result && result != -ESRCH && !window->failed &&
        !process->context->options.sampling.whole_machine)
        error_print(&error);
    window->failed = result || links_obstacle(process, LINKS_HEAP);

    window->is_open = window->is_full = true;
    window->allowance_ns = allowance_ns;
    window->spent_at_open_ns = __atomic_load_n(&state->spent_ns, __ATOMIC_RELAXED);
    window->descendants_at_open_ns = state->descendants_ns;
    window->opened_ns = windows->opened_ns = clock_now_ns();
    /* With a fixed length, a periodic burst that ends one window could end each later one too, and
     * always after its recording. */
    double longest_ns =
        state->aim.aim == AIM_AT_RARE_ENTRIES ? LONGEST_RARE_NS : LONGEST_RECORDING_NS;
    longest_ns *= 1 - random_unit(&process->context->random) / 2;
    window->ends_ns = window->due_ns =
        window->opened_ns + (window->failed ? 0 : (uint64_t)longest_ns);
    state->watch_began = 0;
    __atomic_store_n(&state->heap, window->failed ? HEAP_STATE_OFF : HEAP_STATE_WINDOW,
                     __ATOMIC_SEQ_CST);
    window->recording_stall_ns = (uint64_t)((double)window->allowance_ns * RECORDING_SHARE);
    /* An aimed window has no frees to watch. */
    state->watch_ns =
        state->aim.aim ? UINT64_MAX : window->spent_at_open_ns + window->recording_stall_ns;
    overhead_set_alarm(process, window->spent_at_open_ns, window->allowance_ns);
    if (!state->aim.aim)
        window_scale_after_attach(process);
}

/* Returns whether it was still recording. */
static bool stop_recording(struct traced_process *process, uint64_t now)
{
    struct process_state *state = process->state;
    uint32_t recording = HEAP_STATE_WINDOW;
    __u64 watch_ns = __atomic_exchange_n(&state->watch_ns, UINT64_MAX, __ATOMIC_SEQ_CST);

    if (watch_ns == UINT64_MAX)
        return false;
    __atomic_compare_exchange_n(&state->heap, &recording, HEAP_STATE_WATCH, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    state->watch_began = now;
    state->pace.at_watch = state->pace.counts.work;
    process->window.is_full = false;
    process->window.recording_stall_ns = state->spent_ns - process->window.spent_at_open_ns;
    return true;
}

static bool tick_aimed(struct traced_process *process, uint64_t now)
{
    struct window *window = &process->window;
    const struct traced_program *program = program_of(process);

    if (process->state->aim.aim == AIM_AT_RARE_ENTRIES && program && program->survivors) {
        uint64_t due_ns = survivors_fingerprint_early(program->survivors, now);

        window->due_ns = MIN(window->ends_ns, due_ns);
    }
    return now >= window->due_ns;
}

bool window_tick(struct traced_process *process, uint64_t now)
{
    const struct process_state *state = process->state;

    if (state->alarm_ns == UINT64_MAX || state->spent_ns >= state->alarm_ns ||
        links_obstacle(process, LINKS_HEAP))
        return true;
    if (state->aim.aim)
        return tick_aimed(process, now);
    if (now < process->window.due_ns)
        return false;
    process->window.due_ns = now + LONGEST_WATCH_NS;
    return !stop_recording(process, now) || process->window.failed;
}

/* A window that a cut has ended at once says nothing of the process, so the worst is assumed. */
static double stall_share(const struct traced_process *process)
{
    const struct window *window = &process->window;
    uint64_t length = clock_now_ns() - window->opened_ns;

    return length < TELLING_WINDOW_NS && window->stall_ns < window->allowance_ns
               ? process->overhead.load.running
               : fmin((double)window->stall_ns / (double)length, process->overhead.load.capacity);
}

/* The closes need the target's address-space lock, and so do the checks that follow. At ordinary
 * priority we could be preempted while we hold it, and keep the probes in for a time slice. */
static void await_removal(const struct traced_process *process)
{
    if (!process_detaches_quickly(process))
        return;
    for (int step = 0; step < REMOVAL_STEPS && (!step || code_has_hot_breakpoint(process)); step++)
        usleep(REMOVAL_STEP_US);
}

/* As a multiple of the time that its windows stand for. */
static double time_since_covered(const struct traced_process *process, uint64_t now)
{
    uint64_t covered_ns = window_covered_until_ns(process);

    return covered_ns > process->mode_began_ns
               ? (double)(now - covered_ns) / (double)(covered_ns - process->mode_began_ns)
               : 0;
}

double window_close(struct windows *windows, struct traced_process *process)
{
    struct process_state *state = process->state;
    struct window *window = &process->window;

    stop_recording(process, clock_now_ns());
    if (!state->aim.aim)
        window_scale_before_detach(process);
    events_handle(windows->events);
    struct traced_program *program = program_of(process);
    if (program && program->survivors)
        survivors_fingerprint(program->survivors);
    /* Only if the probes are still in have all frees been seen up to the fingerprints. */
    if (process->exited)
        window->failed |= !links_are_in(process, LINKS_HEAP);
    else if (process->plans.heap.list.count)
        window->failed |= !links_check(process, LINKS_HEAP);
    state->alarm_ns = UINT64_MAX;
    links_remove(process, LINKS_HEAP);
    overhead_set_limit(process, window->allowance_ns);
    await_removal(process);
    windows->open--;
    context_boost_priority(process->context, -1);
    process->window.is_open = false;
    process->totals.windows += !window->failed && !state->aim.aim;
    window->stall_ns = state->spent_ns - window->spent_at_open_ns;
    overhead_note_detach(process, stall_share(process));
    events_handle_all(windows->events);

    overhead_measure_load(process, clock_now_ns());
    if (state->aim.aim) {
        window_scale_pass_over(process, window->stall_ns);
        aims_finish(process, time_since_covered(process, clock_now_ns()));
        return INFINITY;
    }
    uint64_t end =
        state->watch_began > window->opened_ns ? state->watch_began : window->opened_ns + 1;
    uint64_t descendants_ns = state->descendants_ns - window->descendants_at_open_ns;
    double own_share = 1 - fmin((double)descendants_ns / fmax((double)window->stall_ns, 1), 1);
    struct window_facts facts = {
        .span_ns = end - window_covered_until_ns(process),
        .length_ns = end - window->opened_ns,
        .stall_ns = (uint64_t)((double)window->recording_stall_ns * own_share),
        .threads = process->overhead.load.capacity,
        .is_full = window->is_full,
    };
    struct sample_weight weight = window_scale_weigh(process, facts);
    window->stalled_threads =
        fmin((double)facts.stall_ns / (double)facts.length_ns, process->overhead.load.running);
    program = program_of(process);
    if (program && window->failed)
        sampled_calls_discard(program);
    else if (program)
        sampled_calls_weigh(program, weight);
    if (window->failed)
        return INFINITY;
    window->covered_until_ns = end;
    return (double)window->recording_stall_ns / (double)facts.length_ns / facts.threads;
}

uint64_t window_check_survivors(const struct windows *windows, struct traced_process *process,
                                uint64_t now)
{
    const struct traced_program *program = program_of(process);
    struct window *window = &process->window;

    if (!program || !program->survivors || windows->open)
        return UINT64_MAX;
    if (now >= window->check_due_ns) {
        survivors_check(program->survivors, now,
                        (now - window->checked_ns) / (NS_PER_S / CHECKS_PER_SECOND));
        window->checked_ns = now;
        window->check_due_ns = now + CHECK_PERIOD_NS;
    }
    process->state->reports_untracked_frees = survivors_count(program->survivors) > 0;
    return window->check_due_ns;
}
