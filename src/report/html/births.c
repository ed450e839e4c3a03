#include "report/html/births.h"
#include "model/cohort.h"
#include "model/live_heap.h"

#include <string.h>

struct birth_bucket {
    uint32_t index; /* of the time bucket */
    bool is_guessed;
    int64_t guesses;
    double seen; /* its blocks as a cohort has them: splits do not round these */
    struct quantity live;
};

/* The place of the first that is not older than a time bucket. */
static size_t place_from(const struct births *births, uint32_t index)
{
    size_t count = births->list.count;

    /* Most counts are of young blocks. */
    if (count && births->list.items[count - 1].index <= index)
        return count - (births->list.items[count - 1].index == index);
    return array_count_while(birth, &births->list, birth->index < index);
}

static struct birth_bucket *birth_bucket_of(struct births *births, uint32_t index)
{
    size_t place = place_from(births, index), later = births->list.count - place;

    if (later && births->list.items[place].index == index)
        return &births->list.items[place];
    array_add(&births->list);

    struct birth_bucket *birth = &births->list.items[place];
    memmove(birth + 1, birth, later * sizeof(*birth));
    *birth = (struct birth_bucket){.index = index};
    return birth;
}

static void add_cell(struct birth_cells cells, uint32_t index, struct quantity amount,
                     int64_t guesses)
{
    struct cell cell = cell_of(cells.key, amount, (double)guesses);

    cell.key.detail = index;
    if (guesses || amount.requested || !live_is_empty(&amount))
        time_buckets_add(cells.buckets, &cell);
}

static bool is_negative(const struct quantity *live)
{
    return (live->blocks | live->requested | live->actual) < 0;
}

static void change(struct births *births, struct birth_cells cells, struct birth_bucket *birth,
                   struct quantity amount, int sign, int64_t guesses)
{
    struct quantity signed_amount = {0};

    quantity_add(&signed_amount, amount, sign);
    quantity_add(&birth->live, amount, sign);
    birth->guesses += guesses;
    births->is_overdrawn |= birth->is_guessed && is_negative(&birth->live);
    add_cell(cells, birth->index, signed_amount, guesses);
}

/* Hands out a quantity in whole blocks, newest bucket first. So what a bucket and all later ones
 * get is what a report counts when its selection starts there. `share` is theirs together. */
static struct quantity next_part(struct quantity whole, struct quantity *given, double share)
{
    struct quantity so_far = quantity_portion(whole, share), part = so_far;

    quantity_add(&part, *given, -1);
    *given = so_far;
    return part;
}

/* Takes the births to be even over their epochs. `births` is NULL if nothing is to be followed. */
static void spread(struct births *births, struct birth_cells cells, struct epoch_range born,
                   struct quantity amount, int sign, bool is_guess)
{
    uint32_t last = time_buckets_find(cells.buckets, born.last);
    uint32_t first =
        born.first == born.last ? last : MIN(time_buckets_find(cells.buckets, born.first), last);
    struct quantity given = {0};
    double shared = 0;

    for (uint32_t index = last + 1; index-- > first;) {
        struct epoch_range from = {cells.buckets->list.items[index].epochs.first, UINT32_MAX};
        double share = index == first ? 1 : range_share(born, from);
        struct quantity part = first == last ? amount : next_part(amount, &given, share);
        int guesses = is_guess ? (index == last) - (index == first) : 0;

        if (births) {
            struct birth_bucket *birth = birth_bucket_of(births, index);

            birth->is_guessed |= is_guess && first != last;
            birth->seen += sign * (share - shared) * quantity_seen(amount);
            change(births, cells, birth, part, sign, guesses);
        } else {
            add_cell(cells, index, part, guesses);
        }
        shared = share;
    }
}

void births_spread(struct birth_cells cells, const struct count *count)
{
    spread(NULL, cells, count_births(count), count->amount, 1, true);
}

void births_add_even(struct births *births, struct birth_cells cells, struct epoch_range born,
                     struct quantity amount)
{
    spread(births, cells, born, amount, 1, false);
}

