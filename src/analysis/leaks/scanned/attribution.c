#include "analysis/leaks/scanned/attribution.h"
#include "analysis/leaks/scanned/kinds.h"
#include "analysis/leaks/scanned/witnesses.h"
#include "analysis/leaks/thresholds.h"

#include <math.h>

/* A share's range holds the truth 9 times in 10 at this many standard deviations. */
#define SHARE_DEVIATIONS 1.645

struct stack_sum {
    struct stack_growth result;
    double largest; /* the rate of the place that it has its cause from */
    double noise;   /* the part of its rate that may be that */
    double gain;
    double blocks;
    double witnesses; /* its own, and all those of its places */
    double rivals;
};

struct attributing {
    struct witness_finder finder;
    struct table sums; /* a stack's id to struct stack_sum */
    ARRAY(const struct growing_place *) unwitnessed;
    struct attribution *out;
};

static enum evidence evidence_of(enum witness_kind kind)
{
    static const enum evidence evidence[WITNESS_KIND_COUNT] = {[WITNESS_BLOCK] = EVIDENCE_SCANNED,
                                                               [WITNESS_ADDRESS] =
                                                                   EVIDENCE_REWRITTEN,
                                                               [WITNESS_TOUCH] = EVIDENCE_TOUCHED,
                                                               [WITNESS_MAPPING] = EVIDENCE_MAPPED};

    return evidence[kind];
}

static struct stack_sum *add_share(struct attributing *attributing,
                                   const struct growing_place *place, uint32_t stack,
                                   enum evidence evidence, double share)
{
    struct stack_sum *sum = table_put(&attributing->sums, stack);
    const struct scanned_kind *kind = place->kind;
    double rate = share * place->rate, error = place->trend.range.high / place->trend.rate - 1;

    if (rate > sum->largest) {
        sum->largest = rate;
        sum->result.stack = stack;
        sum->result.evidence = evidence;
        sum->result.cause = place->cause;
        sum->result.is_certain = kind && kind->certain > kind->total.bytes / 2;
        sum->result.holder = place->like && place->cause != CAUSE_LOST ? place->like->holder : 0;
        sum->result.block_size = kind ? kind_block_size(kind) : 0;
        sum->result.trend = place->trend;
        sum->result.was_freed = place->was_freed;
    }
    sum->result.rate += rate;
    sum->noise += place->may_be_noise ? rate : 0;
    sum->result.rates.low += rate / (1 + fmax(error, 0) + SCAN_ERROR);
    sum->result.rates.high += rate * (1 + fmax(error, 0) + SCAN_ERROR);
    sum->gain += share * place->gain;
    if (kind)
        sum->blocks +=
            share * place->gain * (double)kind->total.blocks / fmax((double)kind->total.bytes, 1);
    return sum;
}

/* Gives `part` of the place to its witnesses. Those that it borrows are counted where they belong.
 */
static void share_out(struct attributing *attributing, const struct growing_place *place,
                      const struct witness_pool *pool, double part)
{
    array_each (witness, &pool->list) {
        struct stack_sum *sum =
            add_share(attributing, place, witness->origin, evidence_of(pool->kind),
                      part * witness->weight / pool->weight);

        /* A block can pass for the one that had its address before. */
        if (!place->may_be_noise && pool->kind <= WITNESS_ADDRESS &&
            witness->weight < pool->weight / 2)
            sum->noise += part * place->rate * witness->weight / pool->weight;
        if (pool->is_borrowed)
            continue;
        sum->witnesses += witness->count;
        sum->rivals += pool->count;
        if (pool->kind == WITNESS_MAPPING)
            sum->blocks += witness->count;
    }
}

static void attribute_blocks(struct attributing *attributing, const struct growing_place *place)
{
    struct witness_pool pool = witnesses_of_kind(&attributing->finder, place);

    if (pool.weight > 0)
        share_out(attributing, place, &pool, 1);
    else if (place->kind->nameless)
        *array_add(&attributing->unwitnessed) = place;
    array_free(&pool.list);
}

/* Blocks of many sizes would be many small suspects, so the lesser kinds of a holder join its
 * largest. */
