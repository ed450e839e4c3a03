#include "report/json/json.h"
#include "report/json/marks.h"
#include "report/json/scans.h"
#include "report/json/stacks.h"

#include <math.h>
#include <stdlib.h>

#define JSON_VERSION 1

static void put_cost(struct json *json, const struct aggregator *aggregator,
                     const struct process_totals *totals, enum period period)
{
    json_put_real(json, "overhead", aggregator_overhead(aggregator, totals, period));
    json_put_int(json, "windows", totals->over[period].windows);
}

static void put_figures(struct json *json, const char *key, const struct aggregator *aggregator,
                        const struct process_totals *totals, enum period period)
{
    const struct period_figures *figures = &totals->over[period];
    struct quantity peak = quantity_sampled(figures->peak_actual, figures->sample_bytes);
    bool continuous = !figures_have_windows(figures), exact = !figures_are_estimates(figures);
    bool looked = continuous || figures->windows || figures->allocated.blocks;

    if (!json_begin_known(json, key, aggregator_has_heap(aggregator)))
        return;
    json_put_flag(json, "estimate", !exact || totals->survivors.samples);
    json_put_flag(json, "shares_only", quantity_is_vague(figures->allocated));
    put_cost(json, aggregator, totals, period);
    json_put_known(json, "sample_bytes", figures->sample_bytes, figures->sample_bytes);
    json_put_known(json, "samples", figures->allocated.samples, !exact);
    json_put_quantity(json,
                      (const char *[]){"allocations", "allocated_requested", "allocated_actual"},
                      figures->allocated, looked);
    json_put_quantity(json, (const char *[]){"frees", "freed_requested", "freed_actual"},
                      figures->freed, continuous);
    json_put_quantity(json, (const char *[]){"live_blocks", "live_requested", "live_actual"},
                      totals_live(totals), !totals_is_unmeasured(totals));
    json_put_known(json, "older_frees", figures->older_frees, exact);
    json_put_known(json, "failed_allocations", figures->failed_allocations, exact);
    json_put_known(json, "largest_request", figures->largest_request, exact);
    json_put_figure(json, "temporary_allocations", figures->temporary, figures->temporary.blocks,
                    looked);
    json_put_figure(json, "whole_stack_allocations", figures->allocated,
                    (int64_t)figures->by_ending[STACK_WHOLE], looked);
    json_put_figure(json, "peak_actual", peak, peak.actual, continuous);
    json_put_known(json, "growth_actual", figures->growth.actual, continuous);
    if (continuous && json_has_ranges(json))
        json_put_range(json, "growth_actual", totals_growth_range(totals, period), false);
    json_begin(json, "truncated_allocations", '{');
    for (int ending = 0; ending < STACK_ENDING_COUNT; ending++)
        if (ending != STACK_WHOLE && figures->by_ending[ending])
            json_put_int(json, ending_terms[ending].name, figures->by_ending[ending]);
    json_end(json, '}');
    json_end(json, '}');
}

static void put_activity(struct json *json, const struct aggregator *aggregator,
                         const struct process_totals *totals, enum period period)
{
    const struct sampling *sampling = &aggregator->sampling;
    const struct period_figures *figures = &totals->over[period];

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!metrics[metric].is_activity ||
            !json_begin_known(json, metrics[metric].name, sampling_has(sampling, metric)))
            continue;
        json_put_amount(json, metric,
                        activity_quantity(sampling, metric, figures_activity(figures, metric)));
        if (metric == METRIC_CPU) {
            json_put_int(json, "whole_stack_samples", figures->whole_cpu_samples);
            json_put_text(json, "sampler", cpu_mode_terms[sampling->cpu].name);
            json_put_int(json, "frequency", sampling->frequency);
        }
        json_end(json, '}');
    }
    if (json_begin_known(json, metrics[METRIC_MAPPED].name,
                         sampling_has(sampling, METRIC_MAPPED))) {
        json_put_amount(json, METRIC_MAPPED, totals->mapped);
        json_put_int(json, "growth_bytes", figures->mapped_growth);
        json_end(json, '}');
    }
}

static void put_ranking(struct json *json, const struct aggregator *aggregator, enum period period,
                        enum ranking ranking, unsigned top)
{
    struct ranked ranked;

