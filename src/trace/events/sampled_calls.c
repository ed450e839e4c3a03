#include "trace/events/sampled_calls.h"

#include "allocator/allocators.h"
#include "trace/estimate/growing_kinds.h"
#include "trace/estimate/read_blocks.h"
#include "trace/estimate/survivor_census.h"

#include <errno.h>
#include <math.h>

/* An allocation or a free that stands for others too. */
struct sampled_call {
    enum metric metric;
    uint32_t stack;
    uint32_t born;
    uint32_t epoch;
    uint64_t requested;
    uint64_t actual;
    struct sample_weight weight;
    uint32_t origin;
    bool is_repeat;
};

static void peek(void *context, const struct block_place *places, struct block_view *views,
                 size_t count)
{
    struct traced_process *process = context;

    if (proc_peek_blocks(process->target.thread, places, views, count) != -EACCES)
        return;
    process->has_unread_blocks = true;
    for (size_t i = 0; i < count; i++)
        views[i].page = PAGE_FORBIDDEN;
}

struct survivors *sampled_calls_survivors(struct traced_program *program)
{
    struct trace_context *context = program->process->context;

    if (program->survivors)
        return program->survivors;
    program->survivors = survivors_new(&(struct block_reader){peek, program->process},
                                       random_next(&context->random));
    if (context->options.scans)
        survivors_expect_scans(program->survivors);
    return program->survivors;
}

static void note(struct traced_program *program, struct sampled_call call, bool temporary)
{
    struct sampled_calls *calls = &program->calls;

    *array_add(&calls->list) = call;
    call.metric = METRIC_TEMPORARY;
    if (temporary)
        *array_add(&calls->list) = call;
}

static bool take_sample(struct stacks *stacks, struct traced_program *program,
                        const struct block_event *event)
{
    struct known_stack *known = stacks_use(stacks, event->block.stack);
    int change = event->header.type == EVENT_ALLOCATED ? 1 : -1;

    if (!known)
        return false;

    struct sampled_call call = {
        .metric = change > 0 ? METRIC_ALLOC : METRIC_FREE,
        .stack = known->stack,
        .born = event->block.born,
        .epoch = event->epoch,
        .requested = event->block.requested,
        .actual = event->block.actual,
        .weight = weight_of_sample(event->block.requested,
                                   program->process->context->options.sample_bytes),
    };
    if (event->header.type == EVENT_FREED_BY) {
        known = stacks_use(stacks, event->address);
        if (!known)
            return false;
        call.metric = METRIC_FREED_BY;
        call.origin = call.stack;
        call.stack = known->stack;
        change = 0;
    }
    known->live_blocks += change;
    program->live_blocks += change;
    note(program, call, event->temporary);
    return true;
}

static struct sampled_call call_of(enum metric metric, const struct seen_block *block)
{
    return (struct sampled_call){.metric = metric,
                                 .stack = block->stack,
                                 .born = block->epoch,
                                 .epoch = block->epoch,
                                 .requested = block->place.requested,
                                 .actual = block->place.actual};
}

bool sampled_calls_take(struct stacks *stacks, struct traced_program *program,
                        const struct block_event *event)
{
    struct seen_block block;

    if (!program)
        return false;
    if (heap_mode_has(program->process->context->options.heap, MODE_SAMPLES_BYTES))
        return take_sample(stacks, program, event);

    struct survivors *survivors = sampled_calls_survivors(program);
    const struct aim_state *aim = &program->process->state->aim;
    bool is_aimed = aim->aim;
    if (event->header.type == EVENT_FREED) {
        if (!survivors_note_free(survivors, event->address, event->header.time, &block) || is_aimed)
            return false;
        note(program, call_of(METRIC_FREE, &block), event->temporary);
        return true;
    }

    if (is_aimed && event->size_rule != SIZE_REQUESTED &&
        !aim_takes_every_request_for(aim->sizes, event->block.actual)) {
        survivors_note_free(survivors, event->address, event->header.time, &block);
        return false;
    }

    const struct known_stack *known = stacks_use(stacks, event->block.stack);
    if (!known)
        return false;
    block = (struct seen_block){
        .place = {event->address, event->block.requested, event->block.actual, event->size_rule},
        .stack = known->stack,
        .epoch = event->epoch,
        .time = event->header.time,
    };
    survivors_note_allocation(survivors, &block, ((const struct birth_event *)event)->digests);
    if (!is_aimed)
        note(program, call_of(METRIC_ALLOC, &block), false);
    return !is_aimed;
}

/* Narrows the memory that the allocator got to the block in it. Returns false if there is none. */
static bool find_block(const struct traced_process *process, const struct growth_event *event,
                       struct block_place *place)
{
    const struct probe_plans *plans = &process->plans.growth;
    if (!plans->list.count)
        return false;

    const struct heap_growth *growth = &allocator_named(plans->list.items[0].allocator)->growth;
    if (event->header.type == EVENT_BREAK_MOVED) {
        place->requested = place->actual = event->size - growth->break_padding;
        return event->size >= growth->break_padding + LARGE_BLOCK_BYTES;
    }
    /* Its first check drops a mapping that turns out to hold no block. */
    place->address += growth->mapping_header;
    place->requested = place->actual = event->size - growth->mapping_header;
    place->rule = growth->mapping_rule;
    return true;
}

