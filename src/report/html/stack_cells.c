#include "report/html/stack_cells.h"
#include "model/cohort.h"
#include "model/common_calls.h"
#include "report/html/births.h"

#include <stdlib.h>

#define NO_ROW UINT32_MAX

/* What is live in the stacks of one row. */
struct live_row {
    uint32_t process; /* 0 until its process lists it */
    bool has_changed; /* in the open bucket */
    struct live_sum heap;
    struct quantity at_start; /* of the open bucket, if it has changed */
    struct quantity mapped;
    struct births heap_births;
    struct births mapping_births;
    struct births survivor_births;
};

struct row_survivors {
    uint32_t row;
    struct epoch_range born;
    struct quantity amount;
};

struct live_process {
    uint32_t id;
    bool is_present;       /* in the open bucket */
    struct live_heap heap; /* its peak is that of the open bucket */
    struct id_list rows;
    ARRAY(struct row_survivors) survivors;
    struct id_list survivor_rows;  /* of those that the closed buckets add up to */
    ARRAY(struct cell) call_peaks; /* of the open bucket */
};

struct stack_cells {
    const struct replay *replay;
    struct stack_rows *rows;
    struct time_buckets *buckets;
    unsigned flow_metrics; /* a bit for each whose counts become cells as they are */
    struct profile_request request;
    struct stack_filter stack_filter;
    uint32_t *rows_by_stack;     /* by a stack's index; 0 until it is looked up */
    struct table rows_by_pair;   /* likewise, for the ids of two stacks */
    ARRAY(struct live_row) live; /* by row */
    struct id_list changed_rows; /* in the open bucket */
    struct table processes;      /* id to struct live_process */
    struct id_list present;      /* the processes of the open bucket */
};

struct stack_cells *stack_cells_new(const struct replay *replay, struct stack_rows *rows,
                                    struct time_buckets *buckets)
{
    struct stack_cells *cells = memory_new(1, sizeof(*cells));

    *cells = (struct stack_cells){
        .replay = replay,
        .rows = rows,
        .buckets = buckets,
        .flow_metrics = 1U << METRIC_ALLOC |
                        ~(live_heap_metrics() | 1U << METRIC_AT_PEAK | 1U << METRIC_CALL_PEAK),
        .request = replay_request(replay),
        .rows_by_stack = memory_new(replay->catalog.stacks.count + 1, sizeof(uint32_t)),
        .rows_by_pair = TABLE_OF(uint32_t),
        .processes = TABLE_OF(struct live_process),
    };
    stack_filter_init(&cells->stack_filter, &replay->catalog, &cells->request);
    return cells;
}

void stack_cells_free(struct stack_cells *cells)
{
    array_each (live, &cells->live) {
        array_free(&live->heap_births.list);
        array_free(&live->mapping_births.list);
        array_free(&live->survivor_births.list);
    }
    table_each (slot, &cells->processes) {
        struct live_process *process = table_value(&cells->processes, slot);

        array_free(&process->rows.list);
        array_free(&process->survivors);
        array_free(&process->survivor_rows.list);
        array_free(&process->call_peaks);
    }
    array_free(&cells->live);
    array_free(&cells->changed_rows.list);
    array_free(&cells->present.list);
    table_free(&cells->processes);
    table_free(&cells->rows_by_pair);
    free(cells->rows_by_stack);
    stack_filter_free(&cells->stack_filter);
    free(cells);
}

/* `known` keeps the answer, plus 2 so that NO_ROW is not 0 either. */
static uint32_t look_up(struct stack_cells *cells, const struct stack *stack, uint32_t *known)
{
    if (!*known) {
        /* Suppressed stacks get a row too, so that the page can say what they come to. */
        bool kept = stack_filter_admits(&cells->stack_filter, stack) &&
                    stack_filter_focuses(&cells->stack_filter, stack);

        *known = (kept ? stack_rows_add(cells->rows, stack) : NO_ROW) + 2;
    }
    return *known - 2;
}

static uint32_t row_of(struct stack_cells *cells, uint32_t id)
{
    const struct catalog *catalog = &cells->replay->catalog;
    const struct stack *stack = aggregator_find_stack(&cells->replay->aggregator, id);

    return stack ? look_up(cells, stack, &cells->rows_by_stack[stack - catalog->stacks.items])
                 : NO_ROW;
}

/* Of the calls that a free has in common with its allocation. */
static uint32_t common_row_of(struct stack_cells *cells, const struct count *count)
{
    const struct catalog *catalog = &cells->replay->catalog;
    const struct stack *freeing = catalog_stack(catalog, count->stack);
    const struct stack *origin = catalog_stack(catalog, count->origin);

    if (!freeing || !origin)
        return NO_ROW;

    uint32_t *known = table_put(&cells->rows_by_pair, (uint64_t)count->stack << 32 | count->origin);
    struct stack part = *known ? *origin : catalog_common_part(catalog, freeing, origin);
    return look_up(cells, &part, known);
}

