#include "report/html/document.h"
#include "analysis/leak_check/runtime_blocks.h"
#include "analysis/suppress/suppressions.h"
#include "model/words.h"
#include "report/html/columns.h"
#include "report/json/marks.h"
#include "report/text/suspects.h"

#include <string.h>

/* Of each: snapshots, and all other marks. */
#define MOST_MARKS 20000
#define MOST_SEARCHES 1000
#define EXIT_STACKS 3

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

static void write_suspect(struct json *json, struct stack_rows *rows,
                          const struct profile_entry *entry)
{
    const struct suspicion *suspicion = &entry->suspicion;

    json_put_number(json, "row", stack_rows_add(rows, entry->stack));
    columns_put_quantity(json, "amount", entry->amount);
    json_put_flag(json, "isGuess", entry->estimate);
    columns_put_text(json, "evidence", evidence_terms[suspicion->evidence].meaning);
    json_put_flag(json, "weak", suspicion->evidence == EVIDENCE_WEAK);
    json_put_number(json, "rate", suspicion->rate);
    json_put_number(json, "low", suspicion->range.low);
    json_put_number(json, "high", suspicion->range.high);
    json_put_flag(json, "estimate", suspicion->estimate);
    json_put_flag(json, "fromMemory", suspicion->from_memory);
    json_put_int(json, "since", suspicion->since_ns);
    json_put_number(json, "oldestSeconds", suspicion->oldest_seconds);
    json_put_number(json, "medianSeconds", suspicion->median_seconds);
    json_put_flag(json, "agesCut", suspicion->ages_cut);
}

/* The first of a group also has their sum. */
static void write_suspects(struct json *json, struct stack_rows *rows,
                           const struct profile *profile)
{
    json_begin(json, "suspicions", '[');
    for (size_t i = 0, next_group = 0; i < profile->entries.count; i++) {
        struct profile_entry sum;
        size_t stacks = i == next_group ? profile_join_suspects(profile, i, &sum) : 0;

        next_group += stacks;
        json_begin(json, NULL, '{');
        write_suspect(json, rows, &profile->entries.items[i]);
        if (stacks > 1) {
            json_begin(json, "group", '{');
            json_put_int(json, "stacks", stacks);
            json_put_number(json, "sharedCalls", sum.suspicion.group.shared_calls);
            write_suspect(json, rows, &sum);
            json_end(json, '}');
        }
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void write_search(struct json *json, int32_t pid, const struct leak_search *search)
{
    struct words smallest = suspects_smallest_leak(search);

    json_begin(json, NULL, '{');
    json_put_number(json, "pid", pid);
    json_put_number(json, "judged", search->judged);
    json_put_number(json, "tooShort", search->too_short);
    json_begin(json, "smallestLeaks", '[');
    if (*smallest.text)
        json_put_text(json, NULL, smallest.text);
    json_end(json, ']');
    json_put_flag(json, "windowed", search->windowed);
    json_put_number(json, "unexplainedRate", search->unexplained_rate);
    json_put_number(json, "unattributedRate", search->unattributed_rate);
    json_end(json, '}');
}

/* What the search could see in each pid. Each looks through all processes, hence the limit. */
static void write_searches(struct json *json, const struct aggregator *aggregator,
                           struct profile_request request)
{
    size_t count = 0;

    table_each (slot, &aggregator->by_pid) {
        const struct process_totals *totals = table_value(&aggregator->by_pid, slot);
        struct profile profile;

        if (aggregator->by_pid.count == 1 ||
            !heap_modes_with(totals->over[PERIOD_SELECTED].modes, MODE_TRACES_HEAP) ||
            ++count > MOST_SEARCHES)
            continue;
        request.pid = totals->pid;
        profile_build(aggregator, &request, &profile);
        write_search(json, totals->pid, &profile.search);
        profile_free(&profile);
    }
}

/* What a pid never freed, as --fail-on-leak counts it. */
struct remains {
    struct quantity total;
    int64_t undecided; /* blocks of threads that may have been joined */
    size_t count;
    const struct profile_entry *largest[EXIT_STACKS];
};

static void write_remains(struct json *json, struct stack_rows *rows, const struct remains *remains)
{
    columns_put_quantity(json, "amount", remains->total);
    json_put_int(json, "undecided", remains->undecided);
    json_begin(json, "largest", '[');
    for (size_t i = 0; i < remains->count; i++) {
        json_begin(json, NULL, '{');
        json_put_number(json, "row", stack_rows_add(rows, remains->largest[i]->stack));
        columns_put_quantity(json, "amount", remains->largest[i]->amount);
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void write_exits(struct json *json, struct timeline *timeline,
                        struct profile_request request)
{
    const struct aggregator *aggregator = &timeline->replay->aggregator;
    struct table pids = TABLE_OF(struct remains);
    struct profile profile;
    struct runtime_blocks runtime;

    runtime_blocks_init(&runtime, aggregator);
    request.view = VIEW_LIVE;
    profile_build(aggregator, &request, &profile);
    array_each (entry, &profile.entries) {
        int32_t pid = catalog_process(aggregator->catalog, entry->stack->process)->pid;
        struct remains *remains = table_put(&pids, (uint32_t)pid);
        enum exemption exemption = runtime_blocks_exemption(&runtime, entry->stack);

        quantity_add(&entry->amount, entry->freed_later, -1);
        if (entry->amount.blocks <= 0 || exemption == EXEMPTION_CERTAIN)
            continue;
        if (exemption == EXEMPTION_POSSIBLE) {
            remains->undecided = wrapping_add(remains->undecided, entry->amount.blocks, 1);
            continue;
        }
        quantity_add(&remains->total, entry->amount, 1);
        if (remains->count < EXIT_STACKS)
            remains->largest[remains->count++] = entry;
    }
    json_begin(json, "exits", '[');
    table_each (slot, &aggregator->by_pid) {
        const struct process_totals *totals = table_value(&aggregator->by_pid, slot);

        if (!process_is_counted_for_life(aggregator, totals))
            continue;
        json_begin(json, NULL, '{');
        json_put_number(json, "pid", totals->pid);
        write_remains(json, &timeline->rows, table_put(&pids, (uint32_t)totals->pid));
        json_end(json, '}');
    }
    json_end(json, ']');
    table_free(&pids);
    runtime_blocks_free(&runtime);
    profile_free(&profile);
}

static void write_leaks(struct json *json, struct timeline *timeline)
{
    const struct replay *replay = timeline->replay;
    struct profile_request request = replay_request(replay);
    struct profile profile;

    if (!has_view(replay, VIEW_LEAKS, false))
        return;
    request.view = VIEW_LEAKS;
    request.weight = WEIGHT_ACTUAL;
    profile_build(&replay->aggregator, &request, &profile);
    json_begin(json, "leaks", '{');
    json_put_int(json, "suppressed", profile.suppressed_stacks);
    write_suspects(json, &timeline->rows, &profile);
    json_begin(json, "searches", '[');
    write_search(json, 0, &profile.search);
    write_searches(json, &replay->aggregator, request);
    json_end(json, ']');
    write_exits(json, timeline, request);
    json_end(json, '}');
    profile_free(&profile);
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
    write_leaks(&json, timeline);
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
