#include "analysis/leaks/scanned/suspects.h"
#include "analysis/leaks/thresholds.h"

#include <math.h>

struct merging {
    const struct aggregator *aggregator;
    const struct process_heap *heap;
    struct profile_sums *sums;
    struct verdict *verdict;
    struct scanned_growth growth;
    struct attribution attribution;
    struct table blocks; /* an entry's index to its struct stack_blocks */
    struct table merged; /* the indexes of the entries that scans have made suspects */
    struct table groups; /* the numbers of the traced groups that those were in */
};

/* NULL if the request leaves the stack out. */
static struct profile_entry *entry_of(struct merging *merging, uint32_t id)
{
    const struct catalog *catalog = merging->aggregator->catalog;
    const struct stack *stack = catalog_stack(catalog, id);

    return stack ? profile_sums_entry(merging->sums, (size_t)(stack - catalog->stacks.items), false)
                 : NULL;
}

static size_t index_of(const struct merging *merging, const struct profile_entry *entry)
{
    return (size_t)(entry - merging->sums->entries.items);
}

static enum confidence confidence_of(const struct merging *merging, const struct stack_growth *own)
{
    const struct catalog *catalog = merging->aggregator->catalog;

    if (own->holder && catalog_holder_may_be_stale(catalog, catalog_stack(catalog, own->holder)))
        return CONFIDENCE_POSSIBLE;
    if (own->cause == CAUSE_LOST)
        return own->is_certain && own->evidence != EVIDENCE_REWRITTEN &&
                       own->evidence != EVIDENCE_TOUCHED
                   ? CONFIDENCE_CERTAIN
                   : CONFIDENCE_LIKELY;
    return own->cause != CAUSE_UNKNOWN && merging->verdict->seconds >= SETTLED_SECONDS
               ? CONFIDENCE_LIKELY
               : CONFIDENCE_POSSIBLE;
}

static struct suspicion suspicion_of(const struct merging *merging, const struct stack_growth *own)
{
    double age = own->trend.began_late
                     ? (double)merging->heap->span.end_ns / NS_PER_S - own->trend.since
                     : merging->verdict->seconds;

    return (struct suspicion){
        .evidence = own->evidence,
        .cause = own->cause,
        .confidence = confidence_of(merging, own),
        .holder = own->holder ? catalog_stack(merging->aggregator->catalog, own->holder) : NULL,
        .has_other_sizes = own->has_other_sizes,
        .block_size = own->block_size,
        .was_freed = own->was_freed,
        .is_slowing = own->trend.is_slowing,
        .rate = own->rate,
        .range = own->rates,
        .estimate = true,
        .oldest_seconds = age,
        .median_seconds = age / 2,
        .since_ns = own->trend.began_late ? (uint64_t)(own->trend.since * NS_PER_S) : 0,
    };
}

/* Where every call was counted, the scans add only what they alone know. */
static bool is_counted(const struct profile_entry *entry)
{
    return entry->suspicion.evidence == EVIDENCE_COUNTED && !entry->suspicion.estimate &&
           !entry->suspicion.group.number;
}

/* Stacks that read alike add up. Only the live blocks know their births, which --older selects. */
static void add_suspect(struct merging *merging, const struct stack_growth *own)
{
    const struct epoch_filter *filter = &merging->aggregator->filter;
    struct profile_entry *entry = entry_of(merging, own->stack);

    if (!entry)
        return;

    bool is_first = !table_find(&merging->merged, index_of(merging, entry));
    struct suspicion *suspicion = &entry->suspicion, added = suspicion_of(merging, own);
    table_put(&merging->merged, index_of(merging, entry));
    if (is_counted(entry)) {
        suspicion->cause = added.cause;
        suspicion->confidence = added.confidence;
        suspicion->holder = added.holder;
        return;
    }
    if (is_first) {
        if (suspicion->group.number)
            table_put(&merging->groups, suspicion->group.number);
        added.was_freed |= suspicion->was_freed;
        *suspicion = added;
    } else {
        suspicion->rate += added.rate;
        suspicion->range.low += added.range.low;
        suspicion->range.high += added.range.high;
    }
    if (filter->births.last < filter->epochs.last)
        return;

    struct quantity gain = own->gain;
    if (entry->amount.actual > 0)
        gain.requested = whole_number((double)gain.actual * (double)entry->amount.requested /
                                      (double)entry->amount.actual);
    if (is_first)
        entry->amount = (struct quantity){0};
    quantity_add(&entry->amount, gain, 1);
    if (own->cause == CAUSE_MAPPINGS || own->evidence == EVIDENCE_TOUCHED)
        entry->amount.ceiling = (double)(merging->heap->memory.rss + merging->heap->memory.swapped);
}

