/* Turns the counts of stacks into cells. What each kind of count does follows the aggregator. */
#include "report/html/timeline_data.h"

#include <stdlib.h>

#define NO_ROW UINT32_MAX

struct holding {
    struct births heap;
    struct births mappings;
    bool is_listed; /* by its owner */
    bool has_moved;
    struct quantity at_start; /* of the open step, if it has moved */
    /* Saved when the row first changes in or after its owner's highest epoch. */
    struct quantity at_peak;
    uint32_t peak_epoch;
};

/* A process. */
struct owner {
    bool ended;
    bool is_present;
    uint32_t peak_epoch; /* the highest of the open step */
    uint64_t peak;
    uint32_t reset_in;        /* the epoch of its latest reset */
    struct memory_use memory; /* the latest that was read */
    struct id_list rows;
    ARRAY(struct cell) survivors;
    ARRAY(struct cell) call_peaks; /* of the open step */
};

void chronicle_init_counts(struct chronicle *chronicle)
{
    const struct catalog *catalog = &chronicle->replay->catalog;

    chronicle->request = replay_request(chronicle->replay);
    stack_filter_init(&chronicle->stack_filter, catalog, &chronicle->request);
    chronicle->stack_rows = memory_new(catalog->stacks.count + 1, sizeof(uint32_t));
    chronicle->pair_rows = TABLE_OF(uint32_t);
    chronicle->owners = TABLE_OF(struct owner);
}

void chronicle_free_counts(struct chronicle *chronicle)
{
    array_each (holding, &chronicle->holdings) {
        array_free(&holding->heap.litters);
        array_free(&holding->mappings.litters);
    }
    table_each (slot, &chronicle->owners) {
        struct owner *owner = table_value(&chronicle->owners, slot);

        array_free(&owner->rows.list);
        array_free(&owner->survivors);
        array_free(&owner->call_peaks);
    }
    array_free(&chronicle->holdings);
    array_free(&chronicle->moved.list);
    array_free(&chronicle->present.list);
    table_free(&chronicle->owners);
    table_free(&chronicle->pair_rows);
    free(chronicle->stack_rows);
    stack_filter_free(&chronicle->stack_filter);
}

/* `known` keeps the answer, plus 2 so that NO_ROW is not 0 either. */
static uint32_t look_up(struct chronicle *chronicle, const struct stack *stack, uint32_t *known)
{
    if (!*known) {
        /* Suppressed stacks get a row too, so that the page can say what they come to. */
        bool kept = stack_filter_admits(&chronicle->stack_filter, stack) &&
                    stack_filter_focuses(&chronicle->stack_filter, stack);

        *known = (kept ? rows_add(&chronicle->rows, stack) : NO_ROW) + 2;
    }
    return *known - 2;
}

static uint32_t row_of(struct chronicle *chronicle, uint32_t id)
{
    const struct catalog *catalog = &chronicle->replay->catalog;
    const struct stack *stack = catalog_stack(catalog, id);

    return stack ? look_up(chronicle, stack, &chronicle->stack_rows[stack - catalog->stacks.items])
                 : NO_ROW;
}

/* Of the calls that a free has in common with its allocation. */
static uint32_t common_row_of(struct chronicle *chronicle, const struct count *count)
{
    const struct catalog *catalog = &chronicle->replay->catalog;
    const struct stack *freeing = catalog_stack(catalog, count->stack);
    const struct stack *origin = catalog_stack(catalog, count->origin);

    if (!freeing || !origin)
        return NO_ROW;

    uint32_t *known =
        table_put(&chronicle->pair_rows, (uint64_t)count->stack << 32 | count->origin);
    struct stack part = *known ? *origin : catalog_common_part(catalog, freeing, origin);
    return look_up(chronicle, &part, known);
}

/* One process's part of an epoch, while it is being entered. */
struct entry {
    struct chronicle *chronicle;
    struct owner *owner;
    uint32_t process;
    uint32_t epoch;
    bool windowed;
};

