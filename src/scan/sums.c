#include "scan/sums.h"

#include <stdlib.h>

/* So many are kept of the lost sums, of those with a stack, and of the rest. */
#define MOST_OF_A_KIND 700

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
}

void scan_sums_free(struct scan_sums *sums)
{
    array_free(&sums->list);
    table_free(&sums->places);
}

/* Enters only the labels and steps that are used. */
struct renumbering {
    const struct label_list *labels;
    const struct holders *holders;
    struct scan *out;
    uint32_t *label_numbers; /* 1 more than the scan's, or 0 */
    uint32_t *step_numbers;
    struct table children;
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

void scan_sums_finish(struct scan_sums *sums, const struct label_list *labels,
                      const struct holders *holders, struct scan *out)
{
    struct renumbering numbers = {
        .labels = labels,
        .holders = holders,
        .out = out,
        .label_numbers = memory_new(labels->texts.count, sizeof(uint32_t)),
        .step_numbers = memory_new(holders->steps.count, sizeof(uint32_t)),
        .children = TABLE_OF(uint32_t)};
    struct scan_sums kept = {0};
    size_t counts[3] = {0}, merged = 0;

    if (sums->list.count)
        qsort(sums->list.items, sums->list.count, sizeof(*sums->list.items), largest_first);
    array_each (each, &sums->list) {
        struct scan_sum sum = *each;

        if (counts[sum.is_lost ? 0 : sum.stack ? 1 : 2]++ >= MOST_OF_A_KIND) {
            sums->list.items[merged++] = sum;
            continue;
        }
        sum.label = keep_label(&numbers, sum.label);
        sum.holder = keep_step(&numbers, sum.holder);
        scan_sums_add(&kept, &sum);
    }
    for (size_t i = 0; i < merged; i++) {
        struct scan_sum sum = sums->list.items[i];

        sum.label = keep_label(&numbers, LABEL_OTHER);
        sum.holder = other_step(&numbers, sum.holder);
        sum.stack = 0;
        sum.is_inferred = false;
        scan_sums_add(&kept, &sum);
    }
    array_each (sum, &kept.list)
        *array_add(&out->sums) = *sum;
    scan_sums_free(&kept);
    table_free(&numbers.children);
    free(numbers.label_numbers);
    free(numbers.step_numbers);
}
