#include "analysis/leaks/scanned/credibility.h"
#include "analysis/leaks/scanned/kinds.h"
#include "analysis/leaks/thresholds.h"

/* Of one stack's blocks. The counts are of witnesses. */
struct standing {
    double count; /* in the last scan, as the next two */
    double bytes;
    double outnumbered; /* those in kinds that stacks beyond doubt explain */
    double in_scan;     /* in the scan that is being added up, and in the one before */
    double before;
    double lost;      /* those of the last scan that are lost */
    bool churns;      /* it frees nearly all that it allocates */
    bool is_fleeting; /* most of its witnesses have gone from one scan to the next */
};

static bool churns(const struct aggregator *aggregator, uint32_t id, double witnessed_bytes)
{
    const struct stack *stack = catalog_stack(aggregator->catalog, id);
    size_t index = stack ? (size_t)(stack - aggregator->catalog->stacks.items) : SIZE_MAX;
    const struct heap_stats *stats =
        index < aggregator->stacks.count ? aggregator->stacks.items[index].heap : NULL;

    return stats && (double)stats->allocated.actual >= CHURN_FACTOR * witnessed_bytes;
}

static void follow_scan(struct table *standings, const struct scan_reading *reading)
{
    array_each (witness, &reading->witnesses) {
        struct standing *own = table_find(standings, witness->origin);

        if (own && witness->kind <= WITNESS_ADDRESS)
            own->in_scan += (double)witness->count;
    }
    table_each (slot, standings) {
        struct standing *own = table_value(standings, slot);

        own->is_fleeting |= own->before >= FEWEST_RISES && own->in_scan < own->before / 2;
        own->before = own->in_scan;
        own->in_scan = 0;
    }
}

static bool is_beyond_doubt(const struct standing *own)
{
    return !own->is_fleeting && (own->count >= FEWEST_SEEN || !own->churns);
}

/* A few blocks are outnumbered by far more. One alone, and fleeting ones, are by any that last. */
static void find_outnumbered(struct table *standings, const struct scan_reading *last)
{
    struct table rivals = TABLE_OF(double); /* by place */

    array_each (witness, &last->witnesses) {
        const struct standing *own = table_find(standings, witness->origin);

        if (own && is_beyond_doubt(own) &&
            (witness->kind == WITNESS_BLOCK || (witness->kind == WITNESS_ADDRESS && !own->churns)))
            *(double *)table_put(&rivals, witness->place) += (double)witness->count;
    }
    array_each (witness, &last->witnesses) {
        struct standing *own = table_find(standings, witness->origin);
        const double *others = table_find(&rivals, witness->place);

        if (own && others && witness->kind <= WITNESS_ADDRESS &&
            (own->is_fleeting || own->count <= 1 ||
             (double)witness->count < (1 - MOST_OF_IT) * *others))
            own->outnumbered += (double)witness->count;
    }
    table_free(&rivals);
}

static void count_lost(struct table *standings, const struct scan_reading *last)
{
    array_each (kind, &last->kinds) {
        struct witness_run run = witnesses_at(last, kind->key);

        array_each (witness, &run) {
            struct standing *own = table_find(standings, witness->origin);

            if (own && kind->root == ROOT_LOST && witness->kind <= WITNESS_ADDRESS)
                own->lost += (double)witness->count;
        }
    }
}

struct table standings_of(const struct scanned_growth *growth)
{
    struct table standings = TABLE_OF(struct standing);

    array_each (witness, &growth->last->witnesses) {
        if (witness->kind > WITNESS_ADDRESS)
            continue;

        struct standing *own = table_put(&standings, witness->origin);
        own->count += (double)witness->count;
        own->bytes += (double)witness->bytes;
    }
    table_each (slot, &standings) {
        struct standing *own = table_value(&standings, slot);

        own->churns = churns(growth->aggregator, (uint32_t)table_key(&standings, slot), own->bytes);
    }
    for (const struct scan_reading *reading = growth->first; reading <= growth->last; reading++)
        if (reading->summary.depth == growth->last->summary.depth)
            follow_scan(&standings, reading);
    find_outnumbered(&standings, growth->last);
    count_lost(&standings, growth->last);
    return standings;
}

bool stack_is_beyond_doubt(const struct table *standings, uint32_t stack)
{
    const struct standing *own = table_find(standings, stack);

    return !own || is_beyond_doubt(own);
}

bool witness_is_credible(const struct table *standings, const struct scanned_witness *witness,
                         const struct scanned_kind *kind)
{
    const struct standing *own = table_find(standings, witness->origin);

    if (witness->kind > WITNESS_ADDRESS || !own)
        return true;
    if (witness->kind == WITNESS_ADDRESS && own->churns)
        return false;
    /* A window ends with some blocks of a busy stack in use, and one can resemble its successor. */
    if (kind && !kind_is_large(kind) && own->churns && own->count <= 1)
        return false;
    /* A cache's entry can seem to be lost, once a leak has taken its address. */
    if (kind && kind->root == ROOT_LOST && own->count > 2 * own->lost &&
        (own->lost < FEWEST_RISES || witness->kind == WITNESS_ADDRESS))
        return false;
    return is_beyond_doubt(own) || own->outnumbered < own->count / 2;
}
