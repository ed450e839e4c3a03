#include "trace/schedule/mallctl_limit.h"

#include "trace/attach/trigger_probes.h"

#include <math.h>

#define MALLCTL_REST_NS (10 * NS_PER_S)

void mallctl_limit_tick(struct traced_process *process)
{
    struct mallctl_limit *limit = &process->mallctl_limit;
    struct budget *budget = &process->overhead.budget;
    uint64_t now = clock_now_ns(), cost = process->state->mallctl_ns - limit->cost_ns;

    if (!limit->checked_ns)
        limit->checked_ns = process->mode_began_ns;
    if (limit->back_ns && now >= limit->back_ns && !process->window.is_open) {
        limit->back_ns = 0;
        trigger_probes_watch_mallctl(process, true);
    }
    if (cost < MALLCTL_BURST_NS && now - limit->checked_ns < NS_PER_S)
        return;
    if (cost >= MALLCTL_BURST_NS && !limit->back_ns &&
        (double)cost > (double)(now - limit->checked_ns) * budget->share / 2) {
        limit->back_ns = now + MALLCTL_REST_NS;
        trigger_probes_watch_mallctl(process, false);
        process->context->open.losses[LOSS_MALLCTL]++;
        /* If we come late, the polling has used up the credit. */
        if (heap_mode_has(process->mode, MODE_COUNTS_CALLS))
            budget->credit_ns = fmax(budget->credit_ns, budget->most_ns / 2);
    }
    limit->checked_ns = now;
    limit->cost_ns += cost;
}
