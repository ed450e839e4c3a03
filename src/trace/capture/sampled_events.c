/* The single calls that windows and samples send, on their way to becoming counts. */
#include "trace/capture/state.h"

#include <errno.h>
#include <math.h>

/* glibc puts a header of two words before a block, and moves the break by this much extra. */
#define GLIBC_HEADER 16
#define GLIBC_TOP_PAD (128U << 10)

static void peek(void *context, const struct block_place *places, struct block_view *views,
                 size_t count)
{
    struct process *process = context;

    if (proc_peek_blocks(process->target.thread, places, views, count) != -EACCES)
        return;
    process->has_unread_blocks = true;
    for (size_t i = 0; i < count; i++)
        views[i].page = PAGE_FORBIDDEN;
}

struct survivors *survivors_of(struct capture *capture, struct image *image)
{
    if (!image->survivors)
        image->survivors = survivors_new(&(struct block_reader){peek, image->process},
                                         random_next(&capture->random));
    return image->survivors;
}

static void note(struct capture *capture, struct image *image, struct sighting sighting,
                 bool temporary)
{
    *array_add(&image->sightings) = sighting;
    sighting.kind = METRIC_TEMPORARY;
    if (temporary)
        *array_add(&image->sightings) = sighting;
    capture->sightings++;
}

static void take_sample(struct capture *capture, const struct block_event *event)
{
    struct known_stack *known = stacks_use(capture, event->block.stack);
    struct image *image = image_find(capture, event->header.process);
    int change = event->header.type == EVENT_ALLOCATED ? 1 : -1;

    if (!known)
        return;

    struct sighting sighting = {
        .kind = change > 0 ? METRIC_ALLOC : METRIC_FREE,
        .stack = known->stack,
        .born = event->block.born,
        .epoch = event->epoch,
        .requested = event->block.requested,
        .actual = event->block.actual,
        .weight = weight_of_sample(event->block.requested, capture->options.sample_bytes),
    };
    if (event->header.type == EVENT_FREED_BY) {
        known = stacks_use(capture, event->address);
        if (!known)
            return;
        sighting.kind = METRIC_FREED_BY;
        sighting.origin = sighting.stack;
        sighting.stack = known->stack;
        change = 0;
    }
    known->live_blocks += change;
    image->live_blocks += change;
    note(capture, image, sighting, event->temporary);
}

static struct sighting sighting_of(enum metric kind, const struct seen_block *block)
{
    return (struct sighting){kind,
                             block->stack,
                             block->epoch,
                             block->epoch,
                             block->place.requested,
                             block->place.actual,
                             {0, 0, 0},
                             0};
}

void sightings_take(struct capture *capture, const struct block_event *event)
{
    struct image *image = image_find(capture, event->header.process);
    struct seen_block block;

    if (!image)
        return;
    if (capture->options.heap == HEAP_SAMPLED) {
        take_sample(capture, event);
        return;
    }

    struct survivors *survivors = survivors_of(capture, image);
    if (event->header.type == EVENT_FREED) {
        if (survivors_note_free(survivors, event->address, event->header.time, &block))
            note(capture, image, sighting_of(METRIC_FREE, &block), event->temporary);
        return;
    }

    const struct known_stack *known = stacks_use(capture, event->block.stack);
    if (!known)
        return;
    block = (struct seen_block){
        .place = {event->address, event->block.requested, event->block.actual, event->size_rule},
        .stack = known->stack,
        .epoch = event->epoch,
        .time = event->header.time,
    };
    survivors_note_allocation(survivors, &block);
    note(capture, image, sighting_of(METRIC_ALLOC, &block), false);
}

void sightings_take_growth(struct capture *capture, const struct growth_event *event)
{
    const struct known_stack *known = stacks_use(capture, event->stack);
    struct image *image = image_find(capture, event->header.process);
    struct block_place place = {event->address, event->size, event->size, SIZE_REQUESTED};

    if (!known || !image)
        return;
    if (event->header.type == EVENT_MAPPED) {
        /* Its first check drops a mapping that turns out to hold no block. */
        place = (struct block_place){event->address + GLIBC_HEADER, event->size - GLIBC_HEADER,
                                     event->size - GLIBC_HEADER, SIZE_GLIBC};
    } else if (event->header.type == EVENT_BREAK_MOVED) {
        if (event->size < GLIBC_TOP_PAD + LARGE_BLOCK_BYTES)
            return;
        place.requested = place.actual = event->size - GLIBC_TOP_PAD;
    }
    survivors_adopt_large(
        survivors_of(capture, image),
        &(struct seen_block){place, known->stack, (uint32_t)event->epoch, event->header.time},
        event->header.type == EVENT_TOUCHED);
}

