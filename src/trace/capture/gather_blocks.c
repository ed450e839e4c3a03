#include "trace/capture/gather_blocks.h"

#include "trace/estimate/read_blocks.h"
#include "trace/kernel/block_tables.h"
#include "trace/schedule/aims.h"
#include "trace/schedule/effort.h"
#include "trace/schedule/object_watch.h"

#include <sys/param.h>

#define READ_BATCH 64
/* The capture thread looks so many up in well under a millisecond. */
#define STACKS_PER_REQUEST 4096

struct kernel_stack {
    uint64_t id;
    uint32_t stack; /* the recording's id, or 0 if it has none */
};

struct gathering {
    struct block_gathering *whole;
    struct scan_link *link;
    struct traced_blocks *out;

    /* From the capture thread. */
    pid_t thread;
    bool is_in_table;
    bool is_named;
    bool knows_sizes;
    struct watched_list watched;

    /* Until its stack is known, a block from the table has an index into `stacks`. */
    ARRAY(struct kernel_stack) stacks;
    struct table indexes; /* plus one, by the kernel's id */
    size_t looked_up;
};

static struct traced_program *scanned_program(const struct scan_link *link)
{
    struct traced_program *program = program_by_id(link->events->processes, link->program);

    return program && !program->last_epoch ? program : NULL;
}

static void describe_program(struct scan_link *link, void *context)
{
    struct gathering *gathering = context;
    const struct traced_program *program = scanned_program(link);

    gathering->is_in_table =
        program && process_probes_stay(program->process) && program->live_blocks;
    gathering->is_named = link->events->context->options.allocator.list.count;
    gathering->knows_sizes = program && !program->has_guessed_size;
}

static void take_survivors(struct scan_link *link, void *context)
{
    struct gathering *gathering = context;
    struct block_gathering *whole = gathering->whole;
    const struct traced_program *program = scanned_program(link);

    if (!program || !program->survivors)
        return;
    /* After a change to windows, the survivors stand for all that was in the table. */
    if (!process_probes_stay(program->process))
        gathering->out->list.count = 0;
    gathering->thread = program->process->target.thread;
    whole->seen_share = survivors_seen_share(program->survivors);
    survivors_copy(program->survivors, (struct scan_start){whole->before_ns, link->last_epoch},
                   &whole->survivors);
}

static void add_survivor(struct gathering *gathering, const struct survivor_copy *copy)
{
    struct stack_standing standing = copy->standing;

    /* A pool's block changes its kind with its slab, as when that is full and no longer held. */
    standing.moves &= !gathering->is_named;

    enum identity identity = identity_of(&copy->print, &standing, copy->aim);
    bool has_size =
        gathering->is_named || (gathering->knows_sizes && copy->place.rule != SIZE_REQUESTED);

    *array_add(&gathering->out->list) =
        (struct traced_block){.address = copy->place.address,
                              .size = has_size ? copy->place.actual : 0,
                              .stack = identity == IDENTITY_NONE ? 0 : copy->stack,
                              .weight = copy->weight,
                              .kind = identity == IDENTITY_PROVED ? WITNESS_BLOCK : WITNESS_ADDRESS,
                              .is_guess = identity == IDENTITY_GUESSED,
                              .is_named = gathering->is_named,
                              .is_survivor = true};
}

/* They are read after the scan. One that is still the same block was that all through it. */
static void add_batch(struct gathering *gathering, struct survivor_copy *copies, size_t count)
{
    struct block_place places[READ_BATCH] = {0};
    struct block_view views[READ_BATCH];

    for (size_t i = 0; i < count; i++)
        places[i] = copies[i].place;
    proc_peek_blocks(gathering->thread, places, views, count);
    for (size_t i = 0; i < count; i++) {
        copies[i].change = fingerprint_check(&copies[i].print, &places[i], &views[i],
                                             gathering->whole->survivors.secret);
        if (views[i].page != PAGE_UNKNOWN && copies[i].change != BLOCK_GONE)
            add_survivor(gathering, &copies[i]);
    }
}

static bool between_batches(void *context)
{
    const struct gathering *gathering = context;

    return gathering->whole->proceed(gathering->whole->context);
}

static void add_survivors(struct gathering *gathering)
{
    struct survivor_copies *copies = &gathering->whole->survivors;
    size_t count = copies->list.count;

    for (size_t done = 0; done < count && between_batches(gathering); done += READ_BATCH)
        add_batch(gathering, copies->list.items + done, MIN(count - done, READ_BATCH));
}

/* Each free is seen here, so a block at the address is this one, whatever size it is taken for. */
static bool add_from_table(const void *key, const void *value, void *context)
{
    struct gathering *gathering = context;
    const struct block_key *place = key;
    const struct block *block = value;

    if (place->process != gathering->link->program || block->born > gathering->link->last_epoch)
        return false;

    uint32_t *index = table_put(&gathering->indexes, block->stack);
    if (!*index) {
        array_add(&gathering->stacks)->id = block->stack;
        *index = (uint32_t)gathering->stacks.count;
    }
    *array_add(&gathering->out->list) =
        (struct traced_block){.address = place->address,
                              .size = gathering->is_named ? block->actual : 0,
                              .stack = *index - 1,
                              .weight = 1,
                              .kind = WITNESS_BLOCK,
                              .is_named = gathering->is_named};
    return false;
}

