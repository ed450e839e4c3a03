/* Counts the anonymous mappings that are made outside the allocator. */
#include "trace/capture/state.h"

struct change {
    struct image *image;
    uint32_t epoch;
};

static void note(const struct change *change, enum metric kind, const struct mapped_region *region,
                 int64_t regions)
{
    struct count count =
        count_in_cohort(kind, region->stack, cohort_of(region->born, change->epoch));
    int64_t bytes = (int64_t)(region->end - region->start);
    uint32_t facts[] = {change->epoch, kind, count.stack, count.born_first, count.born_last};
    struct mapped_count *sum =
        table_put(&change->image->mapped_counts, hash_bytes(facts, sizeof(facts), 0));

    count.amount =
        (struct amount){sum->count.amount.blocks + regions, sum->count.amount.actual + bytes,
                        sum->count.amount.actual + bytes};
    *sum = (struct mapped_count){change->epoch, count};
}

static void note_removed(const struct mapped_region *part, int change, void *context)
{
    note(context, METRIC_UNMAPPED, part, -change);
}

void mapped_take(struct capture *capture, const struct mapping_event *event)
{
    struct change change = {image_find(capture, event->header.process), event->epoch};
    const struct known_stack *known = event->stack ? stacks_use(capture, event->stack) : NULL;

    if (!change.image)
        return;

    struct mapped_regions *regions = &change.image->regions;
    bool was_ours =
        regions_remove(regions, event->old_start, event->old_end, note_removed, &change);
    regions_remove(regions, event->start, event->end, note_removed, &change);
    if (!known || known->in_allocator || (event->moved && !was_ours))
        return;

    struct mapped_region region = {event->start, event->end, known->stack, event->epoch};
    regions_add(regions, region);
    note(&change, METRIC_MAPPED, &region, 1);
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

void mapped_drain(struct image *image, uint32_t epoch, struct process_epoch *part)
{
    table_filter(&image->mapped_counts, keep_if_later, &(struct delivery){epoch, part});
}