static void add_unwitnessed(struct attributing *attributing)
{
    struct table largest = TABLE_OF(const struct growing_place *);

    array_each (place, &attributing->unwitnessed) {
        const struct growing_place **own = table_put(&largest, (*place)->kind->root);

        if (!*own || (*place)->rate > (*own)->rate)
            *own = *place;
    }
    array_each (each, &attributing->unwitnessed) {
        const struct growing_place *place = *each, *const *lead =
                                                       table_find(&largest, place->kind->root);
        bool is_lesser = place->rate < NOTABLE_SHARE * attributing->out->by_cause[place->cause];
        struct stack_sum *sum = add_share(
            attributing, place, (is_lesser ? *lead : place)->kind->nameless, EVIDENCE_NO_STACK, 1);

        sum->result.has_other_sizes |= is_lesser && place->kind->label != (*lead)->kind->label;
    }
    table_free(&largest);
    array_free(&attributing->unwitnessed);
}

/* Mappings are all seen, so what they do not explain is older memory that is being filled. That has
 * a fixed size, like a global array, and counts only if the gain is large. Files and shared memory
 * that the process did not map are not its own. Returns the share of the place that counts. */
static double attribute_part(struct attributing *attributing, const struct growing_place *place)
{
    const struct scanned_growth *growth = attributing->finder.growth;
    struct witness_pool mapped = witnesses_in(&attributing->finder, place, WITNESS_MAPPING);
    struct witness_pool touched = witnesses_that_touch(&attributing->finder, place);
    double part = mapped.weight / (growth->last->seconds - growth->earlier->seconds) / place->rate;

    part = part >= MOST_OF_IT ? 1 : part >= MINOR_SHARE ? part : 0;

    /* A collector's tables are touched along with the Java heap, and are a few percent of it. */
    double least = GROWTH_STEP + MINOR_SHARE * growth->jvm_gains[PART_JAVA_HEAP];
    bool is_filled = place->place != PART_FILES && (1 - part) * place->trend.gain >= least;
    if (part > 0)
        share_out(attributing, place, &mapped, part);
    if (is_filled && touched.weight > 0)
        share_out(attributing, place, &touched, 1 - part);
    array_free(&mapped.list);
    array_free(&touched.list);
    if (is_filled || place->place == PART_FILES)
        return is_filled ? 1 : part;
    attributing->out->minor_rate += (1 - part) * place->rate;
    return part;
}

/* Wilson's interval, as factors of the share that was seen. A kind that showed one stack seldom has
 * another, and keeps only the room that Laplace's rule leaves. */
static struct range share_factors(double own, double all)
{
    if (own <= 0)
        return (struct range){1, 1};
    if (own >= all)
        return (struct range){(own + 1) / (own + 2), 1};

    double share = own / all, square = SHARE_DEVIATIONS * SHARE_DEVIATIONS / all;
    double middle = (share + square / 2) / (1 + square);
    double width = sqrt(square * share * (1 - share) + square * square / 4) / (1 + square);
    return (struct range){fmin((middle - width) / share, 1), fmax((middle + width) / share, 1)};
}

static struct stack_growth finish(const struct stack_sum *sum)
{
    struct stack_growth result = sum->result;
    struct range factors = result.evidence == EVIDENCE_MAPPED
                               ? (struct range){1, 1}
                               : share_factors(sum->witnesses, sum->rivals);
    struct range shared = {result.rates.low * factors.low, result.rates.high * factors.high};

    /* The errors of many small shares cancel in their sum, as those of samples do. */
    bool is_small = result.evidence != EVIDENCE_MAPPED && sum->witnesses >= 1 &&
                    sum->witnesses < NOTABLE_SHARE * sum->rivals;
    struct range bounds = is_small ? result.rates : shared;

    result.rates = shared;
    result.gain = (struct quantity){
        .blocks = whole_number(fmax(sum->blocks, 1)),
        .requested = whole_number(sum->gain),
        .actual = whole_number(fmax(sum->gain, 1)),
        .samples = whole_number(fmax(sum->witnesses, 1)),
        .below = sum->gain * (1 - bounds.low / result.rate),
        .above = sum->gain * (bounds.high / result.rate - 1),
        .variance = is_small ? sum->gain * sum->gain / sum->witnesses : 0,
    };
    return result;
}