static bool is_spent(const struct birth_bucket *birth)
{
    return !birth->is_guessed && !birth->live.blocks && !birth->live.actual;
}

static struct cohort as_cohort(const struct birth_bucket *birth, struct birth_cells cells)
{
    return (struct cohort){cells.buckets->list.items[birth->index].epochs, birth->seen};
}

/* Returns false if none of the buckets from `first` to before `end` has blocks to give. */
static bool split_among(struct births *births, struct birth_cells cells, const struct count *count,
                        size_t first, size_t end)
{
    struct cohort_split split = {.freed = count_cohort(count)};
    struct quantity given = {0};
    double newer = 0;

    for (size_t i = first; i < end; i++)
        cohort_split_offer(&split, as_cohort(&births->list.items[i], cells));
    if (split.candidates < NO_BLOCKS)
        return false;
    for (size_t i = end; i-- > first;) {
        struct birth_bucket *birth = &births->list.items[i];

        newer += cohort_split_candidates(&split, as_cohort(birth, cells), ALL_EPOCHS);
        birth->seen = cohort_split_rest(&split, as_cohort(birth, cells));
        birth->is_guessed = true;
        change(births, cells, birth,
               next_part(count->amount, &given, i == first ? 1 : newer / split.candidates), -1,
               (i + 1 == end) - (i == first));
    }
    return true;
}

static void take_out(struct births *births, struct birth_cells cells, const struct count *count)
{
    struct birth_bucket *items = births->list.items;
    size_t first = place_from(births, time_buckets_find(cells.buckets, count->born_first));
    size_t end = place_from(births, time_buckets_find(cells.buckets, count->born_last) + 1);

    while (first < end && is_spent(&items[first]))
        first++;
    while (first < end && is_spent(&items[end - 1]))
        end--;
    if (first + 1 == end) {
        items[first].seen = MAX(items[first].seen - count_cohort(count).blocks, 0);
        change(births, cells, &items[first], count->amount, -1, 0);
    } else if (!split_among(births, cells, count, first, end)) {
        spread(births, cells, count_births(count), count->amount, -1, true);
    }
}

void births_change(struct births *births, struct birth_cells cells, const struct count *count,
                   int sign, const struct quantity *sum)
{
    if (sign > 0)
        spread(births, cells, count_births(count), count->amount, 1, true);
    else if (live_is_empty(sum))
        births_empty(births, cells);
    else
        take_out(births, cells, count);
}

void births_empty(struct births *births, struct birth_cells cells)
{
    array_each (birth, &births->list)
        if (!is_spent(birth))
            change(births, cells, birth, birth->live, -1, -birth->guesses);
    births->list.count = 0;
    births->is_overdrawn = false;
}

void births_clamp(struct births *births, struct birth_cells cells, const struct quantity *sum)
{
    struct quantity newer = {0}, allowed_newer = {0};
    int64_t guesses = 0;

    if (!births->is_overdrawn)
        return;
    births->is_overdrawn = false;
    for (size_t i = births->list.count; i-- > 0;) {
        struct birth_bucket *birth = &births->list.items[i];

        quantity_add(&newer, birth->live, 1);
        guesses += birth->guesses;

        struct quantity allowed = guesses > 0 ? quantity_at_most(newer, *sum) : newer;
        struct quantity missing = allowed;

        quantity_add(&missing, allowed_newer, -1);
        quantity_add(&missing, birth->live, -1);
        change(births, cells, birth, missing, 1, 0);
        allowed_newer = allowed;
    }
}

void births_renumber(struct births *births, const uint32_t *indexes)
{
    struct birth_bucket *items = births->list.items;
    size_t kept = 0;

    array_each (birth, &births->list) {
        struct birth_bucket *before = kept ? &items[kept - 1] : NULL;

        birth->index = indexes[birth->index];
        if (before && before->index == birth->index) {
            quantity_add(&before->live, birth->live, 1);
            before->seen += birth->seen;
            before->guesses += birth->guesses;
            before->is_guessed |= birth->is_guessed;
        } else if (!is_spent(birth)) {
            items[kept++] = *birth;
        }
    }
    births->list.count = kept;
}
