/* Closes an epoch and collects its counts. */
#include "state.h"

#include <string.h>

struct drain {
    struct capture *capture;
    struct epoch *epoch;
    uint32_t number;
    struct table scanned; /* keys of the blocks that a rebase has counted */
    struct table base;    /* a count's position in its process, plus one, by stack and cohort */
};

static struct process_epoch *part_of(const struct drain *drain, const struct image *image)
{
    return image && image->position ? &drain->epoch->processes.items[image->position - 1] : NULL;
}

static void list_images(struct drain *drain)
{
    struct table *images = &drain->capture->images;

    table_each (slot, images) {
        struct image *image = table_value(images, slot);
        struct process_status status;

        image->position = 0;
        image->totals = (struct epoch_totals){.peak = (uint64_t)image->live_actual};
        if (image->first_epoch > drain->number)
            continue;

        struct process_epoch *part = array_add(&drain->epoch->processes);
        image->position = drain->epoch->processes.count;
        part->process = image->id;
        part->mode = drain->capture->options.heap;
        part->ended = image->last_epoch && image->last_epoch <= drain->number;
        if (!image->last_epoch && !proc_status(image->process->target.thread, &status))
            part->memory = status.memory;
    }
}

static bool take_totals(const void *key, const void *value, void *context)
{
    const struct drain *drain = context;
    uint64_t epoch_and_image = *(const uint64_t *)key;
    struct image *image = image_find(drain->capture, (uint32_t)epoch_and_image);

    if (epoch_and_image >> 32 > drain->number)
        return false;
    if (image)
        image->totals = *(const struct epoch_totals *)value;
    return true;
}

static struct count count_of(enum count_kind kind, uint32_t stack, uint32_t cohort)
{
    uint32_t first = cohort_first(cohort);

    return (struct count){
        .kind = kind,
        .stack = stack,
        .born_first = first ? first : 1,
        .born_last = first + cohort_length(cohort) - 1,
    };
}

static void add_count(struct process_epoch *part, struct count count, struct bytes bytes)
{
    count.amount = (struct amount){bytes.blocks, bytes.requested, bytes.actual};
    if (bytes.blocks || bytes.requested || bytes.actual)
        *array_add(&part->counts) = count;
}

static bool take_counter(const void *key_bytes, const void *value, void *context)
{
    struct drain *drain = context;
    const struct counter_key *key = key_bytes;
    const struct counter *counter = value;

    if (key->epoch > drain->number)
        return false;

    struct known_stack *known = stacks_use(drain->capture, key->stack);
    struct image *image = known ? image_find(drain->capture, known->image) : NULL;
    struct process_epoch *part = part_of(drain, image);
    if (!part) {
        drain->epoch->losses[LOSS_COUNTS] +=
            (uint64_t)(counter->allocated.blocks + counter->freed.blocks);
        return true;
    }

    struct bytes net = {
        counter->allocated.blocks - counter->freed.blocks,
        counter->allocated.requested - counter->freed.requested,
        counter->allocated.actual - counter->freed.actual,
    };
    enum count_kind gone = key->kind == COUNTER_UNTRACKED ? COUNT_UNTRACKED : COUNT_FREE;
    add_count(part, count_of(COUNT_ALLOC, known->stack, key->cohort), counter->allocated);
    add_count(part, count_of(gone, known->stack, key->cohort), counter->freed);
    add_count(part, count_of(COUNT_TEMPORARY, known->stack, key->cohort), counter->temporary);
    add_count(part, count_of(COUNT_AT_PEAK, known->stack, key->cohort),
              counter->peak_seen >= image->totals.peak ? counter->at_peak : net);
    known->live_blocks += net.blocks;
    image->live_blocks += net.blocks;
    image->live_actual += net.actual;
    return true;
}

/* The ring must not fill up while a large map is read. */
static void keep_up(void *context)
{
    events_handle(((struct drain *)context)->capture);
}

static int take_counters(struct drain *drain)
{
    struct capture *capture = drain->capture;
    struct map_scan process_totals = {sizeof(uint64_t), sizeof(struct epoch_totals), take_totals,
                                      NULL, drain};
    struct map_scan counters = {sizeof(struct counter_key), sizeof(struct counter), take_counter,
                                keep_up, drain};
    size_t kept = 0;

    int result = kernel_scan(&capture->kernel, MAP_PROCESS_TOTALS, &process_totals);
    if (!result)
        result = kernel_scan(&capture->kernel, MAP_COUNTERS, &counters);
    array_each (event, &capture->spilled) {
        if (!take_counter(&event->key, &event->counter, drain))
            capture->spilled.items[kept++] = *event;
    }
    capture->spilled.count = kept;
    if (!kept)
        array_free(&capture->spilled);

    table_each (slot, &capture->images) {
        const struct image *image = table_value(&capture->images, slot);
        struct process_epoch *part = part_of(drain, image);

        if (!part)
            continue;
        part->peak_actual = image->totals.peak;
        part->largest_request = image->totals.largest_request;
        part->older_frees = image->totals.older_frees;
        part->failed_allocations = image->totals.failed_allocations;
    }
    return result;
}