    aggregator_rank(aggregator, period, ranking, &ranked);
    json_begin(json, ranking == RANK_BY_CPU ? "processes_by_cpu" : "processes_by_growth", '[');
    for (size_t i = 0; i < ranked.list.count && (!top || i < top); i++) {
        const struct process_totals *totals = ranked.list.items[i];

        json_begin(json, NULL, '{');
        json_put_process(json, catalog_process(aggregator->catalog, totals->process));
        json_put_known(json, "cpu_ns", figures_activity(&totals->over[period], METRIC_CPU).value,
                       sampling_has(&aggregator->sampling, METRIC_CPU));
        json_put_int(json, "memory_growth", totals->over[period].memory_growth);
        json_put_int(json, "rss", totals->memory.rss);
        json_end(json, '}');
    }
    json_end(json, ']');
    array_free(&ranked.list);
}

static void put_events(struct json *json, const struct aggregator *aggregator,
                       const struct period_figures *figures)
{
    bool known =
        figures->events && aggregator_has_heap(aggregator) && !figures_have_windows(figures);
    double events = known ? (double)figures->events : NAN;

    json_put_int(json, "events", figures->events);
    json_put_real(json, "growth_per_event_requested", (double)figures->growth.requested / events);
    json_put_real(json, "growth_per_event_actual", (double)figures->growth.actual / events);
}

/* With the fields that an interval's line and a report share. */
static void begin_document(struct json *json, const struct aggregator *aggregator,
                           const struct process_totals *totals, enum period period,
                           uint64_t start_unix_ns, unsigned top)
{
    json_begin(json, NULL, '{');
    json_put_int(json, "version", JSON_VERSION);
    json_put_int(json, "recording_start_unix_ms", start_unix_ns / NS_PER_MS);
    json_put_int(json, "start_ns", aggregator->spans[period].start_ns);
    json_put_int(json, "end_ns", aggregator->spans[period].end_ns);
    json_put_int(json, "stopped_ns", totals->over[period].stopped_ns);
    json_put_known(json, "pid", totals->pid, totals->pid);
    json_put_heap_modes(json, totals->over[period].modes);
    put_cost(json, aggregator, totals, period);
    json_put_losses(json, aggregator->losses);
    json_put_deaths(json, &aggregator->deaths, totals->pid);
    put_figures(json, "totals", aggregator, totals, PERIOD_SELECTED);

    json_begin(json, "memory", '{');
    json_put_int(json, "rss", totals->memory.rss);
    json_put_int(json, "anonymous", totals->memory.anonymous);
    json_put_int(json, "swapped", totals->memory.swapped);
    json_put_int(json, "data", totals->memory.data);

    struct rss_parts parts = aggregator_rss_parts(aggregator, totals);
    json_put_known(json, "traced_heap", parts.heap, aggregator_has_heap(aggregator));
    json_put_known(json, "other_mappings", parts.mappings, aggregator->sampling.mappings);
    json_put_int(json, "files", parts.files);
    json_put_int(json, "rest", parts.rest);
    json_end(json, '}');
    put_activity(json, aggregator, totals, period);
    json_put_known(json, "min_size", aggregator->sampling.min_size, aggregator->sampling.min_size);
    json_put_known(json, "max_size", aggregator->sampling.max_size, aggregator->sampling.max_size);
    put_events(json, aggregator, &totals->over[period]);
    json_put_sizes(json, totals_sizes(totals, period));
    if (aggregator->sampling.whole_machine && !totals->pid) {
        put_ranking(json, aggregator, period, RANK_BY_CPU, top);
        put_ranking(json, aggregator, period, RANK_BY_GROWTH, top);
    }
}

static void put_search(struct json *json, const struct leak_search *search)
{
    json_begin(json, "smallest_leak", '{');
    json_put_flag(json, "too_short", !search->judged);
    json_put_real(json, "seconds", search->judged ? search->seconds : NAN);
    json_put_real(json, "bytes_per_second", search->judged ? search->rate : NAN);
    json_put_known(json, "blocks", search->blocks, search->blocks);
    json_put_known(json, "bytes", whole_number(search->bytes), search->bytes > 0);
    json_put_known(json, "one_in_allocations", whole_number(search->one_in), search->one_in > 0);
    json_put_known(json, "large_block_bytes", LARGE_BLOCK_BYTES, search->large_blocks);
    json_end(json, '}');
    json_put_real(json, "unexplained_rss_per_second",
                  search->unexplained_rate > 0 ? search->unexplained_rate : NAN);
    json_put_real(json, "unattributed_rss_per_second",
                  search->unattributed_rate > 0 ? search->unattributed_rate : NAN);
}

