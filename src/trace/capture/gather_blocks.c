#include "trace/capture/gather_blocks.h"

#include "trace/estimate/read_blocks.h"
#include "trace/estimate/survivors.h"
#include "trace/kernel/maps.h"

#include <sys/param.h>

#define READ_BATCH 64
/* The capture thread looks so many up in well under a millisecond. */
#define STACKS_PER_REQUEST 4096

struct kernel_stack {
    uint64_t id;
    uint32_t stack; /* the recording's id, or 0 if it has none */
};

struct gathering {
    struct scan_link *link;
    uint64_t before_ns;
    bool (*proceed)(void *context);
    void *context;
    struct traced_blocks *out;

    /* From the capture thread. */
    pid_t thread;
    bool is_in_table;
    bool needs_sizes;
    struct survivor_copies survivors;

    /* Until its stack is known, a block from the table has an index into `stacks`. */
    ARRAY(struct kernel_stack) stacks;
    struct table indexes; /* plus one, by the kernel's id */
    size_t looked_up;
};

static void take_survivors(struct scan_link *link, void *context)
{
    struct gathering *gathering = context;
    const struct traced_program *program = program_by_id(link->events->processes, link->program);

    if (!program || program->last_epoch)
        return;
    gathering->thread = program->process->target.thread;
    gathering->is_in_table = process_probes_stay(program->process) && program->live_blocks;
    /* A pool's first block can lie at the address of the allocator's block that holds the pool. */
    gathering->needs_sizes = link->events->context->options.allocator.list.count;
    if (program->survivors)
        survivors_copy(program->survivors, clock_now_ns(), gathering->before_ns,
                       &gathering->survivors);
}

/* A block that has its fingerprint before and after the scan was the same block all through it. */
static void add_unchanged(struct gathering *gathering, struct survivor_copy *copies, size_t count)
{
    struct block_place places[READ_BATCH] = {0};
    struct block_view views[READ_BATCH];

    for (size_t i = 0; i < count; i++)
        places[i] = copies[i].place;
    proc_peek_blocks(gathering->thread, places, views, count);
    for (size_t i = 0; i < count; i++) {
        if (views[i].page != PAGE_UNKNOWN &&
            fingerprint_check(&copies[i].print, &places[i], &views[i],
                              gathering->survivors.secret) == BLOCK_SAME)
            *array_add(&gathering->out->list) =
                (struct traced_block){places[i].address, places[i].actual, copies[i].stack,
                                      copies[i].weight, WITNESS_BLOCK};
    }
}

static void add_survivors(struct gathering *gathering)
{
    size_t count = gathering->survivors.list.count;

    for (size_t done = 0; done < count && gathering->proceed(gathering->context);
         done += READ_BATCH)
        add_unchanged(gathering, gathering->survivors.list.items + done,
                      MIN(count - done, READ_BATCH));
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
    *array_add(&gathering->out->list) = (struct traced_block){
        place->address, gathering->needs_sizes ? block->actual : 0, *index - 1, 1, WITNESS_BLOCK};
    return false;
}

static bool between_batches(void *context)
{
    const struct gathering *gathering = context;

    return gathering->proceed(gathering->context);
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

    kernel_scan(kernel, MAP_BLOCKS,
                &(struct map_scan){sizeof(struct block_key), kernel->block_bytes, add_from_table,
                                   between_batches, gathering});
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

void gather_traced_blocks(struct scan_link *link, uint64_t before_ns,
                          bool (*proceed)(void *context), void *context, struct traced_blocks *out)
{
    struct gathering gathering = {.link = link,
                                  .before_ns = before_ns,
                                  .proceed = proceed,
                                  .context = context,
                                  .out = out,
                                  .indexes = TABLE_OF(uint32_t)};

    scan_link_ask(link, take_survivors, &gathering);
    add_survivors(&gathering);
    if (gathering.is_in_table)
        add_table(&gathering);
    array_free(&gathering.survivors.list);
    array_free(&gathering.stacks);
    table_free(&gathering.indexes);
}