static struct holding *open_holding(const struct entry *entry, uint32_t row)
{
    struct chronicle *chronicle = entry->chronicle;

    while (chronicle->holdings.count <= row)
        array_add(&chronicle->holdings);

    struct holding *holding = &chronicle->holdings.items[row];
    if (!holding->is_listed) {
        holding->is_listed = true;
        holding->heap.cell = (struct cell_key){CELL_LIVE, entry->process, row};
        holding->mappings.cell = (struct cell_key){CELL_MAPPED, entry->process, row};
        *array_add(&entry->owner->rows.list) = row;
    }
    if (!holding->has_moved) {
        holding->has_moved = true;
        holding->at_start = holding->heap.live;
        *array_add(&chronicle->moved.list) = row;
    }
    if (holding->peak_epoch != entry->owner->peak_epoch) {
        holding->peak_epoch = entry->owner->peak_epoch;
        holding->at_peak = holding->heap.live;
    }
    return holding;
}

static void add_plain(const struct entry *entry, enum cell_kind kind, uint32_t row,
                      const struct count *count)
{
    struct cell cell = cell_of(kind, entry->process, row, quantity_of(count));

    if (row != NO_ROW)
        annals_add(&entry->chronicle->steps, &cell);
}

static void add_by_birth(const struct entry *entry, enum cell_kind kind, uint32_t row,
                         const struct count *count)
{
    if (row != NO_ROW)
        births_spread((struct cell_key){kind, entry->process, row}, &entry->chronicle->steps,
                      count);
}

static void add_activity(const struct entry *entry, enum cell_kind kind, uint32_t row,
                         const struct count *count)
{
    struct cell cell = {.kind = kind,
                        .row = row,
                        .values = {(double)count->amount.count, (double)count->amount.value}};

    annals_add(&entry->chronicle->steps, &cell);
}

static void add_survivors(const struct entry *entry, uint32_t row, const struct count *count)
{
    struct cell *cell = array_add(&entry->owner->survivors);

    *cell = cell_of(CELL_SURVIVORS, entry->process, row, quantity_of_survivors(count));
    cell->detail = count->born_first;
    cell->values[VALUE_EXTRA] = count->born_last;
}

/* All that bears on the running sums. */
static void add_change(const struct entry *entry, uint32_t row, const struct count *count)
{
    struct annals *steps = &entry->chronicle->steps;

    if (count->metric == METRIC_MAPPED)
        births_add(&open_holding(entry, row)->mappings, steps, count);
    else if (count->metric == METRIC_UNMAPPED)
        births_remove(&open_holding(entry, row)->mappings, steps, count);
    else if (count->metric == METRIC_BASE || (count->metric == METRIC_ALLOC && !entry->windowed))
        births_add(&open_holding(entry, row)->heap, steps, count);
    else if ((count->metric == METRIC_FREE || count->metric == METRIC_UNTRACKED) &&
             !entry->windowed)
        births_remove(&open_holding(entry, row)->heap, steps, count);
    else if (count->metric == METRIC_AT_PEAK && entry->owner->peak_epoch == entry->epoch)
        quantity_add(&open_holding(entry, row)->at_peak, quantity_of(count), 1);
    else if (count->metric == METRIC_SURVIVOR)
        add_survivors(entry, row, count);
}

/* All that matters only within the selection. */
static void add_flow(const struct entry *entry, uint32_t row, const struct count *count)
{
    switch (count->metric) {
    case METRIC_ALLOC:
        return add_plain(entry, CELL_ALLOC, row, count);
    case METRIC_TEMPORARY:
        return add_plain(entry, CELL_TEMPORARY, row, count);
    case METRIC_FREED_BY:
        return add_plain(entry, CELL_FREED, row, count);
    case METRIC_KEPT:
        return add_plain(entry, CELL_KEPT, row, count);
    case METRIC_FREED_LATER:
        return add_by_birth(entry, CELL_FREED_LATER, row, count);
    case METRIC_CPU:
        return add_activity(entry, CELL_CPU, row, count);
    case METRIC_OFF_CPU:
        return add_activity(entry, CELL_OFF_CPU, row, count);
    case METRIC_FAULT:
        return add_activity(entry, CELL_FAULTS, row, count);
    default:
        return;
    }
}