static void put_diagnosis(struct json *json, const struct aggregator *aggregator,
                          const struct diagnosis *diagnosis)
{
    bool is_known = diagnosis->cause != CAUSE_UNKNOWN;

    if (!json_begin_known(json, "diagnosis", aggregator_has_heap(aggregator)))
        return;
    json_put_text(json, "cause", cause_terms[diagnosis->cause].name);
    json_put_text(json, "confidence", is_known ? confidence_names[diagnosis->confidence] : NULL);
    json_put_real(json, "growth_per_second", is_known ? diagnosis->growth : NAN);
    json_put_known(json, "pid", diagnosis->pid, diagnosis->pid);
    json_put_text(json, "summary", diagnosis->summary);
    json_put_text(json, "next", diagnosis->next);
    json_end(json, '}');
}

static struct profile_request request_of(const struct interval_row *row, enum view view)
{
    return (struct profile_request){
        .view = view, .pid = row->totals->pid, .suppressions = row->suppressions};
}

static void put_top(struct json *json, const struct interval_row *row, enum view view)
{
    struct profile_request request = request_of(row, view);
    const char *key = views[view].interval_key;
    struct profile profile;

    request.of_interval = true;
    if (!aggregator_has_metric(row->aggregator, views[view].metric) ||
        (view_needs_every_call(view, true) &&
         figures_have_windows(&row->totals->over[PERIOD_INTERVAL]))) {
        json_put_null(json, key);
        return;
    }
    profile_build(row->aggregator, &request, &profile);
    json_put_stacks(json, key, &profile, row->top, 0);
    profile_free(&profile);
}

void json_write_row(FILE *out, const struct interval_row *row)
{
    struct json *json = &(struct json){.out = out};
    struct notices notices = {0};

    begin_document(json, row->aggregator, row->totals, PERIOD_INTERVAL, row->start_unix_ns,
                   row->top);
    json_put_flag(json, "estimate", figures_are_estimates(&row->totals->over[PERIOD_INTERVAL]));
    json_put_flag(json, "incomplete", aggregator_is_incomplete(row->aggregator, METRIC_ALLOC));
    notices_add_run(&notices, row->aggregator, PERIOD_INTERVAL, true);
    json_put_notices(json, &notices);
    json_put_int(json, "number", row->aggregator->interval);
    put_figures(json, "interval", row->aggregator, row->totals, PERIOD_INTERVAL);
    json_put_scan(
        json, row->aggregator,
        (struct scan_request){.pid = row->totals->pid, .suppressions = row->suppressions});

    struct profile_request request = request_of(row, VIEW_LEAKS);
    struct profile leaks;
    profile_build(row->aggregator, &request, &leaks);
    put_diagnosis(json, row->aggregator, &leaks.diagnosis);
    json_put_suppressed(json, "suppressed_leaks", &leaks);
    if (aggregator_has_heap(row->aggregator)) {
        put_search(json, &leaks.search);
        json_put_stacks(json, "leaks", &leaks, row->top, 0);
    } else {
        json_put_null(json, "leaks");
    }
    profile_free(&leaks);
    for (enum view view = 0; view < VIEW_COUNT; view++)
        if (views[view].interval_key)
            put_top(json, row, view);
    json_put_marks(json, row->aggregator, PERIOD_INTERVAL, row->totals->pid);
    json_put_scopes(json, row->aggregator, PERIOD_INTERVAL, row->totals->pid, NULL);
    json_end(json, '}');
    fputc('\n', out);
}

static int by_id(const void *left, const void *right)
{
    uint32_t one = *(const uint32_t *)left, other = *(const uint32_t *)right;

    return (one > other) - (one < other);
}

static void put_own_scan(struct json *json, const struct report_input *input,
                         const struct process_definition *process)
{
    const struct table *scans = &input->aggregator->scans;
    const struct kept_scan *kept = scans_shown(scans, process->pid);

    if (kept && kept->process == process->id)
        json_put_scan(json, input->aggregator,
                      (struct scan_request){process->pid, input->selection->suppressions,
                                            .with_views = scans->count > 1, input->top});
    else
        json_put_null(json, "scan");
}