static struct birth_cells cells_of(const struct stack_cells *cells, unsigned kind,
                                   const struct live_process *process, uint32_t row)
{
    return (struct birth_cells){cells->buckets, {.kind = kind, .process = process->id, .row = row}};
}

static void add_count(struct birth_cells place, const struct count *count)
{
    if (place.key.row == NO_ROW)
        return;
    if (cell_is_by_birth(place.key.kind)) {
        births_spread(place, count);
    } else {
        struct cell cell = cell_of(place.key, count->amount, 0);

        time_buckets_add(place.buckets, &cell);
    }
}

static void add_pair(struct stack_cells *cells, const struct live_process *process,
                     const struct count *count, unsigned common_kind, unsigned origin_kind)
{
    add_count(cells_of(cells, common_kind, process, common_row_of(cells, count)), count);
    add_count(cells_of(cells, origin_kind, process, row_of(cells, count->origin)), count);
}

/* Adds a count of a selected epoch to the views that are no running sum. */
static void add_flow(struct stack_cells *cells, const struct live_process *process, uint32_t row,
                     const struct count *count)
{
    if (count->metric == METRIC_FREED_BY && cells->replay->facts.sampling.free_stacks)
        add_pair(cells, process, count, CELL_FREED_COMMON, CELL_FREED_ORIGIN);
    if (count->metric == METRIC_CHURN)
        add_pair(cells, process, count, METRIC_CHURN, CELL_CHURN_ORIGIN);
    else if (cells->flow_metrics >> count->metric & 1)
        add_count(cells_of(cells, count->metric, process, row), count);
}

/* Gives a row, ready to be changed. */
static struct live_row *open_row(struct stack_cells *cells, struct live_process *process,
                                 uint32_t row)
{
    while (cells->live.count <= row)
        array_add(&cells->live);

    struct live_row *live = &cells->live.items[row];
    if (!live->process) {
        live->process = process->id;
        *array_add(&process->rows.list) = row;
    }
    if (!live->has_changed) {
        live->has_changed = true;
        live->at_start = live->heap.now;
        *array_add(&cells->changed_rows.list) = row;
    }
    live_sum_prepare(&live->heap, &process->heap);
    return live;
}

static void change_row(struct stack_cells *cells, struct live_process *process, uint32_t row,
                       struct live_change change)
{
    struct live_row *live = open_row(cells, process, row);
    const struct count *count = change.count;

    if (change.effect == LIVE_CHANGE_HEAP) {
        live_add(&live->heap.now, count->amount, change.sign);
        births_change(&live->heap_births, cells_of(cells, CELL_LIVE, process, row), count,
                      change.sign, &live->heap.now);
    } else if (change.effect == LIVE_CHANGE_MAPPINGS) {
        live_add(&live->mapped, count->amount, change.sign);
        births_change(&live->mapping_births, cells_of(cells, METRIC_MAPPED, process, row), count,
                      change.sign, &live->mapped);
    } else if (change.effect == LIVE_TO_PEAK) {
        quantity_add(&live->heap.at_peak, count->amount, 1);
    } else {
        *array_add(&process->survivors) =
            (struct row_survivors){row, count_births(count), count_survivors(count)};
    }
}

static void empty_rows(struct stack_cells *cells, struct live_process *process, bool of_mappings)
{
    array_each (row, &process->rows.list) {
        struct live_row *live = open_row(cells, process, *row);

        *(of_mappings ? &live->mapped : &live->heap.now) = (struct quantity){0};
        births_empty(of_mappings ? &live->mapping_births : &live->heap_births,
                     cells_of(cells, of_mappings ? METRIC_MAPPED : CELL_LIVE, process, *row));
    }
}

static void apply_changes(struct stack_cells *cells, struct live_process *process,
                          struct live_changes changes)
{
    bool selected = time_buckets_now(cells->buckets);

    if (!process->is_present)
        *array_add(&cells->present.list) = process->id;
    process->is_present = true;
    for (struct live_change change; live_changes_next(&changes, &change);) {
        if (change.effect == LIVE_DROP_SURVIVORS) {
            process->survivors.count = 0;
        } else if (!change.count) {
            empty_rows(cells, process, change.effect == LIVE_EMPTY_MAPPINGS);
        } else {
            uint32_t row = row_of(cells, change.count->stack);

            if (row != NO_ROW && change.effect != LIVE_UNCHANGED)
                change_row(cells, process, row, change);
            if (selected)
                add_flow(cells, process, row, change.count);
        }
    }
}

