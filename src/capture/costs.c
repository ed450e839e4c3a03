/* What the heap probes cost a process. BPF counts that, but for the time of a slow detach: a perf
 * event loses its program at once and its breakpoint much later. */
#include "state.h"

#define LINGER_STEP_NS (10 * NS_PER_MS)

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
    bool lingers = !process->exited && kernel_is_detaching(&capture->kernel, false);
    if (lingers && pace->stall_share > 0 && !probes_are_in(process))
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
