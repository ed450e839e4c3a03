#include "report/html/births.h"
#include "analysis/aggregator/cohort.h"

#include <string.h>
#include <sys/param.h>

static struct epoch_range born_in(const struct count *count)
{
    return (struct epoch_range){count->born_first, count->born_last};
}

static double seen_of(struct quantity quantity)
{
    return (double)(quantity.samples ? quantity.samples : quantity.blocks);
}

/* The index of the first litter that is not older than a stretch. */
static size_t litter_from(const struct births *births, uint32_t stretch)
{
    return array_count_while(litter, &births->litters, litter->stretch < stretch);
}

static struct litter *litter_of(struct births *births, uint32_t stretch)
{
    size_t index = litter_from(births, stretch), later = births->litters.count - index;

    if (later && births->litters.items[index].stretch == stretch)
        return &births->litters.items[index];
    array_add(&births->litters);

    struct litter *litter = &births->litters.items[index];
    memmove(litter + 1, litter, later * sizeof(*litter));
    *litter = (struct litter){.stretch = stretch};
    return litter;
}

static void enter(struct cell_key key, struct annals *annals, uint32_t stretch,
                  struct quantity amount, int64_t doubts)
{
    struct cell cell = cell_of(key.kind, key.process, key.row, amount);

    cell.detail = stretch;
    cell.values[VALUE_EXTRA] = (double)doubts;
    annals_add(annals, &cell);
}

static void change(struct births *births, struct annals *annals, struct litter *litter,
                   struct quantity amount, int sign, int64_t doubts)
{
    struct quantity signed_amount = {0};

    quantity_add(&signed_amount, amount, sign);
    quantity_add(&litter->live, amount, sign);
    quantity_add(&births->live, amount, sign);
    litter->doubts += doubts;
    enter(births->cell, annals, litter->stretch, signed_amount, doubts);
}

/* Deals out a quantity in whole blocks, so that the parts add up to it. */
struct dealer {
    struct quantity whole;
    struct quantity dealt;
    double share;
};

static struct quantity deal(struct dealer *dealer, double share, bool is_last)
{
    dealer->share += share;

    struct quantity so_far = quantity_portion(dealer->whole, is_last ? 1 : dealer->share);
    struct quantity part = so_far;

    quantity_add(&part, dealer->dealt, -1);
    dealer->dealt = so_far;
    return part;
}

/* Takes the births to be even over their epochs. `births` is NULL if nothing is to be followed. */
static void spread(struct births *births, struct cell_key cell, struct annals *annals,
                   const struct count *count, int sign)
{
    uint32_t last = annals_find(annals, count->born_last);
    uint32_t first = MIN(annals_find(annals, count->born_first), last);
    struct dealer dealer = {.whole = quantity_of(count)};

    for (uint32_t stretch = first; stretch <= last; stretch++) {
        double share = range_share(born_in(count), annals->stretches.items[stretch].epochs);
        struct quantity part = first == last ? dealer.whole : deal(&dealer, share, stretch == last);
        int doubts = (stretch == last) - (stretch == first);

        if (births) {
            struct litter *litter = litter_of(births, stretch);

            litter->guessed |= first != last;
            change(births, annals, litter, part, sign, doubts);
        } else {
            enter(cell, annals, stretch, part, doubts);
        }
    }
}

void births_spread(struct cell_key cell, struct annals *annals, const struct count *count)
{
    spread(NULL, cell, annals, count, 1);
}

void births_add(struct births *births, struct annals *annals, const struct count *count)
{
    spread(births, births->cell, annals, count, 1);
}

/* How many of a litter's blocks may be of the count's cohort. */
static double candidates_in(const struct litter *litter, const struct annals *annals,
                            const struct count *count)
{
    return MAX(seen_of(litter->live), 0) *
           range_share(annals->stretches.items[litter->stretch].epochs, born_in(count));
}

static bool is_spent(const struct litter *litter)
{
    return !litter->guessed && !litter->live.blocks && !litter->live.actual;
}

void births_remove(struct births *births, struct annals *annals, const struct count *count)
{
    struct dealer dealer = {.whole = quantity_of(count)};
    struct litter *litters = births->litters.items;
    size_t first = litter_from(births, annals_find(annals, count->born_first));
    size_t end = litter_from(births, annals_find(annals, count->born_last) + 1);
    double candidates = 0;

    while (first < end && is_spent(&litters[first]))
        first++;
    while (first < end && is_spent(&litters[end - 1]))
        end--;
    for (size_t i = first; end - first > 1 && i < end; i++)
        candidates += candidates_in(&litters[i], annals, count);
    if (first + 1 == end) {
        change(births, annals, &litters[first], dealer.whole, -1, 0);
    } else if (candidates > 0) {
        for (size_t i = first; i < end; i++) {
            double share = candidates_in(&litters[i], annals, count) / candidates;

            litters[i].guessed = true;
            change(births, annals, &litters[i], deal(&dealer, share, i + 1 == end), -1,
                   (i + 1 == end) - (i == first));
        }
    } else {
        spread(births, births->cell, annals, count, -1);
    }
    /* With nothing left there is nothing to doubt, and rounded weights leave a residue. */
    if (!births->live.actual &&
        !(count->estimate.samples ? births->live.samples : births->live.blocks))
        births_empty(births, annals);
}

void births_empty(struct births *births, struct annals *annals)
{
    array_each (litter, &births->litters)
        if (!is_spent(litter))
            change(births, annals, litter, litter->live, -1, -litter->doubts);
    births->litters.count = 0;
    births->live = (struct quantity){0};
}

void births_renumber(struct births *births, const uint32_t *indexes)
{
    struct litter *litters = births->litters.items;
    size_t kept = 0;

    array_each (litter, &births->litters) {
        struct litter *before = kept ? &litters[kept - 1] : NULL;

        litter->stretch = indexes[litter->stretch];
        if (before && before->stretch == litter->stretch) {
            quantity_add(&before->live, litter->live, 1);
            before->doubts += litter->doubts;
            before->guessed |= litter->guessed;
        } else if (!is_spent(litter)) {
            litters[kept++] = *litter;
        }
    }
    births->litters.count = kept;
}
