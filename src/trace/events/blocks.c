#include "trace/events/blocks.h"

#include "trace/events/sampled_calls.h"
#include "trace/kernel/block_tables.h"
#include "trace/processes/plans.h"

struct block_scan {
    struct event_reader *events;
    uint32_t program; /* of a removal: whose blocks become survivors, or 0 */

    /* These are of a rebase. */
    struct table seen; /* keys of the blocks that are counted */
    struct table sums; /* struct sums by program */
};

static bool keep_up(void *scan)
{
    events_handle(((struct block_scan *)scan)->events);
    return true;
}

static int read_table(struct block_scan *scan,
                      bool (*visit)(const void *key, const void *value, void *scan))
{
    const struct kernel *kernel = &scan->events->context->kernel;

    return block_tables_scan(kernel, &(struct map_scan){sizeof(struct block_key),
                                                        kernel->block_bytes, visit, keep_up, scan});
}

static void add_to_base(struct block_scan *rebase, const struct block_key *place,
                        const struct block *block)
{
    struct event_reader *events = rebase->events;
    uint64_t key = hash_bytes(place, sizeof(*place), 0);

    if (block->born > events->context->last_drained || table_find(&rebase->seen, key))
        return;
    table_put(&rebase->seen, key);

    struct known_stack *known = stacks_use(events->stacks, block->stack);
    struct traced_program *program =
        known ? program_by_id(events->processes, known->program) : NULL;
    if (!program || block->born <= program->reset_epoch)
        return;

    struct sums *sums = table_put(&rebase->sums, program->id);
    struct count count = count_in_cohort(METRIC_BASE, known->stack,
                                         cohort_of(block->born, events->context->last_drained));
    struct sample_weight weight = {1, 1, 1};
    if (heap_mode_has(program->process->mode, MODE_SAMPLES_BYTES))
        weight = weight_of_sample(block->requested, events->context->options.sample_bytes);
    if (!sums->by_key.value_size)
        *sums = sums_new();
    sums_add(sums, &count, block->requested, block->actual, weight);
    known->live_blocks++;
    program->live_blocks++;
}

static bool take_base_block(const void *key, const void *value, void *rebase)
{
    add_to_base(rebase, key, value);
    return false;
}

static void move_base(struct block_scan *rebase, struct process_epoch *part)
{
    struct traced_program *program = program_by_id(rebase->events->processes, part->process);
    struct sums *sums = table_find(&rebase->sums, part->process);

    part->rebased = true;
    program->live_actual = 0;
    if (sums)
        sums_move(sums, part);
    array_each (count, &part->counts) {
        if (count->metric != METRIC_BASE)
            continue;
        program->live_actual += count->amount.actual;
        if (heap_mode_has(part->mode, MODE_COUNTS_CALLS))
            count->amount = quantity_exact(count->amount);
    }
}

/* The blocks that were live at the cut are those that the scan finds, and those that were freed
 * between the cut and the scan's end. */
int blocks_rebase(struct event_reader *events, struct epoch *epoch)
{
    struct block_scan rebase = {events, 0, TABLE_OF(bool), TABLE_OF(struct sums)};

    stacks_clear_live_blocks(events->stacks);
    table_each (slot, &events->processes->programs)
        ((struct traced_program *)table_value(&events->processes->programs, slot))->live_blocks = 0;

    int result = read_table(&rebase, take_base_block);
    __atomic_store_n(&events->context->kernel.control->scanning, false, __ATOMIC_RELEASE);
    events_handle_all(events);
    array_each (gone, &events->gone) {
        if (gone->epoch > events->context->last_drained)
            add_to_base(&rebase, &(struct block_key){gone->address, gone->header.process},
                        &gone->block);
    }
    array_each (part, &epoch->processes)
        move_base(&rebase, part);
    array_free(&events->gone);
    table_each (slot, &rebase.sums)
        sums_free(table_value(&rebase.sums, slot));
    table_free(&rebase.sums);
    table_free(&rebase.seen);
    return result;
}

static void adopt(struct traced_program *program, uint32_t stack, uint64_t address,
                  const struct block *block)
{
    struct seen_block seen = {
        .place = {address, block->requested, block->actual, plans_size_rule(program->process)},
        .stack = stack,
        .epoch = block->born,
        .time = program->process->context->last_cut_ns,
    };

    survivors_adopt(sampled_calls_survivors(program), &seen);
}

static bool remove_block(const void *key, const void *value, void *context)
{
    const struct block_scan *removal = context;
    struct event_reader *events = removal->events;
    const struct block *block = value;
    struct known_stack *known = stacks_find(events->stacks, block->stack);
    struct traced_program *program =
        known ? program_by_id(events->processes, known->program) : NULL;

    if (!program)
        return block->born <= events->context->last_drained;
    if (program->id != removal->program)
        return false;
    known->live_blocks = program->live_blocks = program->live_actual = 0;
    if (block->born > program->reset_epoch)
        adopt(program, known->stack, ((const struct block_key *)key)->address, block);
    return true;
}

int blocks_remove(struct event_reader *events, uint32_t program)
{
    events->processes->dead_blocks = 0;
    return read_table(&(struct block_scan){.events = events, .program = program}, remove_block);
}
