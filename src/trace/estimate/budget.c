#include "trace/estimate/budget.h"

#include <math.h>

/* Each window also delays the requests that are under way at its edges, so fewer and longer ones
 * spare the 99th percentile. */
#define LEAST_ALLOWANCE_NS (5 * NS_PER_MS)
/* That allowance is for each thread, up to as many as the ring has room for. */
#define MOST_STALLED_THREADS 4
#define LEAST_PAUSE_NS (10 * NS_PER_MS)
/* The CPU sampler takes about this much, which a lower budget does not shrink. */
#define SAMPLER_SHARE 0.0025
/* The rest is for what cannot be counted: cold caches, and the thread that names and stores. */
#define AIM 0.85
/* Each request that is served in a window is slow. At the other aim those come near to one in a
 * hundred, and would set the 99th percentile. */
#define AIM_FOR_SERVERS 0.55
/* Beside an idle target on a full machine, scans then take at most 8% of a CPU. */
#define LEAST_DEMAND 0.1

struct budget budget_new(double share)
{
    return (struct budget){.share = share, .most_ns = BUDGET_BURST_NS};
}

double budget_aim(double budget, bool samples_cpu, bool server)
{
    return fmax(budget - (samples_cpu ? SAMPLER_SHARE : 0), budget / 2) *
           (server ? AIM_FOR_SERVERS : AIM);
}

double budget_capacity(double load, double waiting)
{
    return fmax(fmax(load, 1 - waiting), LEAST_CAPACITY);
}

double budget_demand(double load, double waiting)
{
    return fmin(fmax(load + waiting, LEAST_DEMAND), 1);
}

/* With no CPU to spare, the thread that we displace moves in with another, and they go on sharing a
 * CPU after we have left ours. That was measured to cost about as much again. */
uint64_t budget_own_cost(uint64_t cpu_ns, double load, unsigned cpus)
{
    return cpus > 1 && load > cpus - 0.5 ? 2 * cpu_ns : cpu_ns;
}

void budget_earn(struct budget *budget, uint64_t work_ns)
{
    double earned_ns = (double)work_ns * budget->share;
    double paid_ns = fmin(budget->owed_ns, earned_ns * SHARE_FOR_SCANS);

    budget->owed_ns -= paid_ns;
    budget->credit_ns = fmin(budget->credit_ns + earned_ns - paid_ns, budget->most_ns);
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
uint64_t budget_window_allowance(uint64_t fixed_cost_ns, double stalled_threads)
{
    double threads = fmin(fmax(stalled_threads, 1), MOST_STALLED_THREADS);

    return (uint64_t)fmax((double)fixed_cost_ns, LEAST_ALLOWANCE_NS * threads);
}

uint64_t budget_longer_allowance(uint64_t allowance_ns, uint64_t *random)
{
    double most = fmax(MOST_STALLED_THREADS * LEAST_ALLOWANCE_NS / (double)allowance_ns, 1);

    return (uint64_t)((double)allowance_ns * pow(most, random_unit(random)));
}

/* The jitter keeps windows from falling into step with a periodic target. What a short pause leaves
 * unpaid lengthens the next one. Credit is capped so that an idle spell buys no run of windows. */
uint64_t budget_pause(struct budget *budget, double threads, uint64_t *random)
{
    budget->credit_ns = fmin(budget->credit_ns, LEAST_ALLOWANCE_NS);

    double pay_off = -budget->credit_ns / (budget->share * fmax(threads, LEAST_CAPACITY));
    return (uint64_t)(fmax(pay_off, LEAST_PAUSE_NS) * (0.5 + random_unit(random)));
}