static void gather_blocks(struct merging *merging)
{
    struct table stacks = attribution_blocks(&merging->growth);

    table_each (slot, &stacks) {
        const struct profile_entry *entry = entry_of(merging, (uint32_t)table_key(&stacks, slot));
        const struct stack_blocks *own = table_value(&stacks, slot);
        struct stack_blocks *sum =
            entry ? table_put(&merging->blocks, index_of(merging, entry)) : NULL;

        if (sum)
            *sum = (struct stack_blocks){sum->bytes + own->bytes, sum->gain + own->gain,
                                         sum->lost + own->lost, sum->growing + own->growing,
                                         sum->holder ?: own->holder};
    }
    table_free(&stacks);
}

static void limit_rate(struct suspicion *suspicion, double most)
{
    suspicion->rate = fmin(suspicion->rate, most);
    suspicion->range.low = fmin(suspicion->range.low, suspicion->rate / GROWTH_SLACK);
    suspicion->range.high = fmin(suspicion->range.high, GROWTH_SLACK * most);
}

/* A traced suspect whose kinds gained too little to be judged. It stays unless its blocks have only
 * replaced others. */
static bool is_confirmed(struct merging *merging, struct profile_entry *entry,
                         const struct stack_blocks *blocks)
{
    struct suspicion *suspicion = &entry->suspicion;
    double seconds = merging->growth.last->seconds - merging->growth.first->seconds;
    double all_gain =
        merging->growth.blocks_rate * seconds - growth_census_error(merging->growth.last);
    bool has_replaced = blocks->gain >= LEAST_GAIN && blocks->lost <= blocks->bytes / 2 &&
                        all_gain < blocks->gain / 2;

    if (suspicion->estimate && (has_replaced || blocks->growing > blocks->bytes / 2))
        return false;
    if (blocks->gain <= 0 || blocks->gain < suspicion->range.low * seconds / 2 ||
        (suspicion->estimate && merging->verdict->seconds >= SETTLED_SECONDS &&
         merging->heap->scans.readings.count > FEWEST_SEEN))
        return false;
    if (suspicion->estimate)
        limit_rate(suspicion, blocks->gain / seconds);
    if (merging->growth.last->summary.depth < SCAN_WHOLE)
        return true;
    suspicion->cause = blocks->lost > blocks->bytes / 2 ? CAUSE_LOST : CAUSE_RETAINED;
    if (suspicion->cause == CAUSE_RETAINED)
        suspicion->holder = catalog_stack(merging->aggregator->catalog, blocks->holder);
    return true;
}

/* What is left for survivors that the last scan did not see. Their blocks lie in a pool outside the
 * heaps that it walked, or else it was long ago. */
static double room_beside_scans(const struct merging *merging)
{
    const struct verdict *verdict = merging->verdict;
    double age = (double)merging->heap->span.end_ns / NS_PER_S - merging->growth.last->seconds;
    double room = verdict->memory.grows ? verdict->memory.rate - merging->growth.free_rate : 0;

    room -= verdict_jvm_rate(verdict);
    array_each (own, &merging->attribution.stacks)
        if (own->cause != CAUSE_MAPPINGS &&
            (own->evidence != EVIDENCE_NO_STACK || age < verdict->seconds / 2))
            room -= own->rate;
    return room >= verdict->memory.rate / 2 ? room : 0;
}