double attribution_whole(const struct attribution *attribution, bool is_lost)
{
    double total = 0;

    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        total += !is_lost || cause == CAUSE_LOST ? attribution->by_cause[cause] : 0;
    return total;
}

static bool is_slight(const struct attribution *attribution, const struct stack_sum *sum)
{
    bool is_touch = sum->result.evidence == EVIDENCE_TOUCHED && sum->witnesses < FEWEST_SEEN;

    return (is_touch || sum->noise > sum->result.rate / 2) &&
           sum->result.rate <
               MINOR_SHARE * attribution_whole(attribution, sum->result.cause == CAUSE_LOST);
}

/* A cache beside a leak gets a little growth by chance. But if such stacks are much of the growth
 * together, they are the many callers of the leak. */
static void keep_stacks(struct attributing *attributing)
{
    struct attribution *out = attributing->out;
    double slight[2] = {0}; /* of the others, and of the lost */

    table_each (slot, &attributing->sums) {
        const struct stack_sum *sum = table_value(&attributing->sums, slot);

        slight[sum->result.cause == CAUSE_LOST] += is_slight(out, sum) ? sum->result.rate : 0;
    }
    table_each (slot, &attributing->sums) {
        const struct stack_sum *sum = table_value(&attributing->sums, slot);
        bool is_lost = sum->result.cause == CAUSE_LOST;

        if (sum->result.rate > 0 &&
            (!is_slight(out, sum) ||
             slight[is_lost] > (1 - MOST_OF_IT) * attribution_whole(out, is_lost)))
            *array_add(&out->stacks) = finish(sum);
    }
}

void attribution_make(const struct scanned_growth *growth, struct attribution *out)
{
    struct attributing attributing = {.sums = TABLE_OF(struct stack_sum), .out = out};

    *out = (struct attribution){0};
    if (!growth->places.count)
        return;
    witness_finder_init(&attributing.finder, growth);
    array_each (place, &growth->places) {
        double rate = place->rate;

        if (place->kind)
            attribute_blocks(&attributing, place);
        else
            rate *= attribute_part(&attributing, place);
        out->by_cause[place->cause] += rate;
        out->by_part[place->kind ? PART_IN_USE : place->place] += rate;
    }
    add_unwitnessed(&attributing);
    keep_stacks(&attributing);
    table_free(&attributing.sums);
    witness_finder_free(&attributing.finder);
}

void attribution_free(struct attribution *attribution)
{
    array_free(&attribution->stacks);
}

struct table attribution_blocks(const struct scanned_growth *growth)
{
    struct table stacks = TABLE_OF(struct stack_blocks), first = TABLE_OF(uint64_t);
    struct table growing = TABLE_OF(bool);

    if (!growth->last)
        return stacks;
    array_each (place, &growth->places)
        if (place->kind && !place->may_be_noise)
            table_put(&growing, place->kind->key);
    array_each (kind, &growth->first->kinds)
        *(uint64_t *)table_put(&first, kind->key) = kind->total.bytes;
    array_each (kind, &growth->last->kinds) {
        struct witness_run run = witnesses_at(growth->last, kind->key);
        const uint64_t *before = table_find(&first, kind->key);
        double bytes = (double)kind->total.bytes, all = 0;

        array_each (witness, &run)
            all += witness->kind <= WITNESS_ADDRESS ? (double)witness->bytes : 0;
        array_each (witness, &run) {
            if (witness->kind > WITNESS_ADDRESS || !witness->bytes)
                continue;

            struct stack_blocks *own = table_put(&stacks, witness->origin);
            double share = (double)witness->bytes / all;
            own->bytes += share * bytes;
            own->gain += share * (bytes - (before ? (double)*before : 0));
            own->lost += kind->root == ROOT_LOST ? share * bytes : 0;
            own->growing += table_find(&growing, kind->key) ? share * bytes : 0;
            own->holder = own->holder ?: kind->holder;
        }
    }
    table_free(&first);
    table_free(&growing);
    return stacks;
}