/* Keeps the stacks of a scope's call if it went higher than all before it in the open bucket. */
static void add_call_peak(struct stack_cells *cells, struct live_process *process,
                          const struct process_epoch *part, const struct scope_epoch *scope)
{
    const struct time_bucket *open = &cells->buckets->list.items[time_buckets_now(cells->buckets)];
    const struct scope_total *before =
        table_find(&open->scopes, (uint64_t)process->id << 32 | scope->scope);
    size_t kept = 0;

    if (before && scope->total.peak <= before->figures.peak)
        return;
    array_each (cell, &process->call_peaks)
        if (cell->key.detail != scope->scope)
            process->call_peaks.items[kept++] = *cell;
    process->call_peaks.count = kept;
    array_each (count, &part->counts) {
        uint32_t row = count->metric == METRIC_CALL_PEAK ? row_of(cells, count->stack) : NO_ROW;
        struct cell_key key = {METRIC_CALL_PEAK, process->id, row, scope->scope};

        if (row != NO_ROW && cells->rows->stacks.items[row].scope == scope->scope)
            *array_add(&process->call_peaks) = cell_of(key, count->amount, 0);
    }
}

static const struct process_heap *aggregated(const struct stack_cells *cells, uint32_t process)
{
    return table_find(&cells->replay->aggregator.heaps, process);
}

void stack_cells_add(struct stack_cells *cells, const struct process_epoch *part)
{
    const struct catalog *catalog = &cells->replay->catalog;
    uint32_t epoch = cells->replay->aggregator.epoch;
    struct live_process *process = table_find(&cells->processes, part->process);

    if (!process) {
        struct live_process *replaced =
            table_find(&cells->processes,
                       live_heap_replaced_by(catalog, catalog_process(catalog, part->process)));

        if (replaced)
            apply_changes(cells, replaced, live_heap_exec());
        process = table_put(&cells->processes, part->process);
        process->id = part->process;
    }
    apply_changes(cells, process, live_heap_advance(&process->heap, part, epoch, true));
    process->heap.reset_in = aggregated(cells, part->process)->reducer.reset_in;
    array_each (scope, &part->scopes)
        add_call_peak(cells, process, part, scope);
}

static void close_row(struct stack_cells *cells, uint32_t row)
{
    struct live_row *live = &cells->live.items[row];
    const struct live_process *process = table_find(&cells->processes, live->process);
    struct quantity way = live_sum_at_peak(&live->heap, &process->heap);

    births_clamp(&live->heap_births, cells_of(cells, CELL_LIVE, process, row), &live->heap.now);
    births_clamp(&live->mapping_births, cells_of(cells, METRIC_MAPPED, process, row),
                 &live->mapped);
    quantity_add(&way, live->at_start, -1);

    struct cell cell = cell_of(cells_of(cells, METRIC_AT_PEAK, process, row).key, way, 0);
    if (process->heap.peak_epoch)
        time_buckets_add(cells->buckets, &cell);
    live->has_changed = false;
}

static void set_room(struct stack_cells *cells, uint32_t row, struct memory_use memory)
{
    time_buckets_add(cells->buckets,
                     &(struct cell){{.kind = CELL_ROOM, .row = row},
                                    {memory_resident(&memory), (double)memory.data}});
}

/* Puts the latest survivors in place of those before, so that their cells add up as others do. */
static void replace_survivors(struct stack_cells *cells, struct live_process *process)
{
    const struct process_heap *heap = aggregated(cells, process->id);

    array_each (row, &process->survivor_rows.list) {
        births_empty(&cells->live.items[*row].survivor_births,
                     cells_of(cells, METRIC_SURVIVOR, process, *row));
        set_room(cells, *row, (struct memory_use){0});
    }
    process->survivor_rows.list.count = 0;
    array_each (group, &process->survivors) {
        births_add_even(&cells->live.items[group->row].survivor_births,
                        cells_of(cells, METRIC_SURVIVOR, process, group->row), group->born,
                        group->amount);
        set_room(cells, group->row, heap->ended_in ? (struct memory_use){0} : heap->memory);
        *array_add(&process->survivor_rows.list) = group->row;
    }
}

static void close_process(struct stack_cells *cells, struct live_process *process)
{
    if (process->heap.peak_epoch)
        time_buckets_add(cells->buckets, &(struct cell){{.kind = CELL_HEIGHT, .row = process->id},
                                                        {(double)process->heap.peak_actual}});
    replace_survivors(cells, process);
    array_each (cell, &process->call_peaks)
        time_buckets_add(cells->buckets, cell);
    process->call_peaks.count = 0;
    process->heap.peak_epoch = 0;
    process->is_present = false;
}

void stack_cells_close_bucket(struct stack_cells *cells)
{
    array_each (row, &cells->changed_rows.list)
        close_row(cells, *row);
    array_each (id, &cells->present.list)
        close_process(cells, table_find(&cells->processes, *id));
    cells->changed_rows.list.count = cells->present.list.count = 0;

    uint32_t *indexes = time_buckets_close(cells->buckets);
    if (!indexes)
        return;
    array_each (live, &cells->live) {
        births_renumber(&live->heap_births, indexes);
        births_renumber(&live->mapping_births, indexes);
        births_renumber(&live->survivor_births, indexes);
    }
    free(indexes);
}
