/* Field names are a contract: add to them, never change them. */
#include "export.h"
#include "json_lists.h"

#include <math.h>
#include <stdlib.h>

#define JSON_VERSION 1

static void set_cost(json_t *object, const struct ledger *ledger, const struct tally *tally,
                     enum period period)
{
    set_real(object, "overhead", ledger_overhead(ledger, tally, period));
    set_number(object, "windows", tally->over[period].windows);
}

static void add_figures(json_t *document, const char *key, const struct ledger *ledger,
                        const struct tally *tally, enum period period)
{
    if (!ledger_has_heap(ledger)) {
        set_text(document, key, NULL);
        return;
    }

    json_t *object = add_object(document, key);
    const struct figures *figures = &tally->over[period];
    struct quantity peak = quantity_sampled(figures->peak_actual, figures->sample_bytes);
    bool continuous = !figures_have_windows(figures), exact = !figures_are_estimates(figures);
    bool looked = continuous || figures->windows || figures->allocated.blocks;

    set_flag(object, "estimate", !exact || tally->survivors.samples);
    set_flag(object, "shares_only", quantity_is_vague(figures->allocated));
    set_cost(object, ledger, tally, period);
    set_known(object, "sample_bytes", figures->sample_bytes, figures->sample_bytes);
    set_known(object, "samples", figures->allocated.samples, !exact);
    set_quantity(object, (const char *[]){"allocations", "allocated_requested", "allocated_actual"},
                 figures->allocated, looked);
    set_quantity(object, (const char *[]){"frees", "freed_requested", "freed_actual"},
                 figures->freed, continuous);
    set_quantity(object, (const char *[]){"live_blocks", "live_requested", "live_actual"},
                 tally_live(tally), !tally_is_unmeasured(tally));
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
                  tally_growth_range(tally, period));

    json_t *cut = add_object(object, "truncated_allocations");
    for (int ending = 0; ending < STACK_ENDING_COUNT; ending++)
        if (ending != STACK_WHOLE && figures->by_ending[ending])
            set_number(cut, ending_terms[ending].name, figures->by_ending[ending]);
}

/* NULL, and a null field, if the source was not recorded. */
static json_t *add_source(json_t *document, const char *key, const struct ledger *ledger,
                          enum source source)
{
    if (sampling_has(&ledger->sampling, source))
        return add_object(document, key);
    set_text(document, key, NULL);
    return NULL;
}

static void set_activity(json_t *document, const struct ledger *ledger, const struct tally *tally,
                         enum period period)
{
    static const struct {
        const char *key;
        enum source source;
    } fields[ACTIVITY_COUNT] = {
        [ACTIVITY_CPU] = {"cpu", SOURCE_CPU},
        [ACTIVITY_OFF_CPU] = {"off_cpu", SOURCE_WALL},
        [ACTIVITY_FAULTS] = {"faults", SOURCE_FAULTS},
    };
    const struct sampling *sampling = &ledger->sampling;
    const struct figures *figures = &tally->over[period];

    for (int i = 0; i < ACTIVITY_COUNT; i++) {
        json_t *object = add_source(document, fields[i].key, ledger, fields[i].source);

        if (!object)
            continue;
        set_amount(object, fields[i].source, activity_quantity(sampling, i, figures->activity[i]));
        if (i != ACTIVITY_CPU)
            continue;
        set_number(object, "whole_stack_samples", figures->whole_cpu_samples);
        set_text(object, "sampler", cpu_mode_terms[sampling->cpu].name);
        set_number(object, "frequency", sampling->frequency);
    }

    json_t *mapped = add_source(document, "mmap", ledger, SOURCE_MAPPINGS);
    if (mapped) {
        set_amount(mapped, SOURCE_MAPPINGS, tally->mapped);
        set_number(mapped, "growth_bytes", figures->mapped_growth);
    }
}

static void set_ranking(json_t *document, const struct ledger *ledger, enum period period,
                        enum ranking ranking, unsigned top)
{
    json_t *list = json_array();
    struct ranked ranked;

