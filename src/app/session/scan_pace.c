#include "app/session/scan_pace.h"

#include <math.h>

/* Idle time of long ago says nothing about the present. */
#define MOST_SPARE_NS (40.0 * NS_PER_MS)
/* A cgroup at its quota overruns it early in each period and is idle later, which must cancel. */
#define LEAST_SPARE_NS (-1.0 * NS_PER_S)
#define IDLE_STEP_NS (10 * NS_PER_MS)
/* With less, idle time comes in scraps, and waiting for it would stall the scan. */
#define LEAST_SPARE_SHARE 0.1
#define MEMORY_NS (300.0 * NS_PER_MS)
/* A small heap's first scan need not wait. */
#define FIRST_CREDIT_NS (5 * NS_PER_MS)

static double share_of_budget(const struct scan_pace *pace)
{
    const struct pace_limits *limits = &pace->limits;
    bool is_named = !limits->whole_machine;

    return SHARE_FOR_SCANS * budget_aim(limits->budget, is_named && limits->samples_cpu,
                                        is_named && pace->switches > SERVER_SWITCHES_A_SECOND);
}

struct scan_pace pace_new(struct pace_limits limits)
{
    struct scan_pace pace = {.limits = limits, .capacity = 1};

    pace.budget = (struct budget){
        .share = share_of_budget(&pace), .credit_ns = FIRST_CREDIT_NS, .most_ns = SCAN_BURST_NS};
    return pace;
}

void pace_restart(struct scan_pace *pace, uint64_t rested_ns, double usual_waiting)
{
    budget_earn(&pace->budget, (uint64_t)((double)rested_ns * pace->capacity));
    pace->is_measured = pace->has_worked = false;
    pace->spare = pace->spare_ns = pace->uncharged_ns = pace->unwaited_ns = 0;
    pace->usual_waiting = fmax(usual_waiting, 0);
    pace->knows_waiting = usual_waiting >= 0;
}

static void measure(struct scan_pace *pace, const struct pace_span *span)
{
    double memory_ns = pace->is_measured ? MEMORY_NS : 0;
    double total_ns = memory_ns + fmax((double)span->length_ns, 1);
    bool works = span->own_ns >= SCAN_SLICE_NS / 2;

    pace->running = (pace->running * memory_ns + (double)span->running_ns) / total_ns;
    pace->waiting = (pace->waiting * memory_ns + (double)span->waiting_ns) / total_ns;
    pace->switches = (pace->switches * memory_ns + (double)span->switches * NS_PER_S) / total_ns;
    pace->spare = (pace->spare * memory_ns + (double)span->spare_ns) / total_ns;
    if (!works && !pace->has_worked) {
        double known_ns = pace->knows_waiting ? MEMORY_NS : 0;

        pace->usual_waiting = (pace->usual_waiting * known_ns + (double)span->waiting_ns) /
                              (known_ns + fmax((double)span->length_ns, 1));
        pace->knows_waiting = true;
    }
    pace->has_worked = works;
    pace->is_measured = true;
    pace->budget.share = share_of_budget(pace);
    pace->capacity = pace->limits.whole_machine ? 1 : budget_capacity(pace->running, pace->waiting);
}

/* The part of the scan's CPU time that would have gone unused. A slice that began on a spare CPU
 * has left no idle time for as long as it ran, so it counts in full, and the scan then rests. */
static double take_spare_ns(struct scan_pace *pace, const struct pace_span *span)
{
    double own_ns = (double)span->own_ns, spare_ns = pace->spare_ns + (double)span->spare_ns;
    double taken_ns = pace_has_spare_cpu(pace) ? own_ns : fmin(own_ns, fmax(spare_ns, 0));
    double left_ns = fmax(spare_ns - taken_ns, fmin(spare_ns, -MOST_SPARE_NS));

    pace->spare_ns = fmax(fmin(left_ns, MOST_SPARE_NS), LEAST_SPARE_NS);
    return taken_ns;
}

/* A target can lose time to the scan only while it wants a CPU, unless they share a quota. */
static double demand_of(const struct scan_pace *pace)
{
    return pace->limits.whole_machine || pace->has_quota
               ? 1
               : budget_demand(pace->running, pace->waiting);
}

/* A CPU can be idle at one moment and wanted by the target at the next, so what the target has
 * waited beyond the usual counts too. The kernel counts a wait when it ends, which is often in the
 * next span. Other processes make the waits uneven, so shorter ones make up for longer ones. */
static double take_contended_ns(struct scan_pace *pace, const struct pace_span *span)
{
    double own_ns = (double)span->own_ns;
    double contended_ns = (own_ns - take_spare_ns(pace, span)) * demand_of(pace);
    double free_ns = own_ns - contended_ns;
    double waited_ns = (double)span->waiting_ns - pace->usual_waiting * (double)span->length_ns -
                       pace->unwaited_ns;
    double delayed_ns = fmin(fmax(waited_ns - contended_ns, 0), pace->uncharged_ns + free_ns);

    pace->unwaited_ns = fmin(fmax(-waited_ns, 0), MOST_SPARE_NS);
    pace->uncharged_ns = fmin(free_ns, pace->uncharged_ns + free_ns - delayed_ns);
    return contended_ns + delayed_ns;
}

static uint64_t cost_of(const struct scan_pace *pace, uint64_t cpu_ns)
{
    return pace->limits.whole_machine ? cpu_ns
                                      : budget_own_cost(cpu_ns, pace->running, pace->limits.cpus);
}

uint64_t pace_account(struct scan_pace *pace, const struct pace_span *span)
{
    pace->has_quota |= span->spare_ns < 0;

    uint64_t contended_ns = (uint64_t)take_contended_ns(pace, span);

    measure(pace, span);

    uint64_t cost_ns = cost_of(pace, contended_ns);
    budget_spend(&pace->budget, cost_ns);
    budget_earn(&pace->budget, (uint64_t)((double)span->length_ns * pace->capacity));
    return cost_ns;
}

uint64_t pace_debt_ns(const struct scan_pace *pace)
{
    return (uint64_t)(fmax(-pace->budget.credit_ns, 0) / (pace->budget.share * pace->capacity));
}

double pace_budgeted_share(const struct scan_pace *pace)
{
    return pace->budget.share * pace->capacity * NS_PER_S / (double)cost_of(pace, NS_PER_S) /
           demand_of(pace);
}

bool pace_has_spare_cpu(const struct scan_pace *pace)
{
    return pace->spare > fmax(LEAST_SPARE_SHARE, pace_budgeted_share(pace));
}

uint64_t pace_rest_ns(const struct scan_pace *pace)
{
    if (pace->budget.credit_ns < 0)
        return pace_debt_ns(pace);
    return pace_has_spare_cpu(pace) && pace->spare_ns < SCAN_SLICE_NS ? IDLE_STEP_NS : 0;
}
