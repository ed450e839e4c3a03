#include "trace/schedule/window_scale.h"

#include "process/proc.h"
#include "trace/attach/overhead.h"
#include "trace/events/sampled_calls.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* In windows. The wait for the next search doubles from the first of these to the second. */
#define FIRST_SEARCH_WAIT 2
#define LONGEST_SEARCH_WAIT 256
/* After the last window, the calls for a given CPU time may have changed by this factor. */
#define DOUBT_OF_REST 1.3
#define FADING 0.5

/* Only a later search takes in the heap, which costs more. */
static void begin_search(struct traced_process *process)
{
    struct window_scale *scale = &process->scale;
    struct pace_state *state = &process->state->pace;

    work_counters_begin_search(&scale->counters, process->target.thread, state->thread_pointers,
                               scale->search_wait > 0);
    memset(state->thread_pointers, 0, sizeof(state->thread_pointers));
    scale->is_searching = true;
    scale->search_wait = MIN(MAX(2 * scale->search_wait, FIRST_SEARCH_WAIT), LONGEST_SEARCH_WAIT);
    scale->windows_to_search = scale->search_wait;
}

static void end_search(struct traced_process *process)
{
    if (process->scale.is_searching)
        work_counters_end_search(&process->scale.counters, process->target.thread);
    process->scale.is_searching = false;
}

/* The first search is paid for after the first window, which it would otherwise delay. */
static void repay(struct traced_process *process)
{
    budget_spend(&process->overhead.budget, process->scale.lent_ns);
    process->scale.lent_ns = 0;
}

void window_scale_restart(struct traced_process *process)
{
    struct window_scale *scale = &process->scale;
    uint64_t began_ns = clock_thread_ns();

    repay(process);
    work_counters_free(&scale->counters);
    *scale = (struct window_scale){
        .program = process->program,
        .counts = process->state->pace.counts,
        .cpu_ns = proc_cpu_ns(process->target.pid),
        .since_ns = clock_now_ns(),
    };
    /* Its first window can then teach the counters. Other processes may be too many to keep a copy
     * of each for so long, and are searched during a window. */
    if (!process->is_named)
        return;
    begin_search(process);
    scale->lent_ns = (uint64_t)overhead_beside_windows(
        process, overhead_own_cost(process, clock_thread_ns() - began_ns));
    process->overhead.budget.credit_ns += (double)scale->lent_ns;
}

/* The CPU time since the last call. */
static double take_cpu_ns(struct traced_process *process)
{
    uint64_t before = process->scale.cpu_ns;

    process->scale.cpu_ns = MAX(proc_cpu_ns(process->target.pid), before);
    return (double)(process->scale.cpu_ns - before);
}

void window_scale_before_attach(struct traced_process *process)
{
    struct window_scale *scale = &process->scale;

    if (scale->program != process->program)
        window_scale_restart(process);
    repay(process);
    end_search(process);
    /* If the first search has found nothing, the second need not wait. */
    if (scale->windows_to_search &&
        (scale->search_wait > FIRST_SEARCH_WAIT || work_counters_have_words(&scale->counters)))
        scale->windows_to_search--;
    else if (!scale->pace.is_precise)
        begin_search(process);
    scale->cpu_before_ns += take_cpu_ns(process);
    scale->counts = process->state->pace.counts;
}

void window_scale_pass_over(struct traced_process *process, uint64_t stall_ns)
{
    process->scale.cpu_before_ns += fmax(take_cpu_ns(process) - (double)stall_ns, 0);
}

static struct pace_work work_since(struct pace_work now, struct pace_work then)
{
    return (struct pace_work){now.hits - MIN(then.hits, now.hits),
                              now.bytes - MIN(then.bytes, now.bytes)};
}

void window_scale_after_attach(struct traced_process *process)
{
    work_counters_read(&process->scale.counters, process->target.thread, false);
    process->scale.at_reading = process->state->pace.counts.work;
}

void window_scale_before_detach(struct traced_process *process)
{
    work_counters_read(&process->scale.counters, process->target.thread, true);
    process->scale.between_readings =
        work_since(process->state->pace.counts.work, process->scale.at_reading);
}

