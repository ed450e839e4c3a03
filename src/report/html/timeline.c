#include "report/html/timeline.h"

#include <stdlib.h>
#include <sys/param.h>

#define MOST_STEPS 600
#define MOST_POINTS 1200
/* These bound the memory and the file: a cell takes 80 bytes of one and about 8 of the other. */
#define STEP_CELLS 1600000
#define STEP_CELLS_PER_STACK 16
#define POINT_CELLS 150000

static void add_to_both(struct timeline *timeline, struct cell cell)
{
    time_buckets_add(&timeline->steps, &cell);
    time_buckets_add(&timeline->points, &cell);
}

static bool has_mode(const struct period_figures *figures, enum heap_mode mode)
{
    return figures->modes & HEAP_MODE_BIT(mode);
}

static double *left_by(struct timeline *timeline, int32_t pid)
{
    return table_put(&timeline->left, (uint32_t)pid);
}

/* What a process held at its end stays in the live heap. A pid can end more than once. */
static void note_end(struct timeline *timeline, const struct process_totals *totals)
{
    double live = (double)totals_live(totals).actual, before = *left_by(timeline, totals->pid);

    *left_by(timeline, totals->pid) = live;
    *left_by(timeline, 0) += live - before;
}

/* A page has no use for the figures of the interval. Cleared here, they are those of one epoch. */
static void add_totals(struct timeline *timeline, struct process_totals *totals, bool lost)
{
    struct period_figures figures = totals->over[PERIOD_INTERVAL];
    struct events cpu = figures_activity(&figures, METRIC_CPU);
    struct quantity live = totals_live(totals);
    uint32_t pid = (uint32_t)totals->pid;
    struct cell gaps = {.key = {.kind = CELL_GAPS, .row = pid},
                        .values = {(double)figures.stopped_ns, totals_is_unmeasured(totals),
                                   pid ? 0 : *left_by(timeline, 0)}};

    totals->over[PERIOD_INTERVAL] = (struct period_figures){0};
    add_to_both(timeline,
                cell_of((struct cell_key){.kind = CELL_HELD, .row = pid}, live, live.ceiling));
    add_to_both(timeline, cell_of((struct cell_key){.kind = CELL_ALLOCATED, .row = pid},
                                  figures.allocated, 0));
    add_to_both(timeline, gaps);
    add_to_both(
        timeline,
        (struct cell){.key = {.kind = CELL_STATE, .row = pid},
                      .values = {(double)figures.peak_actual, (double)figures.sample_bytes,
                                 has_mode(&figures, HEAP_EXACT), has_mode(&figures, HEAP_SAMPLED),
                                 has_mode(&figures, HEAP_WINDOWED), lost,
                                 (double)totals->memory.rss}});
    add_to_both(timeline, (struct cell){.key = {.kind = CELL_WORK, .row = pid},
                                        .values = {(double)figures.cost_ns, (double)figures.work_ns,
                                                   (double)figures.windows, (double)cpu.value,
                                                   (double)cpu.count, (double)figures.events,
                                                   (double)figures.failed_allocations,
                                                   (double)figures.by_ending[STACK_WHOLE]}});
}

static void add_sizes(struct time_buckets *steps, int32_t pid, const struct size_histogram *sizes)
{
    for (uint32_t i = 0; sizes && i < SIZE_CLASSES; i++) {
        struct size_class requested = sizes->requested[i], actual = sizes->actual[i];

        if (requested.blocks || actual.blocks)
            time_buckets_add(
                steps,
                &(struct cell){.key = {.kind = CELL_SIZES, .row = (uint32_t)pid, .detail = i},
                               .values = {(double)requested.blocks, (double)requested.bytes,
                                          (double)actual.blocks, (double)actual.bytes}});
    }
}

static void add_part(struct timeline *timeline, const struct process_epoch *part)
{
    struct replay *replay = timeline->replay;
    const struct process_definition *process = catalog_process(&replay->catalog, part->process);
    struct process_totals *totals = table_find(&replay->aggregator.by_pid, (uint32_t)process->pid);
    const char *wanted = replay->selection.scope;

    if (!totals)
        return;
    if (totals->ended)
        note_end(timeline, totals);
    add_totals(timeline, totals, false);
    stack_cells_add(timeline->stack_cells, part);
    if (part->scan && aggregator_current(&replay->aggregator).is_selected)
        page_scans_add(&timeline->scans, process, replay->aggregator.epoch, part->scan);
    add_sizes(&timeline->steps, process->pid, part->sizes);
    array_each (scope, &part->scopes) {
        struct scope_total total = scope_total_of(scope, process->pid);

        if (!wanted || catalog_scope_is(&replay->catalog, scope->scope, wanted))
            time_buckets_add_scope(&timeline->steps, process->id, &total);
    }
}

static void add_epoch(void *context, const struct epoch *epoch)
{
    struct timeline *timeline = context;
    struct aggregator *aggregator = &timeline->replay->aggregator;
    uint64_t lost = 0;

    if (epoch->number >= aggregator->filter.epochs.first) {
        if (time_buckets_is_full(&timeline->steps))
            stack_cells_close_bucket(timeline->stack_cells);
        if (time_buckets_is_full(&timeline->points))
            free(time_buckets_close(&timeline->points));
    }
    time_buckets_extend(&timeline->steps, epoch);
    time_buckets_extend(&timeline->points, epoch);
    if (timeline->replay->takes_earlier_scans &&
        epoch->number == timeline->replay->facts.base_epoch)
        page_scans_add_kept(&timeline->scans, aggregator);
    array_each (part, &epoch->processes)
        add_part(timeline, part);
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        lost += aggregator->losses[loss];
    add_totals(timeline, &aggregator->all, lost != timeline->lost);
    timeline->lost = lost;
}

int timeline_run(struct timeline *timeline, struct replay *replay, struct error *error)
{
    *timeline = (struct timeline){.replay = replay, .left = TABLE_OF(double)};
    stack_rows_init(&timeline->rows, &replay->catalog, replay->selection.split_threads);
    time_buckets_init(&timeline->steps, MOST_STEPS,
                      MAX(STEP_CELLS, STEP_CELLS_PER_STACK * replay->catalog.stacks.count));
    time_buckets_init(&timeline->points, MOST_POINTS, POINT_CELLS);
    timeline->stack_cells = stack_cells_new(replay, &timeline->rows, &timeline->steps);
    replay_keep_all_views(replay);

    int result = replay_run(replay, add_epoch, timeline, error);
    stack_cells_close_bucket(timeline->stack_cells);
    free(time_buckets_close(&timeline->points));
    return result;
}

void timeline_free(struct timeline *timeline)
{
    stack_cells_free(timeline->stack_cells);
    time_buckets_free(&timeline->points);
    time_buckets_free(&timeline->steps);
    stack_rows_free(&timeline->rows);
    page_scans_free(&timeline->scans);
    table_free(&timeline->left);
}
