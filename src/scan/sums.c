#include "scan/sums.h"

#include <stdlib.h>
#include <sys/param.h>

/* So many kinds of block are kept apart, and so many sums keep their stacks. Each limit holds for
 * lost blocks and for the others alike. */
#define MOST_KEPT 700

static bool are_alike(const struct scan_sum *one, const struct scan_sum *other)
{
    return one->label == other->label && one->holder == other->holder &&
           one->stack == other->stack && one->is_inferred == other->is_inferred &&
           one->is_lost == other->is_lost && one->is_certain == other->is_certain;
}

static size_t place_of(struct scan_sums *sums, const struct scan_sum *term)
{
    uint64_t state = (uint64_t)term->stack << 3 | (uint64_t)term->is_inferred << 2 |
                     (uint64_t)term->is_lost << 1 | term->is_certain;
    uint64_t key = random_next(&state) ^ ((uint64_t)term->holder << 32 | term->label);
    const size_t *place = NULL;

    sums->places.value_size = sizeof(size_t);
    while (sums->list.items && (place = table_find(&sums->places, key)) &&
           !are_alike(&sums->list.items[*place], term))
        key++;
    if (place)
        return *place;

    struct scan_sum *sum = array_add(&sums->list);
    *sum = *term;
    sum->total = (struct block_total){0};
    sum->resident = 0;
    return *(size_t *)table_put(&sums->places, key) = sums->list.count - 1;
}

void scan_sums_add(struct scan_sums *sums, const struct scan_sum *term)
{
    if (!sums->list.items || !are_alike(&sums->list.items[sums->latest], term))
        sums->latest = place_of(sums, term);

    struct scan_sum *sum = &sums->list.items[sums->latest];
    sum->total.blocks += term->total.blocks;
    sum->total.bytes += term->total.bytes;
    sum->resident += term->resident;
    sum->smallest = MIN(sum->smallest, term->smallest);
    sum->largest = MAX(sum->largest, term->largest);
}

void scan_sums_free(struct scan_sums *sums)
{
    array_free(&sums->list);
    table_free(&sums->places);
    witness_list_free(&sums->witnesses);
}

/* Enters only the labels and steps that are used. */
struct renumbering {
    const struct label_list *labels;
    const struct holders *holders;
    struct scan *out;
    uint32_t *label_numbers; /* 1 more than the scan's, or 0 */
    uint32_t *step_numbers;
    uint16_t *first_alike; /* for each step */
    struct table children;
    struct table kept_kinds; /* by `kind_key` */
};

static uint32_t keep_label(struct renumbering *numbers, uint32_t label)
{
    if (!numbers->label_numbers[label]) {
        *array_add(&numbers->out->labels) = text_copy(numbers->labels->texts.items[label]);
        numbers->label_numbers[label] = (uint32_t)numbers->out->labels.count;
    }
    return numbers->label_numbers[label] - 1;
}

static uint32_t keep_child(struct renumbering *numbers, uint32_t parent, uint32_t label)
{
    uint32_t *number = table_put(&numbers->children, (uint64_t)parent << 32 | label);

    if (!*number) {
        *array_add(&numbers->out->steps) = (struct holder_step){parent, keep_label(numbers, label)};
        *number = (uint32_t)numbers->out->steps.count;
    }
    return *number;
}

static uint32_t keep_step(struct renumbering *numbers, uint32_t number)
{
    if (number && !numbers->step_numbers[number]) {
        const struct step *step = &numbers->holders->steps.items[number];

        numbers->step_numbers[number] = keep_child(numbers, keep_step(numbers, step->parent),
                                                   step->is_mixed ? LABEL_LINKED : step->label);
    }
    return numbers->step_numbers[number];
}

/* A merged sum goes below the part of its path that is kept anyway. */
static uint32_t other_step(struct renumbering *numbers, uint32_t number)
{
    if (!number || numbers->step_numbers[number])
        return numbers->step_numbers[number];
    while (number && !numbers->step_numbers[number])
        number = numbers->holders->steps.items[number].parent;
    return keep_child(numbers, numbers->step_numbers[number], LABEL_OTHER);
}

