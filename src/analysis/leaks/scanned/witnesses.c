#include "analysis/leaks/scanned/witnesses.h"
#include "analysis/leaks/scanned/credibility.h"
#include "analysis/leaks/scanned/kinds.h"
#include "analysis/leaks/thresholds.h"

#include <math.h>

static void pool_add(struct witness_pool *pool, struct weighed_witness witness)
{
    if (witness.weight <= 0)
        return;
    *array_add(&pool->list) = witness;
    pool->count += witness.count;
    pool->weight += witness.weight;
}

static struct weighed_witness gain_of(const struct scanned_witness *witness,
                                      struct witness_run earlier)
{
    size_t index = array_count_while(old, &earlier, old->key < witness->key);
    struct weighed_witness gain = {witness->origin, (double)witness->count, (double)witness->bytes};

    if (index < earlier.count && earlier.items[index].key == witness->key) {
        gain.count = fmax(gain.count - (double)earlier.items[index].count, 1);
        gain.weight -= (double)earlier.items[index].bytes;
    }
    return gain;
}

/* A stack that only replaces its blocks, or made them all at the start, gains no witnesses. But the
 * gain of a few samples is mostly chance, and then all of them count. */
struct witness_pool witnesses_in(const struct witness_finder *finder,
                                 const struct growing_place *place, enum witness_kind kind)
{
    struct witness_run now = witnesses_at(finder->growth->last, place->place);
    struct witness_run earlier = witnesses_at(finder->growth->earlier, place->place);
    struct witness_pool gained = {.kind = kind}, all = {.kind = kind};

    array_each (witness, &now) {
        if (witness->kind != kind || !witness_is_credible(&finder->standings, witness, place->kind))
            continue;
        pool_add(&gained, gain_of(witness, earlier));
        pool_add(&all, gain_of(witness, (struct witness_run){0}));
    }

    bool by_gain = kind == WITNESS_MAPPING || gained.count >= FEWEST_SEEN * FEWEST_SEEN;
    array_free(by_gain ? &all.list : &gained.list);
    return by_gain ? gained : all;
}

/* In the time over which witnesses are weighed. */
static double gain_in_bytes(const struct scanned_growth *growth, const struct growing_place *place)
{
    return place->rate * (growth->last->seconds - growth->earlier->seconds);
}

/* Touches have true weights, so a few stray ones are known not to speak for the rest. */
struct witness_pool witnesses_that_touch(const struct witness_finder *finder,
                                         const struct growing_place *place)
{
    struct witness_pool pool = witnesses_in(finder, place, WITNESS_TOUCH);

    if (pool.weight < NOTABLE_SHARE * gain_in_bytes(finder->growth, place))
        pool.weight = 0;
    return pool;
}

/* The allocation says most, unless a few blocks grow by being filled. An address says least. */
static struct witness_pool own_witnesses(const struct witness_finder *finder,
                                         const struct growing_place *place)
{
    struct witness_pool best = witnesses_in(finder, place, WITNESS_BLOCK);
    struct witness_pool others[] = {witnesses_in(finder, place, WITNESS_ADDRESS),
                                    witnesses_that_touch(finder, place)};

    for (struct witness_pool *pool = others; pool < others + COUNT_OF(others); pool++) {
        bool is_filled =
            pool->kind == WITNESS_TOUCH && kind_is_large(place->kind) && best.count < FEWEST_RISES;

        if (pool->weight > 0 && (best.weight <= 0 || is_filled)) {
            array_free(&best.list);
            best = *pool;
        } else {
            array_free(&pool->list);
        }
    }
    return best;
}

static void note_habit(struct witness_finder *finder, const struct growing_place *place,
                       enum witness_kind kind, struct weighed_witness witness)
{
    struct stack_habit *habit = table_put(
        &finder->habits, hash_bytes(&witness.origin, sizeof(witness.origin), place->kind->root));
    double size = (double)kind_block_size(place->kind);

    if (!habit->witness.origin)
        *habit = (struct stack_habit){.root = place->kind->root,
                                      .parent = place->kind->parent,
                                      .peers = place->peers,
                                      .sizes = {size, size},
                                      .kind = kind,
                                      .witness.origin = witness.origin};
    habit->varies |= habit->peers != place->peers;
    habit->sizes = (struct range){fmin(habit->sizes.low, size), fmax(habit->sizes.high, size)};
    habit->witness.count += witness.count;
    habit->witness.weight += witness.weight;
}

