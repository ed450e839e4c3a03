#include "estimate.h"

#include <math.h>

/* Each window also delays the requests that are under way at its edges, so fewer and longer ones
 * spare the 99th percentile. */
#define LEAST_ALLOWANCE_NS (5 * NS_PER_MS)
#define LEAST_PAUSE_NS (10 * NS_PER_MS)

struct budget budget_new(double share)
{
    return (struct budget){.share = share, .most_ns = BUDGET_BURST_NS};
}

double budget_capacity(double load, double waiting)
{
    return fmax(fmax(load, 1 - waiting), LEAST_CAPACITY);
}

void budget_earn(struct budget *budget, uint64_t work_ns)
{
    budget->credit_ns = fmin(budget->credit_ns + (double)work_ns * budget->share, budget->most_ns);
}

bool budget_is_overdrawn(const struct budget *budget, uint64_t allowance_ns)
{
    return budget->credit_ns < -(double)allowance_ns;
}

void budget_spend(struct budget *budget, uint64_t cost_ns)
{
    budget->credit_ns -= (double)cost_ns;
}

/* At least half of what is spent should buy calls. */
uint64_t budget_window_allowance(uint64_t fixed_cost_ns)
{
    return fixed_cost_ns > LEAST_ALLOWANCE_NS ? fixed_cost_ns : LEAST_ALLOWANCE_NS;
}

/* The jitter keeps windows from falling into step with a periodic target. What a short pause leaves
 * unpaid lengthens the next one. Credit is capped so that an idle spell buys no run of windows. */
uint64_t budget_pause(struct budget *budget, double threads, uint64_t *random)
{
    budget->credit_ns = fmin(budget->credit_ns, LEAST_ALLOWANCE_NS);

    double pay_off = -budget->credit_ns / (budget->share * fmax(threads, LEAST_CAPACITY));
    return (uint64_t)(fmax(pay_off, LEAST_PAUSE_NS) * (0.5 + random_unit(random)));
}
