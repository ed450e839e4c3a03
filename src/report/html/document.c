#include "report/html/document.h"
#include "analysis/suppress/suppressions.h"
#include "model/container.h"
#include "model/words.h"
#include "report/html/columns.h"
#include "report/html/page_leaks.h"
#include "report/json/marks.h"

#include <string.h>

/* Of each: snapshots, and all other marks. */
#define MOST_MARKS 20000

static void write_selection(struct json *json, const struct replay *replay)
{
    const struct selection *selection = &replay->selection;
    struct epoch_filter filter = replay->aggregator.filter;

    json_begin(json, "selection", '{');
    columns_put_text(json, "view", view_name(selection->view));
    columns_put_text(json, "weight", weight_name(selection->weight));
    json_put_flag(json, "hasFrom", selection->from.kind != MOMENT_UNSET);
    json_put_flag(json, "hasTo", selection->to.kind != MOMENT_UNSET);
    json_put_number(json, "snapshot", selection->snapshot);
    json_put_number(json, "pid", selection->pid);
    json_put_int(json, "older", selection->older_ns);
    columns_put_text(json, "scope", selection->scope);
    json_put_number(json, "firstBirthStep", filter.births.first > 1);
    json_end(json, '}');
}

static void write_facts(struct json *json, const struct replay *replay)
{
    const struct sampling *sampling = &replay->facts.sampling;
    const struct aggregator *aggregator = &replay->aggregator;
    /* What depends on the selected time and view is left to the script. */
    struct notices notices = {.except = NOTICE_BIT(NOTICE_STOPPED) | NOTICE_BIT(NOTICE_UNMEASURED)};

    json_begin(json, "facts", '{');
    columns_put_text(json, "version", MEMTRACE_VERSION);
    json_put_number(json, "startUnixMs",
                    (double)(int64_t)(replay->facts.start_unix_ns / NS_PER_MS));
    json_put_flag(json, "heap", !replay->facts.heap_off);
    json_put_flag(json, "cpu", sampling_has(sampling, METRIC_CPU));
    columns_put_text(json, "sampler", cpu_mode_terms[sampling->cpu].name);
    json_put_number(json, "frequency", sampling->frequency);
    json_put_flag(json, "wholeMachine", sampling->whole_machine);
    json_put_flag(json, "onlyScans", sampling->only_scans);
    json_put_flag(json, "incomplete", aggregator_is_incomplete(aggregator, METRIC_ALLOC));
    json_put_flag(json, "mayLackScopes", aggregator_may_lack_scopes(aggregator));
    json_end(json, '}');
    notices_add_selection(&notices, &(struct report_input){aggregator, NULL, &replay->selection,
                                                           .facts = replay->facts});
    notices_add_run(&notices, aggregator, PERIOD_SELECTED, true);
    json_put_notices(json, &notices);
    json_begin(json, "endings", '[');
    for (int ending = 0; ending < STACK_ENDING_COUNT; ending++)
        columns_put_text(json, NULL, ending == STACK_WHOLE ? NULL : ending_terms[ending].meaning);
    json_end(json, ']');
}

