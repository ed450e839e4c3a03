#include "analysis/leaks/rescale.h"
#include "analysis/leaks/scanned/attribution.h"
#include "analysis/leaks/thresholds.h"

#include <math.h>

/* One stack's survivors. */
struct surviving {
    struct quantity now;
    double actual; /* what they are to come to, or 0 if they stay */
    struct range range;
    double witness_bytes; /* the bytes that a witness stands for, if its chance is not in `range` */
    bool is_measured;     /* and not only limited */
};

struct rescaling {
    const struct aggregator *aggregator;
    const struct process_heap *heap;
    const struct epoch *epoch;
    struct process_epoch *part;
    struct table stacks; /* an id to its struct surviving */
};

/* Only scans know of blocks that are rewritten, or that no window saw being made. */
static struct surviving *add_unchecked(struct rescaling *rescaling, const struct stack_growth *own)
{
    struct surviving *surviving = table_put(&rescaling->stacks, own->stack);

    *array_add(&rescaling->part->counts) = (struct count){
        .metric = METRIC_SURVIVOR,
        .stack = own->stack,
        .born_first = rescaling->aggregator->reset_epoch + 1,
        .born_last = rescaling->epoch->number,
        .evidence = EVIDENCE_WEAK,
        .amount = own->gain,
    };
    surviving->now = own->gain;
    return surviving;
}

/* Whoever fills a small block stands in for its unseen maker, or else its label does. The maker of
 * a large one is seen. */
static bool has_made_blocks(const struct stack_growth *own)
{
    return own->evidence == EVIDENCE_SCANNED || own->evidence == EVIDENCE_REWRITTEN ||
           ((own->evidence == EVIDENCE_TOUCHED || own->evidence == EVIDENCE_NO_STACK) &&
            own->cause != CAUSE_MAPPINGS && own->block_size < LARGE_BLOCK_BYTES);
}

static void take_gain(struct rescaling *rescaling, const struct stack_growth *own,
                      bool memory_grows)
{
    struct surviving *surviving = table_find(&rescaling->stacks, own->stack);
    double actual = (double)own->gain.actual, seen = surviving ? (double)surviving->now.samples : 0;

    /* If most have gone since the scan, it no longer speaks for them. */
    if (!has_made_blocks(own) || !catalog_stack(rescaling->aggregator->catalog, own->stack) ||
        (own->evidence == EVIDENCE_SCANNED && !memory_grows &&
         seen < (1 - MOST_OF_IT) * (double)own->gain.samples))
        return;
    /* Once tracing is exact again, the running sum has the later blocks. */
    if (!heap_mode_has(rescaling->part->mode, MODE_USES_WINDOWS))
        actual -= own->rate * span_seconds((struct span){rescaling->heap->windowed_until_ns,
                                                         rescaling->epoch->end_ns});
    else if (!surviving)
        surviving = add_unchecked(rescaling, own);
    if (!surviving || actual <= 0)
        return;
    surviving->is_measured = true;
    surviving->actual = actual;
    surviving->witness_bytes = own->gain.variance / (double)own->gain.actual;
    surviving->range = (struct range){fmax(actual - own->gain.below, 0), actual + own->gain.above};
}

static double current(const struct surviving *surviving)
{
    return surviving->actual > 0 ? surviving->actual : (double)surviving->now.actual;
}

static void limit(struct surviving *surviving, double most)
{
    struct range range = surviving->actual > 0 ? surviving->range : quantity_range(surviving->now);

    if (surviving->is_measured || range.high <= most || most < 1)
        return;
    surviving->actual = fmin(current(surviving), most);
    surviving->range = (struct range){fmin(range.low, surviving->actual / GROWTH_SLACK), most};
}

/* The others can hold no more than the scan found of their kinds, and all together no more than the
 * process has room for. */
