#include "report/html/time_buckets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In cells, by what they add to the file. */
#define LOAD_OF_ESTIMATE 2
#define LOAD_OF_SCOPE 24
/* Epochs of one length differ a little, and should still be grouped evenly. */
#define FULL 0.9

const struct cell_definition cell_kinds[CELL_KIND_COUNT] = {
#define AS_DEFINITION(id, ...) [id] = {__VA_ARGS__},
    CELL_KINDS(AS_DEFINITION)};

static struct stretch *open_stretch(const struct annals *annals)
{
    return &annals->stretches.items[annals_now(annals)];
}

static void begin_stretch(struct annals *annals)
{
    array_add(&annals->stretches)->scopes = TABLE_OF(struct scope_total);
}

static void stretch_free(struct stretch *stretch)
{
    array_free(&stretch->cells);
    table_free(&stretch->scopes);
}

void annals_init(struct annals *annals, size_t most_stretches, size_t most_load)
{
    *annals = (struct annals){
        .most_stretches = most_stretches, .most_load = most_load, .places = TABLE_OF(uint32_t)};
    begin_stretch(annals);
}

void annals_free(struct annals *annals)
{
    array_each (stretch, &annals->stretches)
        stretch_free(stretch);
    array_free(&annals->stretches);
    table_free(&annals->places);
}

struct cell cell_of(enum cell_kind kind, uint32_t process, uint32_t row, struct quantity amount)
{
    return (struct cell){
        .kind = kind,
        .process = process,
        .row = row,
        .values = {(double)amount.blocks, (double)amount.requested, (double)amount.actual,
                   (double)amount.samples, amount.below, amount.above, amount.variance},
    };
}

bool cell_is_empty(const struct cell *cell)
{
    for (size_t i = 0; i < CELL_VALUES; i++)
        if (cell->values[i] != 0)
            return false;
    return true;
}

uint32_t annals_find(const struct annals *annals, uint32_t epoch)
{
    if (epoch >= open_stretch(annals)->epochs.first)
        return annals_now(annals);
    return (uint32_t)array_count_while(stretch, &annals->stretches,
                                       stretch->epochs.last < epoch &&
                                           stretch != open_stretch(annals));
}

static bool fills_grain(const struct annals *annals, const struct stretch *first,
                        const struct stretch *last)
{
    double ns = span_seconds((struct span){first->span.start_ns, last->span.end_ns}) * NS_PER_S;
    double epochs = (double)(last->epochs.last - first->epochs.first) + 1;

    return annals->grain_epochs == 0 ||
           ns / annals->grain_ns + epochs / annals->grain_epochs >= FULL;
}

bool annals_is_full(const struct annals *annals)
{
    return !annals_now(annals) || fills_grain(annals, open_stretch(annals), open_stretch(annals));
}

void annals_extend(struct annals *annals, const struct epoch *epoch)
{
    struct stretch *stretch = open_stretch(annals);

    if (!stretch->epochs.last) {
        stretch->epochs.first = annals_now(annals) ? epoch->number : 0;
        stretch->span.start_ns = epoch->start_ns;
    }
    stretch->epochs.last = epoch->number;
    stretch->span.end_ns = epoch->end_ns;
}

void annals_add(struct annals *annals, const struct cell *cell)
{
    struct stretch *stretch = open_stretch(annals);
    const char *rules = cell_kinds[cell->kind].rules;
    /* The details of cells that merge are small. */
    uint64_t key = (uint64_t)cell->row << 32 | cell->detail << 8 | cell->kind;
    uint32_t *place = *rules ? table_put(&annals->places, key) : &(uint32_t){0};

    if (!*place) {
        *array_add(&stretch->cells) = *cell;
        *place = (uint32_t)stretch->cells.count;
        return;
    }

    double *sum = stretch->cells.items[*place - 1].values;
    for (size_t i = 0; rules[i]; i++) {
        if (rules[i] == '+')
            sum[i] += cell->values[i];
        else
            sum[i] = rules[i] == '^' ? fmax(sum[i], cell->values[i]) : cell->values[i];
    }
}

void annals_add_scope(struct annals *annals, uint32_t process, const struct scope_total *total)
{
    struct scope_total *sum =
        table_put(&open_stretch(annals)->scopes, (uint64_t)process << 32 | total->scope);

    sum->scope = total->scope;
    scope_total_add(sum, total);
}

static int in_order(const void *left, const void *right)
{
    const struct cell *one = left, *other = right;

    if (one->kind != other->kind)
        return one->kind < other->kind ? -1 : 1;
    if (one->row != other->row)
        return one->row < other->row ? -1 : 1;
    return (one->detail > other->detail) - (one->detail < other->detail);
}

