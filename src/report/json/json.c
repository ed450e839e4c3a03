/* Field names are a contract: add to them, never change them. */
#include "report/export.h"
#include "report/json/lists.h"

#include <math.h>
#include <stdlib.h>

#define JSON_VERSION 1

static void set_cost(json_t *object, const struct aggregator *aggregator,
                     const struct process_totals *totals, enum period period)
{
    set_real(object, "overhead", aggregator_overhead(aggregator, totals, period));
    set_number(object, "windows", totals->over[period].windows);
}

static void add_figures(json_t *document, const char *key, const struct aggregator *aggregator,
                        const struct process_totals *totals, enum period period)
{
    if (!aggregator_has_heap(aggregator)) {
        set_text(document, key, NULL);
        return;
    }

    json_t *object = add_object(document, key);
    const struct figures *figures = &totals->over[period];
    struct quantity peak = quantity_sampled(figures->peak_actual, figures->sample_bytes);
    bool continuous = !figures_have_windows(figures), exact = !figures_are_estimates(figures);
    bool looked = continuous || figures->windows || figures->allocated.blocks;

    set_flag(object, "estimate", !exact || totals->survivors.samples);
    set_flag(object, "shares_only", quantity_is_vague(figures->allocated));
    set_cost(object, aggregator, totals, period);
    set_known(object, "sample_bytes", figures->sample_bytes, figures->sample_bytes);
    set_known(object, "samples", figures->allocated.samples, !exact);
    set_quantity(object, (const char *[]){"allocations", "allocated_requested", "allocated_actual"},
                 figures->allocated, looked);
    set_quantity(object, (const char *[]){"frees", "freed_requested", "freed_actual"},
                 figures->freed, continuous);
    set_quantity(object, (const char *[]){"live_blocks", "live_requested", "live_actual"},
                 totals_live(totals), !totals_is_unmeasured(totals));
    set_known(object, "older_frees", figures->older_frees, exact);
    set_known(object, "failed_allocations", figures->failed_allocations, exact);
    set_known(object, "largest_request", figures->largest_request, exact);
    if (looked) {
        set_figure(object, "temporary_allocations", figures->temporary, figures->temporary.blocks);
        set_figure(object, "whole_stack_allocations", figures->allocated,
                   (int64_t)figures->by_ending[STACK_WHOLE]);
    } else {
        set_known(object, "temporary_allocations", 0, false);
        set_known(object, "whole_stack_allocations", 0, false);
    }
    if (continuous) {
        set_figure(object, "peak_actual", peak, peak.actual);
        set_number(object, "growth_actual", figures->growth.actual);
    } else {
        set_known(object, "peak_actual", 0, false);
        set_known(object, "growth_actual", 0, false);
    }
    if (continuous && json_object_get(object, "ranges"))
        set_range(json_object_get(object, "ranges"), "growth_actual",
                  totals_growth_range(totals, period));

    json_t *cut = add_object(object, "truncated_allocations");
    for (int ending = 0; ending < STACK_ENDING_COUNT; ending++)
        if (ending != STACK_WHOLE && figures->by_ending[ending])
            set_number(cut, ending_terms[ending].name, figures->by_ending[ending]);
}

/* NULL, and a null field, if the source was not recorded. */
static json_t *add_source(json_t *document, const char *key, const struct aggregator *aggregator,
                          enum source source)
{
    if (sampling_has(&aggregator->sampling, source))
        return add_object(document, key);
    set_text(document, key, NULL);
    return NULL;
}

