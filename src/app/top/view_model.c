#include "app/top/view_model.h"
#include "analysis/labels.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct sheet_process process_of(const struct aggregator *aggregator,
                                       const struct process_totals *totals, enum period period)
{
    const struct process_definition *process =
        catalog_process(aggregator->catalog, totals->process);
    static const struct period_figures nothing;
    const struct period_figures *whole = &totals->over[PERIOD_SELECTED];
    bool idle =
        period == PERIOD_INTERVAL && totals->pid && totals->interval != aggregator->interval;

    return (struct sheet_process){
        .pid = totals->pid,
        .name = text_copy(process ? process->name : ""),
        .command_line = text_copy(process ? process->command_line : ""),
        .container = text_copy(container_of_cgroup(process ? process->cgroup : "").id),
        .ended = totals->ended,
        .figures = idle ? nothing : totals->over[period],
        .live = totals_live(totals),
        .peak = quantity_sampled(whole->peak_actual, whole->sample_bytes),
        .has_peak = !figures_have_windows(whole),
        .rss = totals->memory.rss,
        /* One interval may hold a window or none, which says little of the budget. */
        .overhead = aggregator_overhead(aggregator, totals, PERIOD_SELECTED),
    };
}

void sheet_take_summary(struct sheet *sheet, const struct aggregator *aggregator,
                        const struct sheet_order *order)
{
    enum period period = order->live ? PERIOD_INTERVAL : PERIOD_SELECTED;

    sheet_clear(sheet);
    sheet->taken = true;
    sheet->span = aggregator->spans[period];
    sheet->covered = aggregator->spans[order->recent ? PERIOD_INTERVAL : PERIOD_SELECTED];
    sheet->sampling = aggregator->sampling;
    sheet->has_heap = aggregator_has_heap(aggregator);
    sheet->attached = aggregator->attached;
    sheet->metric = views[order->view].metric;
    memcpy(sheet->losses, aggregator->losses, sizeof(sheet->losses));
    sheet->heap_incomplete = aggregator_is_incomplete(aggregator, METRIC_ALLOC);
    sheet->deaths = aggregator->deaths;
    notices_add_run(&sheet->notices, aggregator, period, true);
    for (int view = 0; view < VIEW_COUNT; view++)
        sheet->has_view[view] = aggregator_has_view(aggregator, view, order->request.scope, NULL);
    sheet->all = process_of(aggregator, &aggregator->all, period);
    sheet->all.pid = 0;
    table_each (slot, &aggregator->by_pid)
        *array_add(&sheet->processes) =
            process_of(aggregator, table_value(&aggregator->by_pid, slot), period);
}

struct copier {
    struct sheet *sheet;
    const struct catalog *catalog;
    struct table indexes; /* a name's number to 1 plus its index in the sheet */
    struct calls calls;
};

static char *place_of(const struct catalog *catalog, const struct call *call)
{
    const char *file = catalog_name(catalog, call->source.file);
    const struct catalog_module *module = catalog_module_of(catalog, call);

    return text_copy(file ? file : module ? module->path : "");
}

/* `call` is NULL for a stand-in. */
static void add_call(struct copier *copier, uint64_t key, const char *name, const struct call *call)
{
    struct sheet *sheet = copier->sheet;
    uint32_t *index = table_put(&copier->indexes, key);

    if (!*index) {
        *array_add(&sheet->functions) = (struct sheet_function){
            text_copy(name), call ? place_of(copier->catalog, call) : text_copy("")};
        *index = (uint32_t)sheet->functions.count;
    }
    *array_add(&sheet->calls) = *index - 1;
}

/* For a frame that is no call. Its key lies above those of the catalog's names. */
static void add_stand_in(struct copier *copier, const char *name)
{
    add_call(copier, hash_bytes(name, strlen(name), 0) | 1ULL << 32, name, NULL);
}

static void add_entry(struct copier *copier, const struct profile_entry *entry)
{
    const struct catalog *catalog = copier->catalog;
    struct sheet *sheet = copier->sheet;
    const char *root = label_of_root(entry->stack);
    size_t first = sheet->calls.count;

    catalog_calls(catalog, entry->stack, &copier->calls);
    if (entry->off_cpu)
        add_stand_in(copier, OFF_CPU_FRAME);
    array_each (call, &copier->calls.list)
        add_call(copier, call->source.function, catalog_name(catalog, call->source.function), call);
    if (root || first == sheet->calls.count)
        add_stand_in(copier, root ? root : NO_COMMON_FRAME);
    *array_add(&sheet->stacks) = (struct sheet_stack){
        {entry->amount, entry->suspicion.rate, entry->estimate, 1U << entry->suspicion.evidence},
        catalog_process(catalog, entry->stack->process)->pid,
        first,
        sheet->calls.count - first,
    };
}

static bool can_give(const struct aggregator *aggregator, const struct sheet_order *order,
                     const struct profile_request *request, struct error *why)
{
    if (!aggregator_has_view(aggregator, order->view, request->scope, why))
        return false;
    if (request->of_interval && view_needs_every_call(request->view, true) &&
        figures_have_windows(&aggregator->all.over[PERIOD_INTERVAL])) {
        error_set(why, -ENOTSUP,
                  "an interval's growth is not known: the heap is traced in windows");
        return !error_remedy(why, -ENOTSUP, "press i for the live heap, or run with --heap exact");
    }
    if (request->thread && view_is_of_heap(request->view) && !aggregator->sampling.heap_by_thread) {
        error_set(why, -ENOTSUP, "--thread needs the heap's stacks by thread");
        return !error_remedy(why, -ENOTSUP, "run with --by-thread");
    }
    return true;
}

void sheet_take_stacks(struct sheet *sheet, const struct aggregator *aggregator,
                       const struct sheet_order *order)
{
    struct copier copier = {sheet, aggregator->catalog, TABLE_OF(uint32_t), {{0}}};
    struct profile_request request = order->request;
    struct profile profile;

    request.view = order->view;
    request.of_interval = order->recent && views[order->view].interval_title;
    request.weight = WEIGHT_ACTUAL;
    request.split_threads = false;
    if (!can_give(aggregator, order, &request, &sheet->refusal))
        return;
    profile_build(aggregator, &request, &profile);
    sheet->estimate = profile.estimate;
    sheet->incomplete = profile.incomplete;
    sheet->vague = metrics[profile.metric].is_heap && quantity_is_vague(profile.total);
    sheet->ceiling = profile.total.ceiling;
    sheet->search = profile.search;
    sheet->suppressed_stacks = profile.suppressed_stacks;
    array_each (entry, &profile.entries)
        add_entry(&copier, entry);
    array_free(&copier.calls.list);
    table_free(&copier.indexes);
    profile_free(&profile);
}

const struct sheet_process *sheet_process(const struct sheet *sheet, int32_t pid)
{
    array_each (process, &sheet->processes)
        if (process->pid == pid)
            return process;
    return NULL;
}

static void free_process(struct sheet_process *process)
{
    free(process->name);
    free(process->command_line);
    free(process->container);
}

void sheet_clear(struct sheet *sheet)
{
    free_process(&sheet->all);
    array_each (process, &sheet->processes)
        free_process(process);
    array_each (function, &sheet->functions) {
        free(function->name);
        free(function->place);
    }
    array_free(&sheet->processes);
    array_free(&sheet->functions);
    array_free(&sheet->calls);
    array_free(&sheet->stacks);
    notices_free(&sheet->notices);
    *sheet = (struct sheet){0};
}
