#include "trace/estimate/budget.h"

#include <math.h>

/* What a thread's traps may take in a window, with those after the alarm. Setting and removing the
 * breakpoints adds to that, and the slow spell is to stay within 2 ms. */
#define SHORT_SPELL_NS (1.3 * NS_PER_MS)
#define LEAST_SPELL_NS (0.5 * NS_PER_MS)
/* A spell is allowed for each thread, up to as many as the ring has room for. */
#define MOST_STALLED_THREADS 4
#define LEAST_PAUSE_NS (10 * NS_PER_MS)
/* The CPU sampler takes about this much at the default budget. */
#define SAMPLER_SHARE 0.0025
#define DEFAULT_FREQUENCY 99
#define LEAST_FREQUENCY 9
/* The rest is for what cannot be counted, such as cold caches. */
#define AIM 0.9
/* Each request that is served in a window is slow. At the other aim those come near to one in a
 * hundred, and would set the 99th percentile. */
#define AIM_FOR_SERVERS 0.55
/* Most verdicts are there by then. The effort then falls as the time grows. */
#define FULL_EFFORT_NS (30.0 * NS_PER_S)
/* Even a few windows set a server's 99th percentile of latency, so it gets them only for a reason.
 */
#define FULL_EFFORT_FOR_SERVERS_NS (1.0 * NS_PER_S)
#define LEAST_EFFORT (1.0 / 32)
/* A change must still be seen soon. */
#define LONGEST_REST_NS (30.0 * NS_PER_S)

struct budget budget_new(double share)
{
    return (struct budget){.share = share, .most_ns = BUDGET_BURST_NS};
}

static double part_of_default(double budget)
{
    return budget * 100 / BUDGET_DEFAULT_PERCENT;
}

/* An odd rate keeps out of step with timers. */
uint32_t budget_frequency(double budget)
{
    return (uint32_t)fmax(DEFAULT_FREQUENCY * fmin(part_of_default(budget), 1), LEAST_FREQUENCY) |
           1;
}

double budget_aim(double budget, bool samples_cpu, bool server)
{
    double sampler = samples_cpu ? SAMPLER_SHARE * budget_frequency(budget) / DEFAULT_FREQUENCY : 0;

    return fmax(budget - sampler, budget / 2) * (server ? AIM_FOR_SERVERS : AIM);
}

double budget_capacity(double load, double waiting)
{
    return fmax(fmax(load, 1 - waiting), LEAST_CAPACITY);
}

double budget_demand(double load, double waiting)
{
    return fmin(fmax(load + waiting, LEAST_DEMAND), 1);
}

double budget_contention(double load, double waiting, double own_load)
{
    return own_load > 0 ? fmin(waiting / own_load, budget_demand(load, waiting)) : 0;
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

/* A higher budget could not be spent in short windows. */
uint64_t budget_spell(double budget, double overrun_ns)
{
    double spell_ns = SHORT_SPELL_NS * fmax(part_of_default(budget), 1) - overrun_ns;

    return (uint64_t)fmin(fmax(spell_ns, LEAST_SPELL_NS), LONG_SPELL_NS);
}

/* At least half of what is spent should buy calls. */
uint64_t budget_window_allowance(uint64_t spell_ns, uint64_t fixed_cost_ns, double stalled_threads)
{
    double threads = fmin(fmax(stalled_threads, 1), MOST_STALLED_THREADS);

    return (uint64_t)fmax((double)fixed_cost_ns, (double)spell_ns * threads);
}

uint64_t budget_longer_allowance(uint64_t allowance_ns, uint64_t *random)
{
    double most = fmax(MOST_STALLED_THREADS * LONG_SPELL_NS / (double)allowance_ns, 1);

    return (uint64_t)((double)allowance_ns * pow(most, random_unit(random)));
}

/* The jitter keeps windows from falling into step with a periodic target. What a short pause leaves
 * unpaid lengthens the next one. Credit is capped so that an idle spell buys no run of windows. */
uint64_t budget_pause(struct budget *budget, double threads, uint64_t *random)
{
    budget->credit_ns = fmin(budget->credit_ns, LONG_SPELL_NS);

    double pay_off = -budget->credit_ns / (budget->share * fmax(threads, LEAST_CAPACITY));
    return (uint64_t)(fmax(pay_off, LEAST_PAUSE_NS) * (0.5 + random_unit(random)));
}

double budget_effort(uint64_t needless_ns, bool is_flat_server)
{
    double full_ns = is_flat_server ? FULL_EFFORT_FOR_SERVERS_NS : FULL_EFFORT_NS;

    return fmax(full_ns / fmax((double)needless_ns, full_ns), LEAST_EFFORT);
}

uint64_t budget_rest(const struct budget *budget, double threads, double effort, uint64_t cost_ns)
{
    double earning_ns = (double)cost_ns / (budget->share * fmax(threads, LEAST_CAPACITY));

    return effort < 1 ? (uint64_t)fmin(earning_ns / effort, LONGEST_REST_NS) : 0;
}