static void check_traced(struct merging *merging, const struct entry_indexes *traced)
{
    double room = room_beside_scans(merging);

    array_each (index, &traced->list) {
        struct profile_entry *entry = &merging->sums->entries.items[*index];
        struct suspicion *suspicion = &entry->suspicion;
        const struct stack_blocks *blocks = table_find(&merging->blocks, *index);

        if (table_find(&merging->merged, *index))
            continue;
        if (suspicion->evidence == EVIDENCE_WEAK ||
            table_find(&merging->groups, suspicion->group.number) ||
            (blocks ? !is_confirmed(merging, entry, blocks) : suspicion->estimate && room <= 0)) {
            *suspicion = (struct suspicion){0};
        } else if (blocks || room <= 0 || merging->attribution.by_cause[CAUSE_MAPPINGS] <= 0) {
            merging->verdict->by_cause[suspicion->cause] += suspicion->rate;
        }
    }
}

static double unwritten_bytes(const struct scan_summary *summary)
{
    return (double)summary->in_use.bytes - (double)summary->parts[PART_IN_USE];
}

static void compare_scans(const struct scanned_growth *growth, struct verdict *verdict)
{
    const struct scan_summary *last = &growth->last->summary, *earlier = &growth->earlier->summary;

    verdict->lost_is_level = growth->whole == growth->last &&
                             last->lost.blocks < earlier->lost.blocks + FEWEST_SEEN &&
                             (double)last->lost.bytes < (double)earlier->lost.bytes + LEAST_GAIN;
    verdict->unwritten_rate = (unwritten_bytes(last) - unwritten_bytes(earlier)) /
                              (growth->last->seconds - growth->earlier->seconds);
}

void scanned_suspects_merge(const struct aggregator *aggregator, const struct process_heap *heap,
                            const struct entry_indexes *traced, struct profile_sums *sums,
                            struct verdict *verdict)
{
    struct merging merging = {aggregator,
                              heap,
                              sums,
                              verdict,
                              .blocks = TABLE_OF(struct stack_blocks),
                              .merged = TABLE_OF(bool),
                              .groups = TABLE_OF(bool)};
    struct growth_setting setting = growth_setting_of(aggregator, heap);

    growth_measure(&setting, &merging.growth);
    verdict->scan = merging.growth.last;
    verdict->whole = merging.growth.whole;
    verdict->is_measured = merging.growth.is_measured;
    if (!verdict->is_measured)
        return;
    compare_scans(&merging.growth, verdict);
    attribution_make(&merging.growth, &merging.attribution);
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        verdict->by_cause[cause] = merging.attribution.by_cause[cause];
    for (size_t part = 0; part < MEMORY_PART_COUNT; part++) {
        verdict->by_part[part] = merging.attribution.by_part[part] + merging.growth.jvm_rates[part];
        verdict->by_cause[CAUSE_MAPPINGS] += merging.growth.jvm_rates[part];
    }
    verdict->java_heap_gain = merging.growth.jvm_gains[PART_JAVA_HEAP];
    verdict->by_cause[CAUSE_FRAGMENTATION] = merging.growth.free_rate;
    verdict->minor_rate = merging.growth.metadata_rate + merging.attribution.minor_rate;
    verdict->least_rate = merging.growth.least_rate;
    array_each (own, &merging.attribution.stacks)
        if (own->evidence != EVIDENCE_NO_STACK ||
            own->rate >=
                MINOR_SHARE * attribution_whole(&merging.attribution, own->cause == CAUSE_LOST))
            add_suspect(&merging, own);
    if (traced->list.count) {
        gather_blocks(&merging);
        check_traced(&merging, traced);
    }
    table_free(&merging.blocks);
    table_free(&merging.merged);
    table_free(&merging.groups);
    attribution_free(&merging.attribution);
    growth_free(&merging.growth);
}
