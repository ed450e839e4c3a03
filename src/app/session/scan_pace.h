/* How fast a scan may go, and what it costs the target. It touches no process, so it can be
 * simulated. docs/reference/heap-modes.md has the rules. */
#pragma once

#include "trace/estimate/budget.h"

/* A scan works about this long before it is measured again. */
#define SCAN_SLICE_NS (4 * NS_PER_MS)
/* The most that scans can save up of their share of the budget. */
#define SCAN_BURST_NS (20 * NS_PER_MS)

/* What has happened between two measurements. */
struct pace_span {
    uint64_t length_ns;
    uint64_t own_ns;  /* the scan's CPU time */
    int64_t spare_ns; /* as `spare_cpu_take` gives it */
    /* The target's, summed over its threads. */
    uint64_t running_ns;
    uint64_t waiting_ns; /* for a CPU */
    uint64_t switches;
};

struct pace_limits {
    double budget; /* 0.02 for 2% */
    bool samples_cpu;
    bool whole_machine; /* then the budget is a share of one CPU */
    unsigned cpus;
};

struct scan_pace {
    struct pace_limits limits;
    struct budget budget; /* the scans' part */
    double capacity;
    double spare_ns; /* that has gone unused, and so may be used without charge */

    /* Lately, in a second, for the target of the present scan. */
    bool is_measured;
    double running;
    double waiting;
    double switches;
    double spare;
    double usual_waiting; /* while the scan rests */
    bool knows_waiting;
    double unwaited_ns; /* by which its waits have lately been shorter than that */
    bool has_quota;     /* that has been reached */

    double uncharged_ns; /* of the previous span's CPU time */
    bool has_worked;     /* in that span */
};

struct scan_pace pace_new(struct pace_limits limits);
/* Another scan is about to begin, this long after the last span. Its first span should be a rest.
 * `usual_waiting` is the share of the time for which the target has waited since its last scan, or
 * is negative. */
void pace_restart(struct scan_pace *pace, uint64_t rested_ns, double usual_waiting);
/* Returns what the span has cost the target. */
uint64_t pace_account(struct scan_pace *pace, const struct pace_span *span);
/* How long it takes to pay off what scans have cost so far. */
uint64_t pace_debt_ns(const struct scan_pace *pace);
/* How long the scan must rest before its next slice; or 0. */
uint64_t pace_rest_ns(const struct scan_pace *pace);
/* Whether a scan goes faster on spare CPU than on the budget. */
bool pace_has_spare_cpu(const struct scan_pace *pace);
/* The CPU time that the budget buys in a second, in seconds. */
double pace_budgeted_share(const struct scan_pace *pace);