/* A stack whose sizes vary has more kinds than witnesses. The sizes that were seen are a sample, so
 * the others lie around them, or have the same place in a structure. */
static bool could_make(const struct stack_habit *habit, const struct growing_place *place)
{
    double size = (double)kind_block_size(place->kind);
    double spread = habit->sizes.high - habit->sizes.low;
    bool is_near = size >= habit->sizes.low - spread && size <= habit->sizes.high + spread;
    bool is_beside = habit->parent && habit->parent == place->kind->parent;

    return habit->root == place->kind->root &&
           (habit->peers == place->peers || (habit->varies && (is_near || is_beside)));
}

void witness_finder_init(struct witness_finder *finder, const struct scanned_growth *growth)
{
    ARRAY(const struct growing_place *) unwitnessed = {0};

    *finder = (struct witness_finder){growth, standings_of(growth), TABLE_OF(struct stack_habit)};
    array_each (place, &growth->places) {
        if (!place->kind)
            continue;

        struct witness_pool pool = own_witnesses(finder, place);
        if (pool.weight <= 0)
            *array_add(&unwitnessed) = place;
        array_each (witness, &pool.list)
            if (pool.weight > 0)
                note_habit(finder, place, pool.kind, *witness);
        array_free(&pool.list);
    }
    table_each (slot, &finder->habits) {
        struct stack_habit *habit = table_value(&finder->habits, slot);

        array_each (place, &unwitnessed)
            habit->unwitnessed += could_make(habit, *place) ? gain_in_bytes(growth, *place) : 0;
    }
    array_free(&unwitnessed);
}

void witness_finder_free(struct witness_finder *finder)
{
    table_free(&finder->standings);
    table_free(&finder->habits);
}

/* A census cannot tell a leak from a cache with the same size, but the whole scan did. */
static struct witness_pool lost_witnesses(const struct witness_finder *finder,
                                          const struct growing_place *place)
{
    struct witness_run run = witnesses_at(finder->growth->whole, place->like->key);
    struct witness_pool pool = {.kind = WITNESS_BLOCK};

    array_each (witness, &run)
        if (witness->kind == WITNESS_BLOCK &&
            witness_is_credible(&finder->standings, witness, NULL))
            pool_add(&pool, gain_of(witness, (struct witness_run){0}));
    return pool;
}

static struct witness_pool borrowed_witnesses(const struct witness_finder *finder,
                                              const struct growing_place *place, bool only_sure)
{
    struct witness_pool pool = {.is_borrowed = true};

    table_each (slot, &finder->habits) {
        const struct stack_habit *habit = table_value(&finder->habits, slot);

        /* If it had made far more than its witnesses stand for, it would have more of them. */
        if (!could_make(habit, place) || habit->witness.weight < MINOR_SHARE * habit->unwitnessed ||
            (only_sure && !stack_is_beyond_doubt(&finder->standings, habit->witness.origin)))
            continue;
        pool.kind = habit->kind;
        pool_add(&pool, habit->witness);
    }
    return pool;
}

/* A block that a busy stack freed just after a window can pass for the next at its address. */
static bool may_be_coincidence(const struct witness_finder *finder, const struct witness_pool *pool)
{
    array_each (witness, &pool->list)
        if (stack_is_beyond_doubt(&finder->standings, witness->origin))
            return false;
    return pool->count < FEWEST_RISES;
}

struct witness_pool witnesses_of_kind(const struct witness_finder *finder,
                                      const struct growing_place *place)
{
    struct witness_pool own = {0};

    if (place->cause == CAUSE_LOST && place->like != place->kind)
        own = lost_witnesses(finder, place);
    if (own.weight <= 0)
        own = own_witnesses(finder, place);
    if (own.weight > 0 && !may_be_coincidence(finder, &own))
        return own;

    struct witness_pool sure = borrowed_witnesses(finder, place, true);
    if (own.weight > 0 && sure.weight <= 0)
        return own;
    array_free(&own.list);
    return sure.weight > 0 ? sure : borrowed_witnesses(finder, place, false);
}