static void seal(struct annals *annals)
{
    struct stretch *stretch = open_stretch(annals);
    struct cell *cells = stretch->cells.items;
    size_t kept = 0;

    array_each (cell, &stretch->cells) {
        bool is_state = strchr(cell_kinds[cell->kind].rules, '=');

        if (!is_state && cell_is_empty(cell))
            continue;
        annals->load += cell->values[VALUE_SAMPLES] != 0 ? LOAD_OF_ESTIMATE : 1;
        cells[kept++] = *cell;
    }
    annals->load += LOAD_OF_SCOPE * stretch->scopes.count;
    if (kept)
        qsort(cells, kept, sizeof(*cells), in_order);
    stretch->cells.items = memory_resize(cells, kept + 1, sizeof(*cells));
    stretch->cells.count = stretch->cells.capacity = kept;
    table_free(&annals->places);
}

/* Among the stretches that are to become one, those whose cells stand for a process or a scope. */
struct choice {
    double height;
    uint32_t highest;
    uint32_t latest;
};

static void consider(struct table *choices, uint64_t key, uint32_t index, double height)
{
    struct choice *choice = table_put(choices, key);

    if (!choice->highest || height > choice->height)
        *choice = (struct choice){height, index, index};
    choice->latest = index;
}

static struct choice choice_for(const struct table *choices, uint32_t process, uint32_t scope)
{
    const struct choice *choice = table_find(choices, (uint64_t)process << 32 | scope);

    return choice ? *choice : (struct choice){0};
}

static void carry_over(struct annals *annals, const struct table *choices, const uint32_t *indexes,
                       uint32_t index, struct cell cell)
{
    if ((cell.kind == CELL_TO_PEAK && index != choice_for(choices, cell.process, 0).highest) ||
        (cell.kind == CELL_SURVIVORS && index != choice_for(choices, cell.process, 0).latest) ||
        (cell.kind == CELL_CALL_PEAK &&
         index != choice_for(choices, cell.process, cell.detail).highest))
        return;
    if (cell.kind >= CELL_LIVE && cell.kind <= CELL_FREED_LATER)
        cell.detail = indexes[cell.detail];
    annals_add(annals, &cell);
    /* The way to the peak now leads through this stretch too. */
    if (cell.kind == CELL_LIVE && index < choice_for(choices, cell.process, 0).highest) {
        cell.kind = CELL_TO_PEAK;
        cell.detail = 0;
        cell.values[VALUE_EXTRA] = 0;
        annals_add(annals, &cell);
    }
}

/* Moves the old stretches from `first` to `last` into a new one. */
static void merge_group(struct annals *annals, struct stretch *old, const uint32_t *indexes,
                        uint32_t first, uint32_t last)
{
    struct table choices = TABLE_OF(struct choice);

    begin_stretch(annals);
    open_stretch(annals)->epochs =
        (struct epoch_range){old[first].epochs.first, old[last].epochs.last};
    open_stretch(annals)->span = (struct span){old[first].span.start_ns, old[last].span.end_ns};
    for (uint32_t index = first; index <= last; index++) {
        array_each (cell, &old[index].cells)
            if (cell->kind == CELL_HEAP)
                consider(&choices, (uint64_t)cell->row << 32, index, cell->values[0]);
        table_each (slot, &old[index].scopes) {
            const struct scope_total *total = table_value(&old[index].scopes, slot);
            uint64_t key = table_key(&old[index].scopes, slot);

            consider(&choices, key, index, (double)total->figures.peak);
            annals_add_scope(annals, (uint32_t)(key >> 32), total);
        }
    }
    for (uint32_t index = first; index <= last; index++) {
        array_each (cell, &old[index].cells)
            carry_over(annals, &choices, indexes, index, *cell);
        stretch_free(&old[index]);
    }
    seal(annals);
    table_free(&choices);
}

/* Leaves about half as many stretches. */
static uint32_t *coarsen(struct annals *annals)
{
    struct stretch *old = annals->stretches.items;
    uint32_t count = (uint32_t)annals->stretches.count, first = 1;
    uint32_t *indexes = memory_new(count, sizeof(*indexes));
    double wanted = floor((count - 1) / 2.0);
    struct span whole = {old[1].span.start_ns, old[count - 1].span.end_ns};

    annals->grain_ns = fmax(2 * span_seconds(whole) * NS_PER_S / wanted, 1);
    annals->grain_epochs = 2 * ((double)old[count - 1].epochs.last - old[0].epochs.last) / wanted;
    annals->stretches = (__typeof__(annals->stretches)){0};
    *array_add(&annals->stretches) = old[0];
    annals->load = 0;
    for (uint32_t index = 1; index < count; index++) {
        indexes[index] = (uint32_t)annals->stretches.count;
        if (index + 1 == count || fills_grain(annals, &old[first], &old[index])) {
            merge_group(annals, old, indexes, first, index);
            first = index + 1;
        }
    }
    free(old);
    return indexes;
}

uint32_t *annals_close(struct annals *annals)
{
    uint32_t count = annals_now(annals), *indexes = NULL;

    seal(annals);
    /* Merging cannot shrink what came before the selection. */
    if (!count)
        annals->load = 0;
    if (count > 1 && (count > annals->most_stretches || annals->load > annals->most_load))
        indexes = coarsen(annals);
    begin_stretch(annals);
    return indexes;
}