static void add_to_base(struct drain *drain, uint64_t key, const struct block *block)
{
    if (block->born > drain->number || table_find(&drain->scanned, key))
        return;
    table_put(&drain->scanned, key);

    struct known_stack *known = stacks_use(drain->capture, block->stack);
    struct image *image = known ? image_find(drain->capture, known->image) : NULL;
    struct process_epoch *part = part_of(drain, image);
    if (!part)
        return;

    uint32_t cohort = cohort_of(block->born, drain->number);
    size_t *position = table_put(&drain->base, (uint64_t)known->stack << 32 | cohort);
    if (!*position) {
        *array_add(&part->counts) = count_of(COUNT_BASE, known->stack, cohort);
        *position = part->counts.count;
    }

    struct amount *amount = &part->counts.items[*position - 1].amount;
    amount->blocks++;
    amount->requested += (int64_t)block->requested;
    amount->actual += (int64_t)block->actual;
    known->live_blocks++;
    image->live_blocks++;
    image->live_actual += (int64_t)block->actual;
}

static bool take_base_block(const void *key, const void *value, void *drain)
{
    add_to_base(drain, *(const uint64_t *)key, value);
    return false;
}

static void set_heap_state(struct capture *capture, enum heap_state from, enum heap_state to)
{
    array_each (process, &capture->processes) {
        uint32_t expected = from;

        __atomic_compare_exchange_n(&(*process)->state->heap, &expected, to, false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    }
}

/* The blocks that were live at the cut are those that the scan finds, and those that were freed
 * between the cut and the scan's end. */
static int rebase(struct drain *drain)
{
    struct capture *capture = drain->capture;
    struct map_scan blocks = {sizeof(uint64_t), sizeof(struct block), take_base_block, keep_up,
                              drain};

    table_each (slot, &capture->stacks.known)
        ((struct known_stack *)table_value(&capture->stacks.known, slot))->live_blocks = 0;
    table_each (slot, &capture->images) {
        struct image *image = table_value(&capture->images, slot);

        image->live_blocks = image->live_actual = 0;
    }
    array_each (part, &drain->epoch->processes)
        part->rebased = true;

    drain->scanned = TABLE_OF(bool);
    drain->base = TABLE_OF(size_t);
    int result = kernel_scan(&capture->kernel, MAP_BLOCKS, &blocks);
    set_heap_state(capture, HEAP_STATE_SCAN, HEAP_STATE_COUNT);
    events_handle_all(capture);
    array_each (gone, &capture->gone) {
        if (gone->epoch > drain->number)
            add_to_base(drain, block_key(gone->header.process, gone->address), &gone->block);
    }
    array_free(&capture->gone);
    table_free(&drain->scanned);
    table_free(&drain->base);
    return result;
}

static bool is_dead_block(const void *key, const void *value, void *context)
{
    const struct drain *drain = context;
    const struct block *block = value;
    const struct known_stack *known = table_find(&drain->capture->stacks.known, block->stack);

    (void)key;
    return block->born <= drain->number && (!known || !image_find(drain->capture, known->image));
}

/* Takes the blocks of programs that have ended out of the table. Reading it all is costly, so that
 * waits until they take up a noticeable part of it. */
static int remove_dead_blocks(struct drain *drain)
{
    struct capture *capture = drain->capture;
    struct map_scan blocks = {sizeof(uint64_t), sizeof(struct block), is_dead_block, keep_up,
                              drain};

    if (!capture->processes.count || capture->dead_blocks <= capture->options.max_blocks / 64)
        return 0;
    capture->dead_blocks = 0;
    return kernel_scan(&capture->kernel, MAP_BLOCKS, &blocks);
}

static void drop_tables(struct module *module, void *capture)
{
    unwind_tables_drop(((struct capture *)capture)->tables, module);
}

/* Moves the definitions and losses that have come in into the closed epoch. */
static void take_definitions(struct capture *capture, struct epoch *out)
{
    struct epoch closed = capture->open;
    uint64_t losses[LOSS_COUNT];

    capture->open = (struct epoch){0};
    closed.processes = out->processes;
    kernel_losses(&capture->kernel, losses);
    for (size_t loss = 0; loss < LOSS_COUNT; loss++) {
        closed.losses[loss] += out->losses[loss] + losses[loss] - capture->reported_losses[loss];
        capture->reported_losses[loss] = losses[loss];
    }
    *out = closed;
}

int drain_epoch(struct capture *capture, struct epoch *out)
{
    struct drain drain = {.capture = capture, .epoch = out};
    uint64_t previous_cut = capture->last_cut_ns, losses[LOSS_COUNT];

    *out = (struct epoch){0};
    kernel_losses(&capture->kernel, losses);
    bool rebases = losses[LOSS_COUNTS] > capture->counts_lost_before_rebase;
    if (rebases) {
        capture->counts_lost_before_rebase = losses[LOSS_COUNTS];
        set_heap_state(capture, HEAP_STATE_COUNT, HEAP_STATE_SCAN);
        kernel_wait_for_writers(&capture->kernel);
    }

    capture->last_cut_ns = clock_now_ns();
    drain.number = __atomic_fetch_add(&capture->kernel.control->epoch, 1, __ATOMIC_SEQ_CST);
    capture->drains++;
    events_handle_all(capture);
    list_images(&drain);
    int result = take_counters(&drain);
    if (!result && rebases)
        result = rebase(&drain);

    take_definitions(capture, out);
    out->number = drain.number;
    out->start_ns = previous_cut - capture->start_ns;
    out->end_ns = capture->last_cut_ns - capture->start_ns;

    capture->last_drained = drain.number;
    processes_sweep(capture);
    if (!result)
        result = remove_dead_blocks(&drain);
    stacks_sweep(capture);
    array_each (process, &capture->processes)
        layout_forget_before(&(*process)->target.layout, previous_cut);
    mappings_delete_stale(capture);
    modules_sweep(&capture->modules, drop_tables, capture);
    return result;
}
