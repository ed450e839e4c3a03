#include "app/top/view_model.h"
#include "analysis/labels.h"
#include "analysis/scan_findings.h"
#include "model/container.h"
#include "model/scan_words.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct view_process process_of(const struct aggregator *aggregator,
                                      const struct process_totals *totals, enum period period)
{
    const struct process_definition *process =
        catalog_process(aggregator->catalog, totals->process);
    static const struct period_figures nothing;
    const struct period_figures *whole = &totals->over[PERIOD_SELECTED];
    bool idle =
        period == PERIOD_INTERVAL && totals->pid && totals->interval != aggregator->interval;

    return (struct view_process){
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

static void take_scan(struct view_process *process, const struct aggregator *aggregator,
                      const struct suppressions *suppressions)
{
    struct scan_findings findings;

    if (scan_findings_take(aggregator, process->pid, suppressions, &findings)) {
        process->parts = words_memory_parts(&findings.last.summary);
        process->lost = scan_findings_lost_words(&findings);
        process->scan_ns = findings.last.latest_ns;
        process->has_lost = findings.lost.blocks;
    }
    scan_findings_free(&findings);
}

void view_model_take_summary(struct view_model *model, const struct aggregator *aggregator,
                             const struct profile_request *request, bool live)
{
    enum period period = live ? PERIOD_INTERVAL : PERIOD_SELECTED;

    view_model_clear(model);
    model->taken = true;
    model->span = aggregator->spans[period];
    model->covered = aggregator->spans[request->of_interval ? PERIOD_INTERVAL : PERIOD_SELECTED];
    model->sampling = aggregator->sampling;
    model->has_heap = aggregator_has_heap(aggregator);
    model->attached = aggregator->attached;
    model->view = request->view;
    memcpy(model->losses, aggregator->losses, sizeof(model->losses));
    model->heap_incomplete = aggregator_is_incomplete(aggregator, METRIC_ALLOC);
    model->deaths = aggregator->deaths;
    notices_add_run(&model->notices, aggregator, period, true);
    for (int view = 0; view < VIEW_COUNT; view++)
        model->has_view[view] = aggregator_has_view(aggregator, view, request->scope, NULL);
    model->all = process_of(aggregator, &aggregator->all, period);
    model->all.pid = 0;
    table_each (slot, &aggregator->by_pid)
        *array_add(&model->processes) =
            process_of(aggregator, table_value(&aggregator->by_pid, slot), period);
    take_scan(&model->all, aggregator, request->suppressions);
    array_each (process, &model->processes)
        take_scan(process, aggregator, request->suppressions);
}

struct copier {
    struct view_model *model;
    const struct catalog *catalog;
    struct table indexes; /* a name's number to 1 plus its index in the view model */
    struct calls calls;
};

static char *place_of(const struct catalog *catalog, const struct call *call)
{
    const char *file = catalog_name(catalog, call->source.file);
    const struct catalog_module *module = catalog_module_of(catalog, call);

    return text_copy(file     ? file
                     : module ? catalog_shown_path(catalog, call->process, module)
                              : "");
}

/* `call` is NULL for a frame that is no call. */
static void add_call(struct copier *copier, uint64_t key, const char *name, const struct call *call)
{
    struct view_model *model = copier->model;
    uint32_t *index = table_put(&copier->indexes, key);

    if (!*index) {
        *array_add(&model->functions) = (struct view_function){
            text_copy(name), call ? place_of(copier->catalog, call) : text_copy("")};
        *index = (uint32_t)model->functions.count;
    }
    *array_add(&model->calls) = *index - 1;
}

/* For a frame that is no call. Its key lies above those of the catalog's names. */
static void add_label_frame(struct copier *copier, const char *name)
{
    add_call(copier, hash_bytes(name, strlen(name), 0) | 1ULL << 32, name, NULL);
}

static void add_entry(struct copier *copier, const struct profile_entry *entry)
{
    const struct catalog *catalog = copier->catalog;
    struct view_model *model = copier->model;
    const char *root = label_of_root(entry->stack);
    size_t first = model->calls.count;

    catalog_calls(catalog, entry->stack, &copier->calls);
    if (entry->off_cpu)
        add_label_frame(copier, OFF_CPU_FRAME);
    array_each (call, &copier->calls.list)
        add_call(copier, call->source.function, catalog_name(catalog, call->source.function), call);
    if (root || first == model->calls.count)
        add_label_frame(copier, root ? root : NO_COMMON_FRAME);
    *array_add(&model->stacks) = (struct view_stack){
        {entry->amount, entry->suspicion.rate, entry->estimate, 1U << entry->suspicion.evidence},
        catalog_process(catalog, entry->stack->process)->pid,
        first,
        model->calls.count - first,
    };
}

static bool can_give(const struct aggregator *aggregator, const struct profile_request *request,
                     struct error *why)
{
    if (!aggregator_has_view(aggregator, request->view, request->scope, why))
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

void view_model_take_stacks(struct view_model *model, const struct aggregator *aggregator,
                            struct profile_request request)
{
    struct copier copier = {model, aggregator->catalog, TABLE_OF(uint32_t), {{0}}};
    struct profile profile;

    request.weight = WEIGHT_ACTUAL;
    request.split_threads = false;
    if (!can_give(aggregator, &request, &model->refusal))
        return;
    profile_build(aggregator, &request, &profile);
    model->estimate = profile.estimate;
    model->incomplete = profile.incomplete;
    model->vague = metrics[profile.metric].is_heap && quantity_is_vague(profile.total);
    model->ceiling = profile.total.ceiling;
    model->search = profile.search;
    model->suppressed_stacks = profile.suppressed_stacks;
    array_each (entry, &profile.entries)
        add_entry(&copier, entry);
    array_free(&copier.calls.list);
    table_free(&copier.indexes);
    profile_free(&profile);
}

const struct view_process *view_model_process(const struct view_model *model, int32_t pid)
{
    array_each (process, &model->processes)
        if (process->pid == pid)
            return process;
    return NULL;
}

static void free_process(struct view_process *process)
{
    free(process->name);
    free(process->command_line);
    free(process->container);
}

void view_model_clear(struct view_model *model)
{
    free_process(&model->all);
    array_each (process, &model->processes)
        free_process(process);
    array_each (function, &model->functions) {
        free(function->name);
        free(function->place);
    }
    array_free(&model->processes);
    array_free(&model->functions);
    array_free(&model->calls);
    array_free(&model->stacks);
    notices_free(&model->notices);
    *model = (struct view_model){0};
}