    ledger_rank(ledger, period, ranking, &ranked);
    for (size_t i = 0; i < ranked.list.count && (!top || i < top); i++) {
        const struct tally *tally = ranked.list.items[i];
        json_t *object = json_object();

        set_owner(object, catalog_process(ledger->catalog, tally->process));
        set_known(object, "cpu_ns", tally->over[period].activity[ACTIVITY_CPU].value,
                  sampling_has(&ledger->sampling, SOURCE_CPU));
        set_number(object, "memory_growth", tally->over[period].memory_growth);
        set_number(object, "rss", tally->memory.rss);
        json_array_append_new(list, object);
    }
    json_object_set_new(document,
                        ranking == RANK_BY_CPU ? "processes_by_cpu" : "processes_by_growth", list);
    array_free(&ranked.list);
}

static void set_events(json_t *document, const struct ledger *ledger, const struct figures *figures)
{
    bool known = figures->events && ledger_has_heap(ledger) && !figures_have_windows(figures);
    double events = known ? (double)figures->events : NAN;

    set_number(document, "events", figures->events);
    set_real(document, "growth_per_event_requested", (double)figures->growth.requested / events);
    set_real(document, "growth_per_event_actual", (double)figures->growth.actual / events);
}

/* The fields that an interval's line and a report share. */
static json_t *document_new(const struct ledger *ledger, const struct tally *tally,
                            enum period period, uint64_t start_unix_ns, unsigned top)
{
    json_t *document = json_object(), *modes = json_array();

    set_number(document, "version", JSON_VERSION);
    set_number(document, "recording_start_unix_ms", start_unix_ns / NS_PER_MS);
    set_number(document, "start_ns", ledger->spans[period].start_ns);
    set_number(document, "end_ns", ledger->spans[period].end_ns);
    set_number(document, "stopped_ns", tally->over[period].stopped_ns);
    json_object_set_new(document, "pid", tally->pid ? json_integer(tally->pid) : json_null());
    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++)
        if (tally->over[period].modes >> mode & 1)
            json_array_append_new(modes, json_string(heap_mode_terms[mode].name));
    json_object_set_new(document, "heap_modes", modes);
    set_flag(document, "estimate", figures_are_estimates(&tally->over[period]));

    set_cost(document, ledger, tally, period);

    json_t *losses = add_object(document, "losses");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (ledger->losses[loss])
            set_number(losses, loss_terms[loss].name, ledger->losses[loss]);
    set_flag(document, "incomplete", ledger_is_incomplete(ledger, SOURCE_HEAP));
    set_deaths(document, &ledger->deaths, tally->pid);
    add_figures(document, "totals", ledger, tally, PERIOD_SELECTED);

    json_t *memory = add_object(document, "memory");
    set_number(memory, "rss", tally->memory.rss);
    set_number(memory, "anonymous", tally->memory.anonymous);
    set_number(memory, "swapped", tally->memory.swapped);
    set_number(memory, "data", tally->memory.data);

    struct rss_parts parts = ledger_rss_parts(ledger, tally);
    set_known(memory, "traced_heap", parts.heap, ledger_has_heap(ledger));
    set_known(memory, "other_mappings", parts.mappings, ledger->sampling.mappings);
    set_number(memory, "files", parts.files);
    set_number(memory, "rest", parts.rest);
    set_activity(document, ledger, tally, period);
    set_known(document, "min_size", ledger->sampling.min_size, ledger->sampling.min_size);
    set_known(document, "max_size", ledger->sampling.max_size, ledger->sampling.max_size);
    set_events(document, ledger, &tally->over[period]);
    set_sizes(document, tally_sizes(tally, period));
    if (ledger->sampling.whole_machine && !tally->pid) {
        set_ranking(document, ledger, period, RANK_BY_CPU, top);
        set_ranking(document, ledger, period, RANK_BY_GROWTH, top);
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
        .measure = measure, .pid = row->tally->pid, .suppressions = row->suppressions};
}

