#include "app/session/scan_turns.h"

#include <math.h>
#include <sys/param.h>

#define SHORTEST_GAP_NS NS_PER_S
#define FIRST_CPU_SHARE 0.25
/* Memory is flat while it stays within this share of what it was. */
#define FLAT_SHARE 0.01
/* The last scans begin this much earlier than the latest ones would need to. */
#define LAST_ROUND_FACTOR 1.5
#define LAST_ROUND_MARGIN_NS (200 * NS_PER_MS)

/* A rough figure for a whole scan, for as long as there has been none. */
#define CPU_NS_PER_BYTE 4
#define LEAST_CPU_NS (60 * NS_PER_MS)
/* Growth shows only between scans, so those that take longer than this leave a user waiting. */
#define LONG_SCAN_NS (20 * NS_PER_S)
/* So many show a trend. */
#define CENSUSES_PER_SCAN 4

struct spacing {
    double age_share; /* that lies between the starts of two scans */
    double longest_gap_ns;
    double full_rate_ns; /* from this age on, the share of a CPU falls in proportion */
    double least_cpu_share;
};

/* No epoch is longer than an eighth of the run, so each scan has one of its own. */
static const struct spacing while_changing = {1.0 / 8, 60.0 * NS_PER_S, 30.0 * NS_PER_S, 0.02};
static const struct spacing while_flat = {1.0 / 3, 600.0 * NS_PER_S, 10.0 * NS_PER_S, 0.005};

/* When the scan's CPU time has become a small enough share of the time since it began. */
static uint64_t rested_ns(const struct spacing *spacing, const struct scan_turn *turn)
{
    double age_ns = fmax((double)(turn->began_ns - turn->found_ns), spacing->full_rate_ns);
    double share = fmax(FIRST_CPU_SHARE * spacing->full_rate_ns / age_ns, spacing->least_cpu_share);

    return turn->began_ns + (uint64_t)((double)turn->cpu_ns / share);
}

static uint64_t regular_due_ns(const struct scan_calendar *calendar, const struct scan_turn *turn,
                               uint64_t memory)
{
    bool is_flat = fabs((double)memory - (double)turn->memory) <= FLAT_SHARE * (double)turn->memory;
    const struct spacing *spacing = is_flat ? &while_flat : &while_changing;
    double gap_ns = fmin((double)(turn->began_ns - turn->found_ns) * spacing->age_share,
                         spacing->longest_gap_ns);

    /* The history that is kept should hold a scan. */
    if (calendar->keep_ns)
        gap_ns = fmin(gap_ns, (double)calendar->keep_ns / 2);
    return MAX(turn->began_ns + MAX((uint64_t)gap_ns, SHORTEST_GAP_NS), rested_ns(spacing, turn));
}

/* All processes share one allowance of CPU time. */
static uint64_t thread_due_ns(const struct scan_calendar *calendar)
{
    const struct scan_turn *latest = &calendar->latest;
    uint64_t due_ns = rested_ns(&while_changing, latest);

    return calendar->whole_machine && latest->is_taken
               ? MAX(due_ns, latest->began_ns + SHORTEST_GAP_NS)
               : due_ns;
}

uint64_t scan_turn_due_ns(const struct scan_calendar *calendar, const struct scan_turn *turn,
                          uint64_t memory)
{
    uint64_t due_ns = turn->is_taken ? regular_due_ns(calendar, turn, memory) : turn->found_ns;

    due_ns = MAX(due_ns, thread_due_ns(calendar));
    if (!calendar->end_ns)
        return due_ns;

    uint64_t lead_ns =
        (uint64_t)((double)calendar->round_ns * LAST_ROUND_FACTOR) + LAST_ROUND_MARGIN_NS;
    uint64_t last_ns = calendar->end_ns - MIN(lead_ns, calendar->end_ns);
    if (!turn->is_taken)
        return MIN(due_ns, last_ns);
    if (turn->began_ns + SHORTEST_GAP_NS / 2 > last_ns)
        return UINT64_MAX;
    /* A regular scan must leave room for the last one. */
    return due_ns + MAX(turn->ended_ns - turn->began_ns, SHORTEST_GAP_NS / 2) > last_ns ? last_ns
                                                                                        : due_ns;
}

enum scan_depth scan_turn_depth(const struct scan_turn *turn, uint64_t memory, double cpu_share)
{
    double cpu_ns = (double)(turn->whole_cpu_ns ?: LEAST_CPU_NS + memory * CPU_NS_PER_BYTE);
    double length_ns = cpu_ns / fmin(cpu_share, FIRST_CPU_SHARE);
    double age_ns = (double)(turn->ended_ns - MIN(turn->found_ns, turn->ended_ns));

    return length_ns > fmax(LONG_SCAN_NS, age_ns * while_flat.age_share) &&
                   turn->censuses < CENSUSES_PER_SCAN
               ? SCAN_CENSUS
               : SCAN_WHOLE;
}

void scan_turn_note_depth(struct scan_turn *turn, const struct scan_summary *summary)
{
    turn->censuses = summary->depth == SCAN_WHOLE ? 0 : turn->censuses + 1;
    if (summary->depth == SCAN_WHOLE)
        turn->whole_cpu_ns = summary->cpu_ns;
}
