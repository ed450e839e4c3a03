#include "report/html/timeline_data.h"

#include <stdlib.h>
#include <sys/param.h>

#define MOST_STEPS 600
#define MOST_POINTS 1200
/* These bound the memory and the file: a cell takes 80 bytes of one and about 8 of the other. */
#define STEP_CELLS 1600000
#define STEP_CELLS_PER_STACK 16
#define POINT_CELLS 150000

static void add_to_both(struct chronicle *chronicle, struct cell cell)
{
    annals_add(&chronicle->steps, &cell);
    annals_add(&chronicle->points, &cell);
}

static bool has_mode(const struct period_figures *figures, enum heap_mode mode)
{
    return figures->modes >> mode & 1;
}

static double *left_by(struct chronicle *chronicle, int32_t pid)
{
    return table_put(&chronicle->left, (uint32_t)pid);
}

/* What a process held at its end stays in the live heap. A pid can end more than once. */
static void note_end(struct chronicle *chronicle, const struct process_totals *totals)
{
    double live = (double)totals_live(totals).actual, before = *left_by(chronicle, totals->pid);

    *left_by(chronicle, totals->pid) = live;
    *left_by(chronicle, 0) += live - before;
}

/* A page has no use for the figures of the interval. Cleared here, they are those of one epoch. */
static void add_totals(struct chronicle *chronicle, struct process_totals *totals, bool lost)
{
    struct period_figures figures = totals->over[PERIOD_INTERVAL];
    struct events cpu = figures_activity(&figures, METRIC_CPU);
    struct quantity live = totals_live(totals);
    uint32_t pid = (uint32_t)totals->pid;
    struct cell held = cell_of(CELL_HELD, 0, pid, live);
    struct cell gaps = {.kind = CELL_GAPS,
                        .row = pid,
                        .values = {(double)figures.stopped_ns, totals_is_unmeasured(totals),
                                   pid ? 0 : *left_by(chronicle, 0)}};

    totals->over[PERIOD_INTERVAL] = (struct period_figures){0};
    held.values[VALUE_EXTRA] = live.ceiling;
    add_to_both(chronicle, held);
    add_to_both(chronicle, cell_of(CELL_ALLOCATED, 0, pid, figures.allocated));
    add_to_both(chronicle, gaps);
    add_to_both(
        chronicle,
        (struct cell){.kind = CELL_STATE,
                      .row = pid,
                      .values = {(double)figures.peak_actual, (double)figures.sample_bytes,
                                 has_mode(&figures, HEAP_EXACT), has_mode(&figures, HEAP_SAMPLED),
                                 has_mode(&figures, HEAP_WINDOWED), lost,
                                 (double)totals->memory.rss}});
    add_to_both(
        chronicle,
        (struct cell){.kind = CELL_WORK,
                      .row = pid,
                      .values = {(double)figures.cost_ns, (double)figures.work_ns,
                                 (double)figures.windows, (double)cpu.value, (double)cpu.count,
                                 (double)figures.events, (double)figures.failed_allocations,
                                 (double)figures.by_ending[STACK_WHOLE]}});
}

static void add_sizes(struct annals *steps, int32_t pid, const struct size_histogram *sizes)
{
    for (uint32_t i = 0; sizes && i < SIZE_CLASSES; i++) {
        struct size_class requested = sizes->requested[i], actual = sizes->actual[i];

        if (requested.blocks || actual.blocks)
            annals_add(steps,
                       &(struct cell){.kind = CELL_SIZES,
                                      .row = (uint32_t)pid,
                                      .detail = i,
                                      .values = {(double)requested.blocks, (double)requested.bytes,
                                                 (double)actual.blocks, (double)actual.bytes}});
    }
}

static void add_scope(struct annals *steps, const struct process_definition *process,
                      const struct scope_epoch *scope)
{
    struct scope_total total = {
        .scope = scope->scope, .calls = scope->calls, .figures = scope->total};

    annals_add_scope(steps, process->id, &total);
    array_each (call, &scope->worst) {
        total = (struct scope_total){.scope = scope->scope};
        for (size_t order = 0; order < CALL_ORDER_COUNT; order++)
            total.worst[order] = (struct worst_calls){{{*call, scope->scope, process->pid}}, 1};
        annals_add_scope(steps, process->id, &total);
    }
}

static void add_part(struct chronicle *chronicle, const struct process_epoch *part, uint32_t epoch)
{
    struct replay *replay = chronicle->replay;
    const struct process_definition *process = catalog_process(&replay->catalog, part->process);
    struct process_totals *totals = table_find(&replay->aggregator.by_pid, (uint32_t)process->pid);
    const char *wanted = replay->selection.scope;

    if (!totals)
        return;
    if (totals->ended)
        note_end(chronicle, totals);
    add_totals(chronicle, totals, false);
    chronicle_add_counts(chronicle, part, epoch);
    add_sizes(&chronicle->steps, process->pid, part->sizes);
    array_each (scope, &part->scopes)
        if (!wanted || catalog_scope_is(&replay->catalog, scope->scope, wanted))
            add_scope(&chronicle->steps, process, scope);
}

static void add_epoch(void *context, const struct epoch *epoch)
{
    struct chronicle *chronicle = context;
    struct aggregator *aggregator = &chronicle->replay->aggregator;
    uint64_t lost = 0;

    if (epoch->number >= aggregator->filter.epochs.first) {
        if (annals_is_full(&chronicle->steps))
            chronicle_close_step(chronicle);
        if (annals_is_full(&chronicle->points))
            free(annals_close(&chronicle->points));
    }
    annals_extend(&chronicle->steps, epoch);
    annals_extend(&chronicle->points, epoch);
    array_each (part, &epoch->processes)
        add_part(chronicle, part, epoch->number);
    array_each (mark, &epoch->marks)
        if (mark->kind == MARK_RESET)
            chronicle_note_reset(chronicle, mark->process, epoch->number);
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        lost += aggregator->losses[loss];
    add_totals(chronicle, &aggregator->all, lost != chronicle->lost);
    chronicle->lost = lost;
}

int chronicle_run(struct chronicle *chronicle, struct replay *replay, struct error *error)
{
    *chronicle = (struct chronicle){.replay = replay, .left = TABLE_OF(double)};
    rows_init(&chronicle->rows, &replay->catalog, replay->selection.split_threads);
    annals_init(&chronicle->steps, MOST_STEPS,
                MAX(STEP_CELLS, STEP_CELLS_PER_STACK * replay->catalog.stacks.count));
    annals_init(&chronicle->points, MOST_POINTS, POINT_CELLS);
    chronicle_init_counts(chronicle);
    replay_keep_all_views(replay);

    int result = replay_run(replay, add_epoch, chronicle, error);
    chronicle_close_step(chronicle);
    free(annals_close(&chronicle->points));
    return result;
}

void chronicle_free(struct chronicle *chronicle)
{
    chronicle_free_counts(chronicle);
    annals_free(&chronicle->points);
    annals_free(&chronicle->steps);
    rows_free(&chronicle->rows);
    table_free(&chronicle->left);
}