static void write_ranking(FILE *out, const char *key, const struct interval_row *row,
                          enum measure measure)
{
    struct profile_request request = request_of(row, measure);
    enum source source = measure_source(measure);
    bool known = source == SOURCE_HEAP ? ledger_has_heap(row->ledger)
                                       : sampling_has(&row->ledger->sampling, source);
    struct profile profile;

    if (!known || (measure == MEASURE_INTERVAL_GROWTH &&
                   figures_have_windows(&row->tally->over[PERIOD_INTERVAL]))) {
        fprintf(out, ",\"%s\":null", key);
        return;
    }
    profile_build(row->ledger, &request, &profile);
    write_stacks(out, key, &profile, row->top, 0);
    profile_free(&profile);
}

void json_write_row(FILE *out, const struct interval_row *row)
{
    json_t *document =
        document_new(row->ledger, row->tally, PERIOD_INTERVAL, row->start_unix_ns, row->top);

    set_number(document, "number", row->ledger->interval);
    add_figures(document, "interval", row->ledger, row->tally, PERIOD_INTERVAL);

    struct profile_request request = request_of(row, MEASURE_LEAKS);
    struct profile leaks;
    profile_build(row->ledger, &request, &leaks);
    set_suppressed(document, "suppressed_leaks", &leaks);
    if (ledger_has_heap(row->ledger))
        set_search(document, &leaks.search);
    write_opening(out, document);
    if (ledger_has_heap(row->ledger))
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
    write_marks(out, row->ledger, PERIOD_INTERVAL, row->tally->pid);
    write_scopes(out, row->ledger, PERIOD_INTERVAL, row->tally->pid, NULL);
    fputs("}\n", out);
}

static int by_id(const void *left, const void *right)
{
    uint32_t one = *(const uint32_t *)left, other = *(const uint32_t *)right;

    return (one > other) - (one < other);
}

static json_t *processes_new(const struct ledger *ledger)
{
    uint32_t *ids = memory_new(ledger->heaps.count + 1, sizeof(*ids));
    json_t *list = json_array();
    size_t count = 0;

    table_each (slot, &ledger->heaps)
        ids[count++] = (uint32_t)table_key(&ledger->heaps, slot);
    qsort(ids, count, sizeof(*ids), by_id);
    for (size_t i = 0; i < count; i++) {
        const struct process_definition *process = catalog_process(ledger->catalog, ids[i]);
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
    set_frames(reports, "shared_frames", answer->ledger->catalog, &shared);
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
    const struct ledger *ledger = answer->ledger;
    const struct noted_mark *snapshot = ledger_snapshot(ledger, answer->selection->snapshot);
    struct tally tally = ledger->all;

    tally.pid = answer->selection->pid;
    json_t *document =
        document_new(ledger, &tally, PERIOD_SELECTED, answer->facts.start_unix_ns, answer->top);
    set_flag(document, "finished", answer->facts.finished);
    set_flag(document, "estimate", answer->profile->estimate);
    set_flag(document, "incomplete", answer->profile->incomplete);
    json_object_set_new(document, "processes", processes_new(ledger));
    set_text(document, "view", view_name(answer->selection->view));
    set_text(document, "weight", weight_name(answer->selection->weight));
    set_text(document, "scope", answer->selection->scope);
    json_object_set_new(document, "snapshot", snapshot ? mark_new(ledger, snapshot) : json_null());

    if (answer->selection->view == VIEW_LEAKS)
        set_search(document, &answer->profile->search);

    set_totals(document, answer->profile);
    write_opening(out, document);
    write_marks(out, ledger, answer_marks_period(answer), 0);
    write_scopes(out, ledger, PERIOD_SELECTED, 0, answer->selection->scope);
    write_stacks(out, "stacks", answer->profile, answer->top, 0);
    if (answer_is_of_whole_scope(answer))
        write_whole_scope(out, answer);
    fputs("}\n", out);
}