static struct pace_counts counts_since(struct pace_counts now, const struct pace_counts *then)
{
    now.work = work_since(now.work, then->work);
    now.gaps -= then->gaps;
    now.stepped_gaps -= then->stepped_gaps;
    now.own_ns -= then->own_ns;
    now.waited_ns -= then->waited_ns;
    now.slept_ns -= then->slept_ns;
    now.bursts -= then->bursts;
    now.burst_hits -= then->burst_hits;
    now.sleeps -= then->sleeps;
    now.cpu_ns -= then->cpu_ns;
    return now;
}

/* Other processes may be too many to keep a window of each. */
static void note_for_rest(struct traced_process *process, const struct window_facts *facts,
                          struct sample_weight weight)
{
    struct window_scale *scale = &process->scale;
    struct sample_weight *sum = &scale->weighed_hits;
    struct traced_program *program = program_of(process);
    double hits = (double)facts->recorded.hits;

    if (!facts->knows_cpu || !process->is_named || !program)
        return;
    sum->likely = FADING * sum->likely + hits * weight.likely;
    sum->low = FADING * sum->low + hits * weight.low;
    sum->high = FADING * sum->high + hits * weight.high;
    scale->weighed_cpu_ns = FADING * scale->weighed_cpu_ns + facts->cpu_before_ns +
                            fmax(facts->cpu_within_ns - (double)facts->stall_ns, 0);
    if (hits > scale->pace.most_hits / 2) {
        scale->kept_hits = hits;
        sampled_calls_keep_window(program);
    }
}

void window_scale_cover_rest(struct traced_process *process)
{
    struct window_scale *scale = &process->scale;
    struct traced_program *program = program_of(process);

    if (!heap_mode_has(process->mode, MODE_USES_WINDOWS) ||
        (process->window.is_open && !process->state->aim.aim) || process->exited ||
        process->state->paused || !program || scale->program != program->id ||
        !(scale->kept_hits > 0 && scale->weighed_cpu_ns > 0))
        return;

    double cpu_ns = scale->cpu_before_ns + take_cpu_ns(process) + scale->pace.pending_cpu_ns;
    double factor = cpu_ns / scale->weighed_cpu_ns / scale->kept_hits;
    struct sample_weight hits = scale->weighed_hits;
    /* A repeated call cannot stand for less than a whole one. */
    if (hits.likely * factor >= 1)
        sampled_calls_repeat_window(
            program, (struct sample_weight){hits.likely * factor, hits.low * factor / DOUBT_OF_REST,
                                            hits.high * factor * DOUBT_OF_REST});
}

struct sample_weight window_scale_weigh(struct traced_process *process, struct window_facts *facts)
{
    struct window_scale *scale = &process->scale;
    const struct pace_state *state = &process->state->pace;
    const __u64 *trap_ns = process->context->kernel.control->trap_ns;
    struct sample_weight weight = {0};

    facts->counts = counts_since(state->counts, &scale->counts);
    facts->recorded = work_since(state->at_watch, scale->counts.work);
    facts->trap_ns = (double)state->trap_ns;
    facts->step_ns = fmax((double)trap_ns[TRAP_STEPPED] - (double)trap_ns[TRAP_EMULATED], 0);
    facts->cpu_within_ns = take_cpu_ns(process);

    /* A first window can stand for more time than has been measured. */
    double before_ns = (double)(facts->span_ns - facts->length_ns);
    double measured_ns =
        scale->since_ns ? (double)(process->window.opened_ns - scale->since_ns) : before_ns;
    facts->knows_cpu = measured_ns >= before_ns / 2;
    facts->cpu_before_ns =
        facts->knows_cpu ? scale->cpu_before_ns * before_ns / fmax(measured_ns, 1) : 0;
    if (!process->window.failed) {
        weight =
            work_counters_weigh(&scale->counters, scale->between_readings, &scale->pace, facts);
        note_for_rest(process, facts, weight);
        scale->cpu_before_ns = 0;
        scale->since_ns = 0;
    }
    end_search(process);
    return weight;
}