static void add_churn(const struct entry *entry, const struct count *count)
{
    uint32_t common = common_row_of(entry->chronicle, count);
    uint32_t origin = row_of(entry->chronicle, count->origin);

    if (count->metric == METRIC_CHURN) {
        add_plain(entry, CELL_CALL_CHURN, common, count);
        add_plain(entry, CELL_CALL_CHURN_ALLOC, origin, count);
    } else if (entry->chronicle->replay->facts.sampling.free_stacks) {
        add_by_birth(entry, CELL_CHURN, common, count);
        add_by_birth(entry, CELL_CHURN_ALLOC, origin, count);
    }
}

static void add_counts(const struct entry *entry, const struct process_epoch *part, unsigned kinds)
{
    bool selected = annals_now(&entry->chronicle->steps);
    uint32_t reset = entry->owner->reset_in;

    array_each (recorded, &part->counts) {
        struct count own = *recorded, *count = &own;

        if (!(kinds >> count->metric & 1))
            continue;
        if (reset && own.born_first <= reset && own.born_last > reset &&
            own.metric != METRIC_UNMAPPED)
            own.born_first = reset + 1;
        if (selected && (count->metric == METRIC_FREED_BY || count->metric == METRIC_CHURN))
            add_churn(entry, count);

        uint32_t row = row_of(entry->chronicle, count->stack);
        if (row != NO_ROW)
            add_change(entry, row, count);
        if (row != NO_ROW && selected)
            add_flow(entry, row, count);
    }
}

/* Keeps the stacks of a scope's call if it went higher than all before it in the open step. */
static void add_call_peak(const struct entry *entry, const struct process_epoch *part,
                          const struct scope_epoch *scope)
{
    struct chronicle *chronicle = entry->chronicle;
    const struct stretch *step = &chronicle->steps.stretches.items[annals_now(&chronicle->steps)];
    const struct scope_total *before =
        table_find(&step->scopes, (uint64_t)entry->process << 32 | scope->scope);
    struct owner *owner = entry->owner;
    size_t kept = 0;

    if (before && scope->total.peak <= before->figures.peak)
        return;
    array_each (cell, &owner->call_peaks)
        if (cell->detail != scope->scope)
            owner->call_peaks.items[kept++] = *cell;
    owner->call_peaks.count = kept;
    array_each (count, &part->counts) {
        uint32_t row = count->metric == METRIC_CALL_PEAK ? row_of(chronicle, count->stack) : NO_ROW;

        if (row == NO_ROW || chronicle->rows.stacks.items[row].scope != scope->scope)
            continue;
        struct cell *cell = array_add(&owner->call_peaks);
        *cell = cell_of(CELL_CALL_PEAK, entry->process, row, quantity_of(count));
        cell->detail = scope->scope;
    }
}

static void empty_heap(const struct entry *entry, bool with_mappings)
{
    array_each (row, &entry->owner->rows.list) {
        struct holding *holding = open_holding(entry, *row);

        births_empty(&holding->heap, &entry->chronicle->steps);
        if (with_mappings)
            births_empty(&holding->mappings, &entry->chronicle->steps);
    }
}

static struct entry open_entry(struct chronicle *chronicle, uint32_t process, uint32_t epoch)
{
    struct owner *owner = table_put(&chronicle->owners, process);

    if (!owner->is_present)
        *array_add(&chronicle->present.list) = process;
    owner->is_present = true;
    owner->survivors.count = 0;
    return (struct entry){chronicle, owner, process, epoch, false};
}

