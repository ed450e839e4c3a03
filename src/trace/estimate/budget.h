/* The arithmetic of a budget for the slowdown. It touches no process, so it can be simulated. */
#pragma once

#include "base/base.h"

/* Tracing earns credit as the target works, and spends it. */
struct budget {
    double share;
    double credit_ns;
    double most_ns;
    double owed_ns; /* for scans, which get at most SHARE_FOR_SCANS of what is earned */
};

#define BUDGET_DEFAULT_PERCENT 2
/* The highest that --budget takes. */
#define BUDGET_MOST_PERCENT 50

static inline bool budget_can_rise(double share)
{
    return 100 * share < BUDGET_MOST_PERCENT;
}

/* The longest that exact tracing may outrun the budget. */
#define BUDGET_BURST_NS (50 * NS_PER_MS)

/* What a window may cost a thread where a short one will not do. */
#define LONG_SPELL_NS (5 * NS_PER_MS)

#define LEAST_CAPACITY 0.02
/* Beside an idle target on a full machine, scans then take at most 8% of a CPU. */
#define LEAST_DEMAND 0.1
/* Scans give the cause and the size, and windows the stack. Neither is of much use alone. */
#define SHARE_FOR_SCANS 0.5
/* A target whose threads come onto a CPU more often than this is taken for a server. */
#define SERVER_SWITCHES_A_SECOND 2000

struct budget budget_new(double share);
/* The work that a target could do in a second: its CPU time, or if that is more, the time in which
 * it does not wait for a CPU. Both arguments are shares of the time, summed over its threads. */
double budget_capacity(double load, double waiting);
/* The share of the time in which a target wants a CPU, and so can lose time to us. The rest is
 * other processes' loss, and a part of that counts too. The arguments are as above. */
double budget_demand(double load, double waiting);
/* The share of our CPU time that the target loses. It cannot lose more than it waits for a CPU. */
double budget_contention(double load, double waiting, double own_load);
/* What a target with that load loses to this much of our CPU time, while it wants a CPU. */
uint64_t budget_own_cost(uint64_t cpu_ns, double load, unsigned cpus);
/* Work is time times capacity. */
void budget_earn(struct budget *budget, uint64_t work_ns);
/* Whether the debt is more than the jitter of a pause explains. */
bool budget_is_overdrawn(const struct budget *budget, uint64_t allowance_ns);
void budget_spend(struct budget *budget, uint64_t cost_ns);
/* The share that windows may spend of a budget. A `server` is one whose requests they would slow.
 */
double budget_aim(double budget, bool samples_cpu, bool server);
/* The rate of the CPU sampler, unless the user names one. */
uint32_t budget_frequency(double budget);
/* What a short window may cost one thread before its alarm, given what it will cost after that. */
uint64_t budget_spell(double budget, double overrun_ns);
/* How much the next window may stall the target, given that, what opening and closing one costs,
 * and how many threads the last one stalled at a time. */
uint64_t budget_window_allowance(uint64_t spell_ns, uint64_t fixed_cost_ns, double stalled_threads);
/* A random allowance from the usual one up to the most that threads could earn. A short window that
 * opens between two requests sees only the start of the next, and never what comes late in it. */
uint64_t budget_longer_allowance(uint64_t allowance_ns, uint64_t *random);
/* A random wait that on average pays off the debt. `threads` is the capacity. */
uint64_t budget_pause(struct budget *budget, double threads, uint64_t *random);
/* The share of the budget that windows use when they have had nothing to find for so long. */
double budget_effort(uint64_t needless_ns, bool is_flat_server);
/* The mean wait between windows of that cost which keeps to the effort; 0 at full effort. */
uint64_t budget_rest(const struct budget *budget, double threads, double effort, uint64_t cost_ns);