static void set_activity(json_t *document, const struct aggregator *aggregator,
                         const struct process_totals *totals, enum period period)
{
    static const struct {
        const char *key;
        enum source source;
    } fields[ACTIVITY_COUNT] = {
        [ACTIVITY_CPU] = {"cpu", SOURCE_CPU},
        [ACTIVITY_OFF_CPU] = {"off_cpu", SOURCE_WALL},
        [ACTIVITY_FAULTS] = {"faults", SOURCE_FAULTS},
    };
    const struct sampling *sampling = &aggregator->sampling;
    const struct figures *figures = &totals->over[period];

    for (int i = 0; i < ACTIVITY_COUNT; i++) {
        json_t *object = add_source(document, fields[i].key, aggregator, fields[i].source);

        if (!object)
            continue;
        set_amount(object, fields[i].source, activity_quantity(sampling, i, figures->activity[i]));
        if (i != ACTIVITY_CPU)
            continue;
        set_number(object, "whole_stack_samples", figures->whole_cpu_samples);
        set_text(object, "sampler", cpu_mode_terms[sampling->cpu].name);
        set_number(object, "frequency", sampling->frequency);
    }

    json_t *mapped = add_source(document, "mmap", aggregator, SOURCE_MAPPINGS);
    if (mapped) {
        set_amount(mapped, SOURCE_MAPPINGS, totals->mapped);
        set_number(mapped, "growth_bytes", figures->mapped_growth);
    }
}

static void set_ranking(json_t *document, const struct aggregator *aggregator, enum period period,
                        enum ranking ranking, unsigned top)
{
    json_t *list = json_array();
    struct ranked ranked;

    aggregator_rank(aggregator, period, ranking, &ranked);
    for (size_t i = 0; i < ranked.list.count && (!top || i < top); i++) {
        const struct process_totals *totals = ranked.list.items[i];
        json_t *object = json_object();

        set_owner(object, catalog_process(aggregator->catalog, totals->process));
        set_known(object, "cpu_ns", totals->over[period].activity[ACTIVITY_CPU].value,
                  sampling_has(&aggregator->sampling, SOURCE_CPU));
        set_number(object, "memory_growth", totals->over[period].memory_growth);
        set_number(object, "rss", totals->memory.rss);
        json_array_append_new(list, object);
    }
    json_object_set_new(document,
                        ranking == RANK_BY_CPU ? "processes_by_cpu" : "processes_by_growth", list);
    array_free(&ranked.list);
}

static void set_events(json_t *document, const struct aggregator *aggregator,
                       const struct figures *figures)
{
    bool known =
        figures->events && aggregator_has_heap(aggregator) && !figures_have_windows(figures);
    double events = known ? (double)figures->events : NAN;

    set_number(document, "events", figures->events);
    set_real(document, "growth_per_event_requested", (double)figures->growth.requested / events);
    set_real(document, "growth_per_event_actual", (double)figures->growth.actual / events);
}

/* The fields that an interval's line and a report share. */
static json_t *document_new(const struct aggregator *aggregator,
                            const struct process_totals *totals, enum period period,
                            uint64_t start_unix_ns, unsigned top)
{
    json_t *document = json_object(), *modes = json_array();

    set_number(document, "version", JSON_VERSION);
    set_number(document, "recording_start_unix_ms", start_unix_ns / NS_PER_MS);
    set_number(document, "start_ns", aggregator->spans[period].start_ns);
    set_number(document, "end_ns", aggregator->spans[period].end_ns);
    set_number(document, "stopped_ns", totals->over[period].stopped_ns);
    json_object_set_new(document, "pid", totals->pid ? json_integer(totals->pid) : json_null());
    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++)
        if (totals->over[period].modes >> mode & 1)
            json_array_append_new(modes, json_string(heap_mode_name(mode)));
    json_object_set_new(document, "heap_modes", modes);
    set_flag(document, "estimate", figures_are_estimates(&totals->over[period]));

    set_cost(document, aggregator, totals, period);

    json_t *losses = add_object(document, "losses");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (aggregator->losses[loss])
            set_number(losses, loss_terms[loss].name, aggregator->losses[loss]);
    set_flag(document, "incomplete", aggregator_is_incomplete(aggregator, SOURCE_HEAP));
    set_deaths(document, &aggregator->deaths, totals->pid);
    add_figures(document, "totals", aggregator, totals, PERIOD_SELECTED);

    json_t *memory = add_object(document, "memory");
    set_number(memory, "rss", totals->memory.rss);
    set_number(memory, "anonymous", totals->memory.anonymous);
    set_number(memory, "swapped", totals->memory.swapped);
    set_number(memory, "data", totals->memory.data);

    struct rss_parts parts = aggregator_rss_parts(aggregator, totals);
    set_known(memory, "traced_heap", parts.heap, aggregator_has_heap(aggregator));
    set_known(memory, "other_mappings", parts.mappings, aggregator->sampling.mappings);
    set_number(memory, "files", parts.files);
    set_number(memory, "rest", parts.rest);
    set_activity(document, aggregator, totals, period);
    set_known(document, "min_size", aggregator->sampling.min_size, aggregator->sampling.min_size);
    set_known(document, "max_size", aggregator->sampling.max_size, aggregator->sampling.max_size);
    set_events(document, aggregator, &totals->over[period]);
    set_sizes(document, totals_sizes(totals, period));
    if (aggregator->sampling.whole_machine && !totals->pid) {
        set_ranking(document, aggregator, period, RANK_BY_CPU, top);
        set_ranking(document, aggregator, period, RANK_BY_GROWTH, top);
    }
    return document;
}

