/* The jobs that read the kernel's whole block table. */
#include "trace/capture/state.h"
#include "trace/kernel/maps.h"

struct rebase {
    struct capture *capture;
    struct table seen; /* keys of the blocks that are counted */
    struct table sums; /* struct sums by image */
};

static void add_to_base(struct rebase *rebase, const struct block_key *place,
                        const struct block *block)
{
    struct capture *capture = rebase->capture;
    uint64_t key = hash_bytes(place, sizeof(*place), 0);

    if (block->born > capture->last_drained || table_find(&rebase->seen, key))
        return;
    table_put(&rebase->seen, key);

    struct known_stack *known = stacks_use(capture, block->stack);
    struct image *image = known ? image_find(capture, known->image) : NULL;
    if (!image || block->born <= image->reset_epoch)
        return;

    struct sums *sums = table_put(&rebase->sums, image->id);
    struct count count =
        count_in_cohort(METRIC_BASE, known->stack, cohort_of(block->born, capture->last_drained));
    struct sample_weight weight = {1, 1, 1};
    if (image->drained_mode == HEAP_SAMPLED)
        weight = weight_of_sample(block->requested, capture->options.sample_bytes);
    if (!sums->by_key.value_size)
        *sums = sums_new();
    sums_add(sums, &count, block->requested, block->actual, weight);
    known->live_blocks++;
    image->live_blocks++;
}

static bool take_base_block(const void *key, const void *value, void *rebase)
{
    add_to_base(rebase, key, value);
    return false;
}

static void keep_up(void *rebase)
{
    events_handle(((struct rebase *)rebase)->capture);
}

static void move_base(struct rebase *rebase, struct process_epoch *part)
{
    struct image *image = image_find(rebase->capture, part->process);
    struct sums *sums = table_find(&rebase->sums, part->process);

    part->rebased = true;
    image->live_actual = 0;
    if (sums)
        sums_move(sums, part);
    array_each (count, &part->counts) {
        if (count->metric != METRIC_BASE)
            continue;
        image->live_actual += count->amount.actual;
        if (part->mode == HEAP_EXACT)
            count->estimate = (struct estimate){0};
    }
}

/* The blocks that were live at the cut are those that the scan finds, and those that were freed
 * between the cut and the scan's end. */
int blocks_rebase(struct capture *capture, struct epoch *epoch)
{
    struct rebase rebase = {capture, TABLE_OF(bool), TABLE_OF(struct sums)};
    struct map_scan scan = {sizeof(struct block_key), capture->kernel.block_bytes, take_base_block,
                            keep_up, &rebase};

    table_each (slot, &capture->stacks.known)
        ((struct known_stack *)table_value(&capture->stacks.known, slot))->live_blocks = 0;
    table_each (slot, &capture->images)
        ((struct image *)table_value(&capture->images, slot))->live_blocks = 0;

    int result = kernel_scan(&capture->kernel, MAP_BLOCKS, &scan);
    capture->kernel.control->scanning = false;
    events_handle_all(capture);
    array_each (gone, &capture->gone) {
        if (gone->epoch > capture->last_drained)
            add_to_base(&rebase, &(struct block_key){gone->address, gone->header.process},
                        &gone->block);
    }
    array_each (part, &epoch->processes)
        move_base(&rebase, part);
    array_free(&capture->gone);
    table_each (slot, &rebase.sums)
        sums_free(table_value(&rebase.sums, slot));
    table_free(&rebase.sums);
    table_free(&rebase.seen);
    return result;
}

struct removal {
    struct capture *capture;
    uint32_t image; /* whose blocks become survivors, or 0 */
};

static void adopt(struct capture *capture, struct image *image, uint32_t stack, uint64_t address,
                  const struct block *block)
{
    struct seen_block seen = {
        .place = {address, block->requested, block->actual, probes_size_rule(image->process)},
        .stack = stack,
        .epoch = block->born,
        .time = capture->last_cut_ns,
    };

    survivors_adopt(survivors_of(capture, image), &seen);
}

static bool remove_block(const void *key, const void *value, void *context)
{
    const struct removal *removal = context;
    struct capture *capture = removal->capture;
    const struct block *block = value;
    struct known_stack *known = table_find(&capture->stacks.known, block->stack);
    struct image *image = known ? image_find(capture, known->image) : NULL;

    if (!image)
        return block->born <= capture->last_drained;
    if (image->id != removal->image)
        return false;
    known->live_blocks = image->live_blocks = image->live_actual = 0;
    if (block->born > image->reset_epoch)
        adopt(capture, image, known->stack, ((const struct block_key *)key)->address, block);
    return true;
}

static void keep_up_removing(void *removal)
{
    events_handle(((struct removal *)removal)->capture);
}

int blocks_hand_over(struct capture *capture, uint32_t image)
{
    struct removal removal = {capture, image};
    struct map_scan scan = {sizeof(struct block_key), capture->kernel.block_bytes, remove_block,
                            keep_up_removing, &removal};

    capture->dead_blocks = 0;
    return kernel_scan(&capture->kernel, MAP_BLOCKS, &scan);
}

int blocks_remove_dead(struct capture *capture)
{
    if (!capture->processes.count || capture->dead_blocks <= capture->options.max_blocks / 64)
        return 0;
    return blocks_hand_over(capture, 0);
}