static void limit_others(struct rescaling *rescaling, const struct growth_setting *setting,
                         const struct scanned_growth *growth)
{
    struct table blocks = attribution_blocks(growth);
    struct quantity rest = {0};
    double measured = 0, claimed = 0;

    table_each (slot, &rescaling->stacks) {
        const struct stack_blocks *own = table_find(&blocks, table_key(&rescaling->stacks, slot));
        struct surviving *surviving = table_value(&rescaling->stacks, slot);

        if (own)
            limit(surviving, own->bytes + growth_room(setting, growth->last));
        if (surviving->is_measured)
            measured += surviving->actual;
        else
            quantity_add(&rest, surviving->now, 1);
        claimed += surviving->is_measured ? 0 : current(surviving);
    }
    table_free(&blocks);

    double room = quantity_within(rest, setting->now).ceiling;
    double share = fmax(room - measured, NOTABLE_SHARE * room) / claimed;
    table_each (slot, &rescaling->stacks) {
        struct surviving *surviving = table_value(&rescaling->stacks, slot);

        if (room > 0 && share < 1)
            limit(surviving, share * current(surviving));
    }
}

static void rescale_count(struct count *count, const struct surviving *surviving)
{
    struct quantity *amount = &count->amount;
    double factor = surviving->actual / (double)surviving->now.actual;
    double actual = factor * (double)amount->actual;

    *amount = (struct quantity){
        .blocks = whole_number(fmax(factor * (double)amount->blocks, 1)),
        .requested = whole_number(factor * (double)amount->requested),
        .actual = whole_number(actual),
        .samples = amount->samples,
        .below = round(actual * (1 - surviving->range.low / surviving->actual)),
        .above = round(actual * (surviving->range.high / surviving->actual - 1)),
        .variance = round(actual * surviving->witness_bytes),
    };
    /* How many of them were seen no longer limits what is known. */
    if (count->evidence == EVIDENCE_LARGE)
        count->evidence = EVIDENCE_UNCHANGED;
}

static void rescale_process(struct rescaling *rescaling)
{
    struct growth_setting setting = growth_setting_of(rescaling->aggregator, rescaling->heap);
    struct attribution attribution;
    struct scanned_growth growth;

    setting.end_seconds = (double)rescaling->epoch->end_ns / NS_PER_S;
    if (rescaling->part->memory.rss)
        setting.now = rescaling->part->memory;
    array_each (count, &rescaling->part->counts)
        if (count->metric == METRIC_SURVIVOR)
            quantity_add(&((struct surviving *)table_put(&rescaling->stacks, count->stack))->now,
                         count->amount, 1);
    growth_measure(&setting, &growth);
    attribution_make(&growth, &attribution);
    array_each (own, &attribution.stacks)
        take_gain(rescaling, own, setting.memory.grows);
    limit_others(rescaling, &setting, &growth);
    array_each (count, &rescaling->part->counts) {
        const struct surviving *surviving =
            count->metric == METRIC_SURVIVOR ? table_find(&rescaling->stacks, count->stack) : NULL;

        if (surviving && surviving->actual > 0 && surviving->now.actual > 0)
            rescale_count(count, surviving);
    }
    attribution_free(&attribution);
    growth_free(&growth);
    table_free(&rescaling->stacks);
}

void survivors_rescale(struct aggregator *aggregator, struct epoch *epoch)
{
    /* The histories are about to start again. */
    if (aggregator->reset_epoch && aggregator->reset_epoch == aggregator->epoch)
        return;
    array_each (part, &epoch->processes) {
        struct process_heap *heap = table_find(&aggregator->heaps, part->process);

        if (!heap || !heap->traced || !heap->windowed_until_ns || heap->was_paused ||
            part->paused || epoch->sampling.min_size || epoch->sampling.max_size)
            continue;
        if (part->scan)
            scan_history_add(&heap->scans, aggregator->catalog, part->scan, heap->span.start_ns);
        rescale_process(
            &(struct rescaling){aggregator, heap, epoch, part, TABLE_OF(struct surviving)});
    }
}