static void set_search(json_t *document, const struct leak_search *search)
{
    json_t *smallest = add_object(document, "smallest_leak");

    set_flag(smallest, "too_short", !search->judged);
    set_real(smallest, "seconds", search->judged ? search->seconds : NAN);
    set_known(smallest, "blocks", search->blocks, search->blocks);
    set_known(smallest, "bytes", whole_number(search->bytes), search->bytes > 0);
    set_known(smallest, "one_in_allocations", whole_number(search->one_in), search->one_in > 0);
    set_known(smallest, "large_block_bytes", LARGE_BLOCK_BYTES, search->large_blocks);
    set_real(document, "unexplained_rss_per_second",
             search->unexplained_rate > 0 ? search->unexplained_rate : NAN);
    set_real(document, "unattributed_rss_per_second",
             search->unattributed_rate > 0 ? search->unattributed_rate : NAN);
}

static struct profile_request request_of(const struct interval_row *row, enum measure measure)
{
    return (struct profile_request){
        .measure = measure, .pid = row->totals->pid, .suppressions = row->suppressions};
}

static void write_ranking(FILE *out, const char *key, const struct interval_row *row,
                          enum measure measure)
{
    struct profile_request request = request_of(row, measure);
    enum source source = measure_source(measure);
    bool known = source == SOURCE_HEAP ? aggregator_has_heap(row->aggregator)
                                       : sampling_has(&row->aggregator->sampling, source);
    struct profile profile;

    if (!known || (measure == MEASURE_INTERVAL_GROWTH &&
                   figures_have_windows(&row->totals->over[PERIOD_INTERVAL]))) {
        fprintf(out, ",\"%s\":null", key);
        return;
    }
    profile_build(row->aggregator, &request, &profile);
    write_stacks(out, key, &profile, row->top, 0);
    profile_free(&profile);
}

void json_write_row(FILE *out, const struct interval_row *row)
{
    json_t *document =
        document_new(row->aggregator, row->totals, PERIOD_INTERVAL, row->start_unix_ns, row->top);

    set_number(document, "number", row->aggregator->interval);
    add_figures(document, "interval", row->aggregator, row->totals, PERIOD_INTERVAL);

    struct profile_request request = request_of(row, MEASURE_LEAKS);
    struct profile leaks;
    profile_build(row->aggregator, &request, &leaks);
    set_suppressed(document, "suppressed_leaks", &leaks);
    if (aggregator_has_heap(row->aggregator))
        set_search(document, &leaks.search);
    write_opening(out, document);
    if (aggregator_has_heap(row->aggregator))
        write_stacks(out, "leaks", &leaks, row->top, 0);
    else
        fputs(",\"leaks\":null", out);
    profile_free(&leaks);
    write_ranking(out, "top_growth", row, MEASURE_INTERVAL_GROWTH);
    write_ranking(out, "top_alloc", row, MEASURE_INTERVAL_ALLOCATED);
    write_ranking(out, "top_cpu", row, MEASURE_INTERVAL_CPU);
    write_ranking(out, "top_wall", row, MEASURE_INTERVAL_WALL);
    write_ranking(out, "top_faults", row, MEASURE_INTERVAL_FAULTS);
    write_ranking(out, "top_mmap", row, MEASURE_INTERVAL_MAPPED);
    write_marks(out, row->aggregator, PERIOD_INTERVAL, row->totals->pid);
    write_scopes(out, row->aggregator, PERIOD_INTERVAL, row->totals->pid, NULL);
    fputs("}\n", out);
}

