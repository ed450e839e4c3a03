#include "trace/schedule/effort.h"

#include "trace/attach/overhead.h"
#include "trace/schedule/aims.h"
#include "trace/schedule/window_length.h"

#include <sys/param.h>

/* Memory is flat until it has passed its highest by both of these. */
#define FLAT_ONE_IN 100
#define FLAT_BYTES (1U << 20)

/* Rates are vague with fewer. */
#define FIRST_WINDOWS 4

/* An interval's last window opens up to this long before its end, and at least half of it. */
#define LONGEST_LEAD_NS (250 * NS_PER_MS)
#define LEADS_PER_INTERVAL 10

void effort_note_scan(struct traced_process *process, bool blocks_grow)
{
    process->effort.growth_is_explained = blocks_grow && !aims_lack_witnesses(process);
}

double effort_tick(struct traced_process *process, uint64_t now)
{
    const struct traced_program *program = program_of(process);
    struct effort *effort = &process->effort;

    if (!program)
        return 1;

    uint64_t memory = program->memory.anonymous + program->memory.swapped;
    bool has_grown = memory > effort->memory + MAX(effort->memory / FLAT_ONE_IN, FLAT_BYTES);
    if (effort->program != program->id)
        *effort = (struct effort){.program = program->id, .needed_ns = now, .memory = memory};
    else if (has_grown)
        effort->memory = memory;
    if (aims_lack_witnesses(process) || (has_grown && !effort->growth_is_explained) ||
        process->totals.windows < FIRST_WINDOWS)
        effort->needed_ns = now;

    /* Without scans, a slow growth would pass for none. */
    bool is_flat = process->context->options.scans && !effort->growth_is_explained;
    return budget_effort(now - effort->needed_ns, is_flat && overhead_switches_often(process));
}

/* A window stands for the time since the one before, and counts in the interval in which it closes.
 * So each interval's rates are its own only if it ends with a window. */
uint64_t effort_rest_until(struct traced_process *process, uint64_t now)
{
    struct trace_context *context = process->context;
    /* Opening and closing a window costs up to as much again as its allowance. */
    uint64_t rest_ns =
        budget_rest(&process->overhead.budget, process->overhead.load.capacity,
                    effort_tick(process, now), 2 * window_length_usual(process).all_ns);
    uint64_t interval_ns = context->options.interval_ns;
    uint64_t lead_ns = MIN(interval_ns / LEADS_PER_INTERVAL, LONGEST_LEAD_NS);
    uint64_t end_ns =
        context->start_ns + ((now + lead_ns - context->start_ns) / interval_ns + 1) * interval_ns;
    double chance = random_unit(&context->random);
    uint64_t until_ns = now + (uint64_t)((double)rest_ns * (0.5 + chance));

    if (rest_ns && until_ns + rest_ns / 2 + lead_ns > end_ns)
        return end_ns - (uint64_t)((double)lead_ns * (1 + chance) / 2);
    return until_ns;
}