static void write_processes(struct json *json, const struct aggregator *aggregator)
{
    json_begin(json, "processes", '[');
    table_each (slot, &aggregator->heaps) {
        const struct process_definition *process =
            catalog_process(aggregator->catalog, (uint32_t)table_key(&aggregator->heaps, slot));

        json_begin(json, NULL, '{');
        json_put_number(json, "id", process->id);
        json_put_number(json, "pid", process->pid);
        columns_put_text(json, "name", process->name);
        columns_put_text(json, "command", process->command_line);
        columns_put_text(json, "allocator", process->allocator);
        columns_put_text(json, "cgroup", process->cgroup);
        columns_put_text(json, "container", container_of_cgroup(process->cgroup).id);
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void write_whole(struct json *json, struct timeline *timeline, enum view view)
{
    struct profile_request request = replay_request(timeline->replay);
    struct profile profile;

    request.view = view;
    request.weight = WEIGHT_ACTUAL;
    profile_build(&timeline->replay->aggregator, &request, &profile);
    json_begin(json, "whole", '{');
    columns_write_profile(json, &profile, &timeline->rows);
    json_end(json, '}');
    profile_free(&profile);
}

static void write_terms(struct json *json, const struct sampling *sampling, struct cell_terms terms)
{
    json_begin(json, "terms", '[');
    for (const struct cell_term *term = terms.items; term < terms.items + terms.count; term++) {
        json_begin(json, NULL, '{');
        columns_put_text(json, "kind", cell_definition_of(term->kind).name);
        columns_put_text(json, "sum", cell_sum_names[term->sum]);
        json_put_flag(json, "offCpu", term->kind == METRIC_OFF_CPU);
        if (term->kind < METRIC_COUNT && metrics[term->kind].is_activity)
            json_put_int(json, "period", activity_period(sampling, (enum metric)term->kind));
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void write_view(struct json *json, struct timeline *timeline, enum view view, bool scoped)
{
    enum metric metric = views[view].metric;

    columns_put_text(json, "name", view_name(view));
    columns_put_text(json, "title", view_title(view, scoped));
    columns_put_text(json, "weight", weight_name(views[view].weight));
    columns_put_text(json, "noun", metrics[metric].noun);
    json_put_flag(json, "isTime", metrics[metric].is_time);
    json_put_flag(json, "needsEveryCall",
                  !view_is_of_scan(view) &&
                      !sampling_has_view(&timeline->replay->facts.sampling,
                                         HEAP_MODE_BIT(HEAP_WINDOWED), view, scoped, NULL));
    json_put_flag(json, "isHeap", metrics[metric].is_heap);
    json_put_int(json, "scanDepth", views[view].scan_depth);
    json_put_flag(json, "hasAges", view_has_ages(view, scoped));
    write_terms(json, &timeline->replay->facts.sampling, cell_terms_of(view, scoped));
    /* The page adds up the rest from the steps. These also depend on where the births are cut. */
    if (view_has_ages(view, scoped))
        write_whole(json, timeline, view);
}

/* A view that windows cannot give is listed if some of the time was traced without them. */
static bool has_view(const struct replay *replay, enum view view, bool scoped)
{
    const struct sampling *sampling = &replay->facts.sampling;
    const struct selection *selection = &replay->selection;
    unsigned lasting = heap_modes_with(replay->modes, MODE_PROBES_STAY);

    if (view_is_of_heap(view) && !sampling->heap_by_thread && selection->thread)
        return false;
    if (selection->older_ns && !view_has_ages(view, scoped))
        return false;
    if (view_is_of_scan(view))
        return !scoped && replay->aggregator.scans.count;
    return sampling_has_view(sampling, lasting ? lasting : replay->modes, view, scoped, NULL);
}

static void write_views(struct json *json, struct timeline *timeline, bool scoped)
{
    const struct selection *selection = &timeline->replay->selection;
    unsigned wanted = scoped == !!selection->scope ? 1U << selection->view : 0;

    if (!scoped && !selection->scope)
        wanted = ~0U;
    for (size_t i = 0; scoped && i < SCOPE_VIEW_COUNT; i++)
        wanted |= 1U << scope_views[i];
    json_begin(json, scoped ? "scopeViews" : "views", '[');
    for (enum view view = 0; view < VIEW_COUNT; view++) {
        if (!(wanted >> view & 1) || !has_view(timeline->replay, view, scoped))
            continue;
        json_begin(json, NULL, '{');
        write_view(json, timeline, view, scoped);
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void write_mark(struct json *json, struct stack_rows *rows, const struct noted_mark *noted)
{
    const struct mark *mark = &noted->mark;
    const struct stack *stack = catalog_stack(rows->catalog, mark->stack);
    const struct process_definition *process = catalog_process(rows->catalog, mark->process);

    json_begin(json, NULL, '{');
    columns_put_text(json, "kind", mark_terms[mark->kind].meaning);
    json_put_number(json, "snapshot", mark->snapshot);
    json_put_flag(json, "merged", mark->merged);
    json_put_number(json, "pid", process ? process->pid : 0);
    json_put_int(json, "time", mark->time_ns);
    json_put_number(json, "epoch", noted->epoch);
    json_put_int(json, "event", mark->event);
    json_put_number(json, "row", stack ? (double)stack_rows_add(rows, stack) : -1);
    columns_put_text(json, "result",
                     mark->kind == MARK_KILLED ? words_signal(mark->result).text
                     : !mark->has_result       ? NULL
                     : mark->result            ? strerrordesc_np(mark->result) ?: "unknown error"
                                               : "success");
    json_put_int(json, "size", mark->size);
    json_put_int(json, "repeats", mark->repeats);
    columns_put_text(json, "label", mark->label);
    if (mark->snapshot) {
        columns_put_quantity(json, "live", noted->live);
        json_put_flag(json, "estimate", noted->estimate);
    }
    json_end(json, '}');
}

static void write_marks(struct json *json, struct timeline *timeline)
{
    struct mark_list marks = aggregator_marks(&timeline->replay->aggregator, PERIOD_SELECTED);
    size_t counts[2] = {0}, omitted = 0;

    json_begin(json, "marks", '[');
    array_each (noted, &marks) {
        if (counts[!noted->mark.snapshot]++ < MOST_MARKS)
            write_mark(json, &timeline->rows, noted);
        else
            omitted++;
    }
    json_end(json, ']');
    json_put_int(json, "omittedMarks", omitted);
}

static void write_scope_steps(struct json *json, const struct time_buckets *steps)
{
    json_begin(json, "scopeSteps", '[');
    for (uint32_t step = 1; step < time_buckets_now(steps); step++) {
        const struct table *scopes = &steps->list.items[step].scopes;

        table_each (slot, scopes) {
            const struct scope_total *total = table_value(scopes, slot);

            json_begin(json, NULL, '{');
            json_put_number(json, "step", step);
            json_put_number(json, "process", (uint32_t)(table_key(scopes, slot) >> 32));
            json_put_number(json, "scope", total->scope);
            json_put_int(json, "calls", total->calls);
            json_put_call_figures(json, &total->figures);
            /* A call that is among the worst in several orders comes several times. */
            json_begin(json, "worst", '[');
            for (size_t order = 0; order < CALL_ORDER_COUNT; order++)
                json_put_worst_calls(json, &total->worst[order]);
            json_end(json, ']');
            json_end(json, '}');
        }
    }
    json_end(json, ']');
}

static void write_scopes(struct json *json, const struct replay *replay)
{
    const struct catalog *catalog = &replay->catalog;

    json_begin(json, "scopes", '[');
    table_each (slot, &catalog->scopes) {
        uint32_t id = (uint32_t)table_key(&catalog->scopes, slot);

        if (replay->selection.scope && !catalog_scope_is(catalog, id, replay->selection.scope))
            continue;
        json_begin(json, NULL, '{');
        json_put_number(json, "id", id);
        columns_put_text(json, "title", catalog_scope(catalog, id)->title);
        json_end(json, '}');
    }
    json_end(json, ']');
}

void document_write(FILE *out, struct timeline *timeline)
{
    const struct replay *replay = timeline->replay;
    struct json json = {.out = out};

    json_begin(&json, NULL, '{');
    write_facts(&json, replay);
    write_selection(&json, replay);
    write_processes(&json, &replay->aggregator);
    write_views(&json, timeline, false);
    write_views(&json, timeline, true);
    if (has_view(replay, VIEW_LEAKS, false))
        page_leaks_write(&json, timeline);
    page_scans_write(&json, &timeline->scans, replay, &timeline->steps, &timeline->rows);
    write_marks(&json, timeline);
    write_scopes(&json, replay);
    write_scope_steps(&json, &timeline->steps);
    columns_write_buckets(&json, "steps", &timeline->steps);
    columns_write_buckets(&json, "points", &timeline->points);
    /* Last, since all the above may add rows. */
    columns_write_rows(&json, &timeline->rows, replay->selection.suppressions);
    json_end(&json, '}');
}