static void note_memory(const struct entry *entry, const struct process_epoch *part)
{
    struct owner *owner = entry->owner;

    if (part->memory.rss)
        owner->memory = part->memory;
    owner->ended |= part->ended;
}

/* An exec frees the whole heap of the program before it. */
static void follow_exec(struct chronicle *chronicle, uint32_t id, uint32_t epoch)
{
    const struct catalog *catalog = &chronicle->replay->catalog;
    const struct process_definition *process = catalog_process(catalog, id);
    const struct process_definition *parent = catalog_process(catalog, process->parent);

    if (parent && parent->pid == process->pid && table_find(&chronicle->owners, parent->id)) {
        struct entry entry = open_entry(chronicle, parent->id, epoch);

        empty_heap(&entry, true);
    }
}

void chronicle_add_counts(struct chronicle *chronicle, const struct process_epoch *part,
                          uint32_t epoch)
{
    const unsigned leaving = 1U << METRIC_FREE | 1U << METRIC_UNTRACKED | 1U << METRIC_UNMAPPED;

    if (!table_find(&chronicle->owners, part->process))
        follow_exec(chronicle, part->process, epoch);

    struct entry entry = open_entry(chronicle, part->process, epoch);
    struct owner *owner = entry.owner;
    entry.windowed = heap_mode_has(part->mode, MODE_USES_WINDOWS);
    if (!owner->peak_epoch || part->peak_actual > owner->peak) {
        owner->peak_epoch = epoch;
        owner->peak = part->peak_actual;
    }
    add_counts(&entry, part, ~(leaving | 1U << METRIC_BASE));
    add_counts(&entry, part, leaving);
    if (part->rebased) {
        empty_heap(&entry, false);
        add_counts(&entry, part, 1U << METRIC_BASE);
    }
    array_each (scope, &part->scopes)
        add_call_peak(&entry, part, scope);
    note_memory(&entry, part);
}

void chronicle_note_reset(struct chronicle *chronicle, uint32_t process, uint32_t epoch)
{
    struct owner *owner = table_find(&chronicle->owners, process);

    if (owner)
        owner->reset_in = epoch;
}

static void close_holding(struct chronicle *chronicle, struct holding *holding)
{
    struct cell_key key = holding->heap.cell;
    const struct owner *owner = table_find(&chronicle->owners, key.process);
    struct quantity way =
        holding->peak_epoch == owner->peak_epoch ? holding->at_peak : holding->heap.live;

    quantity_add(&way, holding->at_start, -1);

    struct cell cell = cell_of(CELL_TO_PEAK, key.process, key.row, way);
    annals_add(&chronicle->steps, &cell);
    holding->has_moved = false;
}

static void close_owner(struct annals *steps, uint32_t process, struct owner *owner)
{
    struct memory_use memory = owner->memory;
    struct cell heap = {.kind = CELL_HEAP,
                        .row = process,
                        .values = {owner->peak_epoch ? (double)owner->peak : -1,
                                   (double)memory.anonymous + (double)memory.swapped,
                                   (double)memory.data, owner->ended}};

    annals_add(steps, &heap);
    array_each (cell, &owner->survivors)
        annals_add(steps, cell);
    array_each (cell, &owner->call_peaks)
        annals_add(steps, cell);
    owner->call_peaks.count = 0;
    owner->peak_epoch = 0;
    owner->is_present = false;
}

void chronicle_close_step(struct chronicle *chronicle)
{
    array_each (row, &chronicle->moved.list)
        close_holding(chronicle, &chronicle->holdings.items[*row]);
    array_each (id, &chronicle->present.list)
        close_owner(&chronicle->steps, *id, table_find(&chronicle->owners, *id));
    chronicle->moved.list.count = chronicle->present.list.count = 0;

    uint32_t *indexes = annals_close(&chronicle->steps);
    if (!indexes)
        return;
    array_each (holding, &chronicle->holdings) {
        births_renumber(&holding->heap, indexes);
        births_renumber(&holding->mappings, indexes);
    }
    free(indexes);
}