void sampled_calls_take_growth(struct stacks *stacks, struct traced_program *program,
                               const struct growth_event *event)
{
    const struct known_stack *known = stacks_use(stacks, event->stack);
    struct block_place place = {event->address, event->size, event->size, SIZE_REQUESTED};
    bool touched = event->header.type == EVENT_TOUCHED;

    if (!known || !program || (!touched && !find_block(program->process, event, &place)))
        return;
    survivors_adopt_large(
        sampled_calls_survivors(program),
        &(struct seen_block){place, known->stack, (uint32_t)event->epoch, event->header.time},
        touched);
}

void sampled_calls_weigh(struct traced_program *program, struct sample_weight weight)
{
    struct sampled_calls *calls = &program->calls;

    for (; calls->weighed < calls->list.count; calls->weighed++)
        calls->list.items[calls->weighed].weight = weight;
    if (program->survivors)
        survivors_admit(program->survivors, weight);
}

void sampled_calls_keep_window(struct traced_program *program)
{
    struct sampled_calls *calls = &program->calls;

    calls->kept.count = 0;
    for (size_t i = calls->weighed; i < calls->list.count; i++)
        *array_add(&calls->kept) = calls->list.items[i];
}

void sampled_calls_repeat_window(struct traced_program *program, struct sample_weight weight)
{
    struct sampled_calls *calls = &program->calls;

    array_each (call, &calls->kept) {
        call->born = call->epoch = program->process->context->kernel.control->epoch;
        call->weight = weight;
        call->is_repeat = true;
        *array_add(&calls->list) = *call;
    }
    calls->weighed = calls->list.count;
}

void sampled_calls_discard(struct traced_program *program)
{
    struct sampled_calls *calls = &program->calls;

    calls->list.count = calls->weighed;
    if (program->survivors)
        survivors_discard_window(program->survivors);
}

static void add_up(struct sums *sums, enum metric metric, const struct sampled_call *call,
                   uint32_t epoch)
{
    struct count key = count_in_cohort(metric, call->stack, cohort_of(call->born, epoch));

    key.origin = call->origin;
    sums->are_repeats = call->is_repeat;
    sums_add(sums, &key, call->requested, call->actual, call->weight);
}

static bool changes_heap(const struct sampled_call *call, uint32_t epoch)
{
    return call->epoch <= epoch && (call->metric == METRIC_ALLOC || call->metric == METRIC_FREE);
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
static void find_sampled_peak(struct traced_program *program, uint32_t epoch,
                              struct process_epoch *part)
{
    struct sampled_calls *calls = &program->calls;
    struct sums rises = sums_new(), falls = sums_new();
    int64_t peak = program->live_actual;
    size_t before_peak = 0;

    for (size_t i = 0; i < calls->list.count; i++) {
        const struct sampled_call *call = &calls->list.items[i];
        int64_t bytes = llround((double)call->actual * call->weight.likely);

        if (!changes_heap(call, epoch))
            continue;
        program->live_actual += call->metric == METRIC_ALLOC ? bytes : -bytes;
        if (program->live_actual > peak) {
            peak = program->live_actual;
            before_peak = i + 1;
        }
    }
    part->peak_actual = peak > 0 ? (uint64_t)peak : 0;

    for (size_t i = 0; i < before_peak; i++) {
        const struct sampled_call *call = &calls->list.items[i];

        if (changes_heap(call, epoch))
            add_up(call->metric == METRIC_ALLOC ? &rises : &falls, METRIC_AT_PEAK, call, epoch);
    }
    sums_move(&rises, part);

    size_t first_fall = part->counts.count;
    sums_move(&falls, part);
    for (size_t i = first_fall; i < part->counts.count; i++) {
        struct quantity fall = {0};

        quantity_add(&fall, part->counts.items[i].amount, -1);
        part->counts.items[i].amount = fall;
    }
}

void sampled_calls_drain(struct traced_program *program, uint32_t epoch, struct process_epoch *part)
{
    struct sampled_calls *calls = &program->calls;
    struct trace_context *context = program->process->context;
    struct sums sums = sums_new();
    double requested_rest[SIZE_CLASSES] = {0}, actual_rest[SIZE_CLASSES] = {0};
    size_t kept = 0;

    if (heap_mode_has(part->mode, MODE_SAMPLES_BYTES)) {
        part->sample_bytes = context->options.sample_bytes;
        find_sampled_peak(program, epoch, part);
    }
    array_each (call, &calls->list) {
        if (call->epoch > epoch) {
            calls->list.items[kept++] = *call;
        } else if (call->weight.likely > 0) {
            add_up(&sums, call->metric, call, epoch);
            if (call->metric != METRIC_ALLOC)
                continue;
            if (call->requested > part->largest_request)
                part->largest_request = call->requested;
            if (!part->sizes)
                part->sizes = memory_new(1, sizeof(*part->sizes));
            add_size(part->sizes->requested, requested_rest, call->requested, call->weight.likely);
            add_size(part->sizes->actual, actual_rest, call->actual, call->weight.likely);
        }
    }
    calls->list.count = calls->weighed = kept;
    sums.are_repeats = false;
    if (program->survivors)
        survivors_census(program->survivors, context->last_cut_ns, epoch, &sums);
    sums_move(&sums, part);
    context->open.losses[LOSS_UNREAD] += program->process->has_unread_blocks;
    program->process->has_unread_blocks = false;
}

void sampled_calls_free(struct traced_program *program)
{
    array_free(&program->calls.list);
    array_free(&program->calls.kept);
    survivors_free(program->survivors);
}
