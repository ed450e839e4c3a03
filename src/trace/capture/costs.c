/* What the heap probes cost a process. BPF counts that, but for the time of a slow detach: a perf
 * event loses its program at once and its breakpoint much later. */
#include "trace/capture/state.h"

#include <sys/param.h>

#define LINGER_STEP_NS (10 * NS_PER_MS)
/* What is allowed and our grace add up to this, so that the guard ends a stall within 100 ms. */
#define LONGEST_STALL_NS (70 * NS_PER_MS)
#define SHORTEST_GRACE_NS (15 * NS_PER_MS)
/* Grace begins only once this much more is spent, so a quiet process leaves us much longer. */
#define OVERRUN_NS (3 * NS_PER_MS)

static void set_limit(struct process_state *state, uint64_t spent_ns, uint64_t allowed_ns)
{
    state->grace_ns = LONGEST_STALL_NS - MIN(allowed_ns, LONGEST_STALL_NS - SHORTEST_GRACE_NS);
    __atomic_store_n(&state->limit_ns, spent_ns + allowed_ns + OVERRUN_NS, __ATOMIC_SEQ_CST);
}

void costs_set_limit(struct process *process, uint64_t allowed_ns)
{
    set_limit(process->state, process->state->spent_ns, allowed_ns);
}

void costs_set_alarm(struct process *process, uint64_t spent_ns, uint64_t allowed_ns)
{
    set_limit(process->state, spent_ns, allowed_ns);
    process->state->alarm_ns = spent_ns + allowed_ns;
}

void costs_begin_lingering(struct capture *capture, struct process *process, double stall_share)
{
    if (kernel_uses_multi_links(&capture->kernel, process->target.pid, process->target.thread))
        return;
    process->pace.lingering_ns = clock_now_ns();
    process->pace.stall_share = stall_share;
}

static uint64_t take_lingering(struct capture *capture, struct process *process)
{
    struct pace *pace = &process->pace;
    uint64_t now = clock_now_ns();
    uint64_t cost = (uint64_t)((double)(now - pace->lingering_ns) * pace->stall_share);

    /* A new probe would wait for the rest of the closes, and hold up this thread. */
    bool lingers = !process->exited && guard_is_detaching(capture->guard, false);
    if (lingers && pace->stall_share > 0 && !code_has_hot_breakpoint(capture, process))
        pace->stall_share = 0;
    pace->lingering_ns = lingers ? now : 0;
    return cost;
}

uint64_t costs_take(struct capture *capture, struct process *process)
{
    struct pace *pace = &process->pace;
    uint64_t counted = process->state->spent_ns - pace->spent_ns;

    pace->spent_ns += counted;
    return counted + (pace->lingering_ns ? take_lingering(capture, process) : 0);
}

uint64_t costs_due(const struct process *process)
{
    return process->pace.lingering_ns + LINGER_STEP_NS;
}