static void look_up_stacks(struct scan_link *link, void *context)
{
    struct gathering *gathering = context;
    size_t end = MIN(gathering->stacks.count, gathering->looked_up + STACKS_PER_REQUEST);

    for (; gathering->looked_up < end; gathering->looked_up++) {
        struct kernel_stack *stack = &gathering->stacks.items[gathering->looked_up];
        const struct known_stack *known = stacks_find(link->events->stacks, stack->id);

        stack->stack = known && known->program == link->program ? known->stack : 0;
    }
}

static void add_table(struct gathering *gathering)
{
    const struct kernel *kernel = &gathering->link->events->context->kernel;
    struct traced_blocks *out = gathering->out;
    size_t kept = out->list.count;

    block_tables_scan(kernel, &(struct map_scan){sizeof(struct block_key), kernel->block_bytes,
                                                 add_from_table, between_batches, gathering});
    while (gathering->looked_up < gathering->stacks.count &&
           scan_link_ask(gathering->link, look_up_stacks, gathering))
        continue;
    for (size_t i = kept; i < out->list.count; i++) {
        struct traced_block block = out->list.items[i];

        block.stack = gathering->stacks.items[block.stack].stack;
        if (block.stack)
            out->list.items[kept++] = block;
    }
    out->list.count = kept;
}

static void take_watched(struct scan_link *link, void *context)
{
    struct gathering *gathering = context;
    const struct traced_program *program = scanned_program(link);

    if (!program || !program->watch)
        return;
    gathering->thread = program->process->target.thread;
    gathering->watched = program->watch->unscanned;
    program->watch->unscanned = (struct watched_list){0};
}

static void add_watched(struct gathering *gathering)
{
    struct watched_objects *watched = gathering->whole->watched;

    if (!watched->first_ns)
        return;
    scan_link_ask(gathering->link, take_watched, gathering);

    struct live_memory live = live_memory_of(gathering->thread, (struct loaded_file){0});
    watched_objects_add(watched, &gathering->watched);
    if (gathering->thread)
        watched_objects_offer(watched, &live.memory, gathering->whole->depth,
                              gathering->whole->before_ns, gathering->out);
    live_memory_close(&live);
}

/* The table comes first, since a change to windows meanwhile moves its blocks to the survivors. */
void gather_traced_blocks(struct block_gathering *whole, uint64_t before_ns,
                          struct traced_blocks *out)
{
    struct gathering gathering = {
        .whole = whole, .link = whole->link, .out = out, .indexes = TABLE_OF(uint32_t)};

    whole->before_ns = before_ns;
    out->well_sampled = &whole->growing->well_sampled;
    scan_link_ask(whole->link, describe_program, &gathering);
    if (gathering.is_in_table)
        add_table(&gathering);
    scan_link_ask(whole->link, take_survivors, &gathering);
    add_survivors(&gathering);
    add_watched(&gathering);
    array_free(&gathering.stacks);
    table_free(&gathering.indexes);
}

struct findings {
    const struct block_gathering *whole;
    struct size_range sizes[AIMED_RANGES];
    struct watch_aims watch;
    bool aims_watch;
    bool blocks_grow;
};

static void give_findings(struct scan_link *link, void *context)
{
    const struct findings *findings = context;
    struct traced_program *program = scanned_program(link);

    if (!program)
        return;
    if (program->survivors)
        survivors_take_findings(program->survivors, &findings->whole->survivors,
                                &findings->whole->growing->trends, clock_now_ns());
    aims_set(program->process, findings->sizes);
    effort_note_scan(program->process, findings->blocks_grow);
    if (findings->aims_watch)
        object_watch_aim(program, &findings->watch);
}

void gather_take_findings(struct block_gathering *whole, const struct traced_blocks *scanned)
{
    struct findings findings = {.whole = whole};
    struct table found = TABLE_OF(uint32_t);

    array_each (block, &scanned->list)
        if (block->is_survivor)
            *(uint32_t *)table_put(&found, block->address) =
                whole->depth == SCAN_WHOLE ? block->found : MIN(block->found, FOUND_IN_USE);
    array_each (copy, &whole->survivors.list)
        copy->found = *(uint32_t *)table_put(&found, copy->place.address);
    table_free(&found);
    findings.blocks_grow = growing_kinds_update(whole->growing, scanned, whole->before_ns,
                                                whole->seen_share, findings.sizes);
    findings.aims_watch = watched_objects_update(whole->watched, scanned, whole->growing,
                                                 whole->depth, whole->before_ns, &findings.watch);
    scan_link_ask(whole->link, give_findings, &findings);
}

void gather_free(struct block_gathering *whole)
{
    array_free(&whole->survivors.list);
}