static int by_id(const void *left, const void *right)
{
    uint32_t one = *(const uint32_t *)left, other = *(const uint32_t *)right;

    return (one > other) - (one < other);
}

static json_t *processes_new(const struct aggregator *aggregator)
{
    uint32_t *ids = memory_new(aggregator->heaps.count + 1, sizeof(*ids));
    json_t *list = json_array();
    size_t count = 0;

    table_each (slot, &aggregator->heaps)
        ids[count++] = (uint32_t)table_key(&aggregator->heaps, slot);
    qsort(ids, count, sizeof(*ids), by_id);
    for (size_t i = 0; i < count; i++) {
        const struct process_definition *process = catalog_process(aggregator->catalog, ids[i]);
        json_t *object = json_object();

        set_number(object, "id", process->id);
        set_owner(object, process);
        set_text(object, "command_line", process->command_line);
        set_text(object, "allocator", *process->allocator ? process->allocator : NULL);
        set_flag(object, "actual_is_exact", process->actual_is_exact);
        set_flag(object, "from_start", process->from_start);
        json_array_append_new(list, object);
    }
    free(ids);
    return list;
}

static void write_whole_scope(FILE *out, const struct answer *answer)
{
    struct profile profiles[SCOPE_VIEW_COUNT];
    json_t *reports = json_object();
    struct calls shared = {0};

    answer_scope_profiles(answer, profiles);
    profiles_shared_calls(profiles, SCOPE_VIEW_COUNT, &shared);
    set_frames(reports, "shared_frames", answer->aggregator->catalog, &shared);
    fputs(",\"scope_reports\":", out);
    write_opening(out, reports);
    for (size_t i = 0; i < SCOPE_VIEW_COUNT; i++) {
        json_t *report = json_object();

        set_text(report, "weight", weight_name(profiles[i].weight));
        set_flag(report, "estimate", profiles[i].estimate);
        set_totals(report, &profiles[i]);
        fprintf(out, ",\"%s\":", view_name(scope_views[i]));
        write_opening(out, report);
        write_stacks(out, "stacks", &profiles[i], answer->top, shared.list.count);
        fputc('}', out);
        profile_free(&profiles[i]);
    }
    fputc('}', out);
    array_free(&shared.list);
}

void json_write_answer(FILE *out, const struct answer *answer)
{
    const struct aggregator *aggregator = answer->aggregator;
    const struct noted_mark *snapshot =
        aggregator_snapshot(aggregator, answer->selection->snapshot);
    struct process_totals totals = aggregator->all;

    totals.pid = answer->selection->pid;
    json_t *document = document_new(aggregator, &totals, PERIOD_SELECTED,
                                    answer->facts.start_unix_ns, answer->top);
    set_flag(document, "finished", answer->facts.finished);
    set_flag(document, "estimate", answer->profile->estimate);
    set_flag(document, "incomplete", answer->profile->incomplete);
    json_object_set_new(document, "processes", processes_new(aggregator));
    set_text(document, "view", view_name(answer->selection->view));
    set_text(document, "weight", weight_name(answer->selection->weight));
    set_text(document, "scope", answer->selection->scope);
    json_object_set_new(document, "snapshot",
                        snapshot ? mark_new(aggregator, snapshot) : json_null());

    if (answer->selection->view == VIEW_LEAKS)
        set_search(document, &answer->profile->search);

    set_totals(document, answer->profile);
    write_opening(out, document);
    write_marks(out, aggregator, answer_marks_period(answer), 0);
    write_scopes(out, aggregator, PERIOD_SELECTED, 0, answer->selection->scope);
    write_stacks(out, "stacks", answer->profile, answer->top, 0);
    if (answer_is_of_whole_scope(answer))
        write_whole_scope(out, answer);
    fputs("}\n", out);
}