static int largest_first(const void *left, const void *right)
{
    const struct scan_sum *one = left, *other = right;

    return (one->total.bytes < other->total.bytes) - (one->total.bytes > other->total.bytes);
}

static uint64_t kind_key(uint32_t label, uint32_t holder, bool is_lost)
{
    return (uint64_t)holder << 32 | label << 1 | is_lost;
}

static void sort_sums(struct scan_sums *sums)
{
    if (sums->list.count)
        qsort(sums->list.items, sums->list.count, sizeof(*sums->list.items), largest_first);
}

/* A kind is a label with a holder. It is kept or merged as a whole, since its total must not depend
 * on how many stacks the trace happens to know for it. */
static void choose_kinds(struct renumbering *numbers, const struct scan_sums *sums)
{
    struct scan_sums kinds = {0};
    size_t counts[2] = {0};

    array_each (sum, &sums->list)
        scan_sums_add(&kinds, &(struct scan_sum){.label = sum->label,
                                                 .holder = numbers->first_alike[sum->holder],
                                                 .is_lost = sum->is_lost,
                                                 .total = sum->total});
    sort_sums(&kinds);
    array_each (kind, &kinds.list) {
        if (counts[kind->is_lost]++ >= MOST_KEPT)
            continue;
        table_put(&numbers->kept_kinds, kind_key(kind->label, kind->holder, kind->is_lost));
        keep_label(numbers, kind->label);
        keep_step(numbers, kind->holder);
    }
    scan_sums_free(&kinds);
}

/* Returns whether the kind is kept apart. */
static bool renumber(struct renumbering *numbers, uint32_t *label, uint32_t *holder, bool is_lost)
{
    *holder = numbers->first_alike[*holder];

    bool is_kept = table_find(&numbers->kept_kinds, kind_key(*label, *holder, is_lost));

    *label = keep_label(numbers, is_kept ? *label : LABEL_OTHER);
    *holder = other_step(numbers, *holder);
    return is_kept;
}

static void finish_sums(struct renumbering *numbers, struct scan_sums *sums)
{
    struct scan_sums kept = {0};
    size_t stacks[2] = {0};

    sort_sums(sums);
    array_each (each, &sums->list) {
        struct scan_sum sum = *each;

        if (!renumber(numbers, &sum.label, &sum.holder, sum.is_lost) ||
            (sum.stack && stacks[sum.is_lost]++ >= MOST_KEPT)) {
            sum.stack = 0;
            sum.is_inferred = false;
        }
        scan_sums_add(&kept, &sum);
    }
    array_each (sum, &kept.list)
        *array_add(&numbers->out->sums) = *sum;
    scan_sums_free(&kept);
}

static void finish_witnesses(struct renumbering *numbers, const struct witness_list *witnesses)
{
    struct witness_list kept = {0};

    array_each (each, &witnesses->list) {
        struct scan_witness witness = *each;

        if (witness.part == PART_IN_USE)
            renumber(numbers, &witness.label, &witness.holder, witness.is_lost);
        witness_list_add(&kept, &witness);
    }
    witness_list_finish(&kept, numbers->out);
}

void scan_sums_finish(struct scan_sums *sums, const struct label_list *labels,
                      const struct holders *holders, struct scan *out)
{
    struct renumbering numbers = {
        .labels = labels,
        .holders = holders,
        .out = out,
        .label_numbers = memory_new(labels->texts.count, sizeof(uint32_t)),
        .step_numbers = memory_new(holders->steps.count, sizeof(uint32_t)),
        .first_alike = holders_first_alike(holders),
        .children = TABLE_OF(uint32_t),
        .kept_kinds = TABLE_OF(bool)};

    choose_kinds(&numbers, sums);
    finish_sums(&numbers, sums);
    finish_witnesses(&numbers, &sums->witnesses);
    table_free(&numbers.children);
    table_free(&numbers.kept_kinds);
    free(numbers.label_numbers);
    free(numbers.step_numbers);
    free(numbers.first_alike);
}