static void add_up(struct sums *sums, enum metric kind, const struct sighting *sighting,
                   uint32_t epoch)
{
    struct count key = count_in_cohort(kind, sighting->stack, cohort_of(sighting->born, epoch));

    key.origin = sighting->origin;
    sums_add(sums, &key, sighting->requested, sighting->actual, sighting->weight);
}

static bool changes_heap(const struct sighting *sighting, uint32_t epoch)
{
    return sighting->epoch <= epoch &&
           (sighting->kind == METRIC_ALLOC || sighting->kind == METRIC_FREE);
}

/* `rest` carries the fractions of blocks from one call to the next. */
static void add_size(struct size_class *classes, double *rest, uint64_t size, double weight)
{
    uint32_t class = size_class_of(size);
    double blocks = round(rest[class] + weight);

    rest[class] += weight - blocks;
    classes[class].blocks += (uint64_t)blocks;
    classes[class].bytes += (uint64_t)llround((double)size * weight);
}

/* Samples come in order, so the highest moment is found by going through them. */
static void find_sampled_peak(struct image *image, uint32_t epoch, struct process_epoch *part)
{
    struct sums rises = sums_new(), falls = sums_new();
    int64_t peak = image->live_actual;
    size_t before_peak = 0;

    for (size_t i = 0; i < image->sightings.count; i++) {
        const struct sighting *sighting = &image->sightings.items[i];
        int64_t bytes = llround((double)sighting->actual * sighting->weight.likely);

        if (!changes_heap(sighting, epoch))
            continue;
        image->live_actual += sighting->kind == METRIC_ALLOC ? bytes : -bytes;
        if (image->live_actual > peak) {
            peak = image->live_actual;
            before_peak = i + 1;
        }
    }
    part->peak_actual = peak > 0 ? (uint64_t)peak : 0;

    for (size_t i = 0; i < before_peak; i++) {
        const struct sighting *sighting = &image->sightings.items[i];

        if (changes_heap(sighting, epoch))
            add_up(sighting->kind == METRIC_ALLOC ? &rises : &falls, METRIC_AT_PEAK, sighting,
                   epoch);
    }
    sums_move(&rises, part);

    size_t first_fall = part->counts.count;
    sums_move(&falls, part);
    for (struct count *count = part->counts.items + first_fall; first_fall++ < part->counts.count;
         count++) {
        struct amount amount = count->amount;
        struct estimate estimate = count->estimate;

        count->amount = (struct amount){-amount.blocks, -amount.requested, -amount.actual};
        count->estimate =
            (struct estimate){-estimate.samples, -estimate.low, -estimate.high, -estimate.variance};
    }
}

void sightings_drain(struct capture *capture, struct image *image, uint32_t epoch,
                     struct process_epoch *part)
{
    struct sums sums = sums_new();
    double requested_rest[SIZE_CLASSES] = {0}, actual_rest[SIZE_CLASSES] = {0};
    size_t kept = 0;

    if (part->mode == HEAP_SAMPLED) {
        part->sample_bytes = capture->options.sample_bytes;
        find_sampled_peak(image, epoch, part);
    }
    array_each (sighting, &image->sightings) {
        if (sighting->epoch > epoch) {
            image->sightings.items[kept++] = *sighting;
        } else if (sighting->weight.likely > 0) {
            add_up(&sums, sighting->kind, sighting, epoch);
            if (sighting->kind != METRIC_ALLOC)
                continue;
            if (sighting->requested > part->largest_request)
                part->largest_request = sighting->requested;
            if (!part->sizes)
                part->sizes = memory_new(1, sizeof(*part->sizes));
            add_size(part->sizes->requested, requested_rest, sighting->requested,
                     sighting->weight.likely);
            add_size(part->sizes->actual, actual_rest, sighting->actual, sighting->weight.likely);
        }
    }
    image->sightings.count = image->weighed = kept;
    if (image->survivors)
        survivors_census(image->survivors, capture->last_cut_ns, epoch, &sums);
    sums_move(&sums, part);
    capture->open.losses[LOSS_UNREAD] += image->process->has_unread_blocks;
    image->process->has_unread_blocks = false;
}
