#include "trace/schedule/window.h"

#include "trace/attach/code_checks.h"
#include "trace/attach/heap_probes.h"
#include "trace/attach/links.h"
#include "trace/attach/overhead.h"
#include "trace/events/sampled_calls.h"
#include "trace/schedule/aims.h"
#include "trace/schedule/window_length.h"
#include "trace/schedule/window_scale.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>
#include <unistd.h>

/* A quiet process's window ends by the clock. */
#define LONGEST_RECORDING_NS (200 * NS_PER_MS)
#define LONGEST_WATCH_NS (25 * NS_PER_MS)
#define LONGEST_RARE_NS (500 * NS_PER_MS)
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

/* With more busy threads, any other CPU may have one too. */
static int cpu_to_avoid(const struct traced_process *process)
{
    return process->overhead.load.running < 1.5 ? (int)process->state->last_cpu - 1 : -1;
}

void window_open(struct windows *windows, struct traced_process *process)
{
    struct process_state *state = process->state;
    struct window *window = &process->window;
    struct allowance allowance = window_length_choose(process, aims_lack_witnesses(process));
    uint64_t allowance_ns = allowance.all_ns;
    struct error error;

    window->cost_at_open_ns = process->totals.cost_ns - process->overhead.stated_ns;
    window->owes_fixed_cost = true;
    guard_leave_cpu(process->context->guard, cpu_to_avoid(process));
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
    state->spent_at_watch_ns = window->spent_at_open_ns;
    __atomic_store_n(&state->heap, window->failed ? HEAP_STATE_OFF : HEAP_STATE_WINDOW,
                     __ATOMIC_SEQ_CST);
    /* Each threshold comes after what BPF changes on reaching it. An aimed window has no frees to
     * watch. */
    uint64_t watch_ns =
        state->aim.aim ? UINT64_MAX : window->spent_at_open_ns + recording_part(allowance_ns);
    __atomic_store_n(&state->watch_ns, watch_ns, __ATOMIC_RELEASE);
    overhead_set_alarm(process, window->spent_at_open_ns, window->allowance_ns);
    __atomic_store_n(&state->thread_allowance_ns, allowance.thread_ns, __ATOMIC_RELEASE);
    if (!state->aim.aim)
        window_scale_after_attach(process);
    /* Now, since the target is slow anyway. */
    if (!window->failed && process->plans.heap.list.count)
        window->failed = !links_check(process, LINKS_HEAP);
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
    state->spent_at_watch_ns = state->spent_ns;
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

static void fingerprint(struct windows *windows, struct traced_process *process,
                        void (*take)(struct survivors *survivors))
{
    events_handle(windows->events);

    const struct traced_program *program = program_of(process);
    if (program && program->survivors)
        take(program->survivors);
}

static bool was_full_at_once(const struct traced_process *process)
{
    return process->state->alarm_ns == UINT64_MAX &&
           clock_now_ns() - process->window.opened_ns < TELLING_WINDOW_NS;
}

/* Breakpoints that go missing leave a window unspent, so one that was full at once has had them. */
static bool probes_have_stayed_in(struct traced_process *process)
{
    if (!process->exited && !was_full_at_once(process))
        return links_check(process, LINKS_HEAP);
    links_take_reports(process->table);
    return links_are_in(process, LINKS_HEAP);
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
    guard_leave_cpu(process->context->guard, cpu_to_avoid(process));
    if (!state->aim.aim)
        window_scale_before_detach(process);
    fingerprint(windows, process, survivors_fingerprint);
    /* It has gone on recording meanwhile. */
    if (state->aim.aim == AIM_AT_SIZES && was_full_at_once(process))
        fingerprint(windows, process, survivors_fingerprint_latest);
    /* Only if the probes are still in have all frees been seen up to the fingerprints. */
    if (process->exited || process->plans.heap.list.count)
        window->failed |= !probes_have_stayed_in(process);
    bool has_rung = state->alarm_ns == UINT64_MAX;
    state->alarm_ns = UINT64_MAX;
    state->thread_allowance_ns = 0;
    links_remove(process, LINKS_HEAP);
    overhead_set_limit(process, window->allowance_ns);
    await_removal(process);
    windows->open--;
    context_boost_priority(process->context, -1);
    process->window.is_open = false;
    process->totals.windows += !window->failed && !state->aim.aim;
    window->stall_ns = state->spent_ns - window->spent_at_open_ns;
    overhead_note_detach(process, stall_share(process));
    if (has_rung)
        window_length_note_overrun(process, state->spent_ns - state->spent_at_alarm_ns);
    aims_note_cost(process, window->stall_ns);
    events_handle_all(windows->events);

    overhead_measure_load(process, clock_now_ns());
    if (state->aim.aim) {
        window_scale_pass_over(process, window->stall_ns);
        aims_finish(process, time_since_covered(process, clock_now_ns()));
        return INFINITY;
    }
    uint64_t end =
        state->watch_began > window->opened_ns ? state->watch_began : window->opened_ns + 1;
    uint64_t recording_stall_ns = state->spent_at_watch_ns - window->spent_at_open_ns;
    uint64_t descendants_ns = state->descendants_ns - window->descendants_at_open_ns;
    double own_share = 1 - fmin((double)descendants_ns / fmax((double)window->stall_ns, 1), 1);
    struct window_facts facts = {
        .span_ns = end - window_covered_until_ns(process),
        .length_ns = end - window->opened_ns,
        .stall_ns = (uint64_t)((double)recording_stall_ns * own_share),
        .threads = process->overhead.load.capacity,
        .is_full = window->is_full,
    };
    struct sample_weight weight = window_scale_weigh(process, &facts);
    window_length_learn(process, &facts, weight.likely);
    struct traced_program *program = program_of(process);
    if (program && window->failed)
        sampled_calls_discard(program);
    else if (program)
        sampled_calls_weigh(program, weight);
    if (window->failed)
        return INFINITY;
    window->covered_until_ns = end;
    return (double)recording_stall_ns / (double)facts.length_ns / facts.threads;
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
