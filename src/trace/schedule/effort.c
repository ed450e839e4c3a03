#include "trace/schedule/effort.h"

#include "trace/attach/overhead.h"
#include "trace/schedule/aims.h"

#include <sys/param.h>

/* Memory is flat until it has passed its highest by both of these. */
#define FLAT_ONE_IN 100
#define FLAT_BYTES (1U << 20)

/* Rates are vague with fewer. */
#define FIRST_WINDOWS 4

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
