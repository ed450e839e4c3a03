#include "trace/events/mapped_counts.h"

#include "trace/estimate/range_set.h"

#include <stdlib.h>

struct anonymous_mapping {
    struct address_range range;
    uint32_t stack;
    uint32_t born; /* epoch */
};

struct mapped_count {
    uint32_t epoch;
    struct count count;
};

struct mapped_counts {
    struct range_set mappings;
    struct table counts; /* struct mapped_count, until they are drained */
};

struct change {
    struct traced_program *program;
    uint32_t epoch;
};

static void note(const struct change *change, enum metric kind,
                 const struct anonymous_mapping *mapping, int64_t mappings)
{
    struct count count =
        count_in_cohort(kind, mapping->stack, cohort_of(mapping->born, change->epoch));
    int64_t bytes = (int64_t)(mapping->range.end - mapping->range.start);
    uint32_t facts[] = {change->epoch, kind, count.stack, count.born_first, count.born_last};
    struct mapped_count *sum =
        table_put(&change->program->mapped->counts, hash_bytes(facts, sizeof(facts), 0));

    count.amount = (struct quantity){.blocks = sum->count.amount.blocks + mappings,
                                     .requested = sum->count.amount.actual + bytes,
                                     .actual = sum->count.amount.actual + bytes};
    *sum = (struct mapped_count){change->epoch, count};
}

static void note_removed(const void *part, int change, void *context)
{
    note(context, METRIC_UNMAPPED, part, -change);
}

void mapped_counts_take(struct stacks *stacks, struct traced_program *program,
                        const struct mapping_event *event)
{
    struct change change = {program, event->epoch};
    const struct known_stack *known = event->stack ? stacks_use(stacks, event->stack) : NULL;

    if (!program)
        return;
    if (!program->mapped) {
        program->mapped = memory_new(1, sizeof(*program->mapped));
        program->mapped->mappings = RANGE_SET_OF(struct anonymous_mapping);
        program->mapped->counts = TABLE_OF(struct mapped_count);
    }

    struct range_set *mappings = &program->mapped->mappings;
    struct address_range old = {event->old_start, event->old_end},
                         made = {event->start, event->end};
    bool was_ours = range_set_remove(mappings, old, note_removed, &change);
    range_set_remove(mappings, made, note_removed, &change);
    if (!known || known->in_allocator || (event->moved && !was_ours))
        return;

    struct anonymous_mapping mapping = {made, known->stack, event->epoch};
    range_set_add(mappings, &mapping);
    note(&change, METRIC_MAPPED, &mapping, 1);
}

struct delivery {
    uint32_t epoch;
    struct process_epoch *part;
};

static bool keep_if_later(uint64_t key, void *value, void *context)
{
    const struct mapped_count *sum = value;
    const struct delivery *delivery = context;

    (void)key;
    if (sum->epoch <= delivery->epoch)
        *array_add(&delivery->part->counts) = sum->count;
    return sum->epoch > delivery->epoch;
}

void mapped_counts_drain(struct traced_program *program, uint32_t epoch, struct process_epoch *part)
{
    if (program->mapped)
        table_filter(&program->mapped->counts, keep_if_later, &(struct delivery){epoch, part});
}

void mapped_counts_free(struct traced_program *program)
{
    if (!program->mapped)
        return;
    table_free(&program->mapped->counts);
    range_set_free(&program->mapped->mappings);
    free(program->mapped);
}