static void put_processes(struct json *json, const struct report_input *input)
{
    const struct aggregator *aggregator = input->aggregator;
    uint32_t *ids = memory_new(aggregator->heaps.count + 1, sizeof(*ids));
    size_t count = 0;

    table_each (slot, &aggregator->heaps)
        ids[count++] = (uint32_t)table_key(&aggregator->heaps, slot);
    qsort(ids, count, sizeof(*ids), by_id);
    json_begin(json, "processes", '[');
    for (size_t i = 0; i < count; i++) {
        const struct process_definition *process = catalog_process(aggregator->catalog, ids[i]);

        json_begin(json, NULL, '{');
        json_put_int(json, "id", process->id);
        json_put_process(json, process);
        json_put_text(json, "command_line", process->command_line);
        json_put_text(json, "allocator", *process->allocator ? process->allocator : NULL);
        json_put_flag(json, "actual_is_exact", process->actual_is_exact);
        json_put_flag(json, "from_start", process->from_start);
        put_own_scan(json, input, process);
        json_end(json, '}');
    }
    json_end(json, ']');
    free(ids);
}

static void put_whole_scope(struct json *json, const struct report_input *input)
{
    struct profile profiles[SCOPE_VIEW_COUNT];
    struct calls shared = {0};

    input_scope_profiles(input, profiles);
    profiles_shared_calls(profiles, SCOPE_VIEW_COUNT, &shared);
    json_begin(json, "scope_reports", '{');
    json_put_frames(json, "shared_frames", input->aggregator->catalog, &shared);
    for (size_t i = 0; i < SCOPE_VIEW_COUNT; i++) {
        json_begin(json, view_name(scope_views[i]), '{');
        json_put_text(json, "weight", weight_name(profiles[i].weight));
        json_put_flag(json, "estimate", profiles[i].estimate);
        json_put_totals(json, &profiles[i]);
        json_put_stacks(json, "stacks", &profiles[i], input->top, shared.list.count);
        json_end(json, '}');
        profile_free(&profiles[i]);
    }
    json_end(json, '}');
    array_free(&shared.list);
}

void json_write_report(FILE *out, const struct report_input *input)
{
    const struct aggregator *aggregator = input->aggregator;
    const struct noted_mark *snapshot = aggregator_snapshot(aggregator, input->selection->snapshot);
    struct process_totals totals = aggregator->all;
    struct json *json = &(struct json){.out = out};
    struct notices notices = {0};

    totals.pid = input->selection->pid;
    begin_document(json, aggregator, &totals, PERIOD_SELECTED, input->facts.start_unix_ns,
                   input->top);
    json_put_flag(json, "finished", input->facts.finished);
    json_put_flag(json, "estimate", input->profile->estimate);
    json_put_flag(json, "incomplete", input->profile->incomplete);
    notices_add_selection(&notices, input);
    notices_add_profile(&notices, input);
    if (view_is_of_scan(input->selection->view))
        notices.except = NOTICE_BIT(NOTICE_ATTACHED);
    notices_add_run(&notices, aggregator, PERIOD_SELECTED, true);
    json_put_notices(json, &notices);
    put_processes(json, input);
    json_put_scan(json, aggregator,
                  (struct scan_request){.suppressions = input->selection->suppressions,
                                        .with_views = true,
                                        .top = input->top});

    struct diagnosis diagnosis = input_diagnosis(input);
    put_diagnosis(json, aggregator, &diagnosis);
    diagnosis_clear(&diagnosis);
    json_put_text(json, "view", view_name(input->selection->view));
    json_put_text(json, "weight", weight_name(input->selection->weight));
    json_put_text(json, "scope", input->selection->scope);
    json_put_mark(json, "snapshot", aggregator, snapshot);
    if (input->selection->view == VIEW_LEAKS)
        put_search(json, &input->profile->search);

    json_put_totals(json, input->profile);
    json_put_marks(json, aggregator, input_marks_period(input), 0);
    json_put_scopes(json, aggregator, PERIOD_SELECTED, 0, input->selection->scope);
    json_put_stacks(json, "stacks", input->profile, input->top, 0);
    if (input_is_of_whole_scope(input))
        put_whole_scope(json, input);
    json_end(json, '}');
    fputc('\n', out);
}
