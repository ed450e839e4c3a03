#include "report/html/document.h"
#include "analysis/leaks/runtime_blocks.h"
#include "analysis/suppress/suppressions.h"
#include "model/words.h"
#include "report/html/columns.h"

#include <string.h>

/* Of each: snapshots, and all other marks. */
#define MOST_MARKS 20000
#define MOST_SEARCHES 1000
#define EXIT_STACKS 3

static void write_selection(struct scribe *scribe, const struct replay *replay)
{
    const struct selection *selection = &replay->selection;
    struct aggregator_filter filter = replay->aggregator.filter;

    scribe_open(scribe, "selection", '{');
    scribe_text(scribe, "view", view_name(selection->view));
    scribe_text(scribe, "weight", weight_name(selection->weight));
    scribe_flag(scribe, "hasFrom", selection->from.kind != MOMENT_UNSET);
    scribe_flag(scribe, "hasTo", selection->to.kind != MOMENT_UNSET);
    scribe_number(scribe, "snapshot", selection->snapshot);
    scribe_number(scribe, "pid", selection->pid);
    scribe_number(scribe, "older", (double)selection->older_ns);
    scribe_text(scribe, "focus", selection->focus);
    scribe_text(scribe, "thread", selection->thread);
    scribe_text(scribe, "scope", selection->scope);
    scribe_number(scribe, "firstBirth", filter.births.first);
    scribe_close(scribe, '}');
}

static void write_facts(struct scribe *scribe, const struct replay *replay)
{
    const struct sampling *sampling = &replay->facts.sampling;
    const struct aggregator *aggregator = &replay->aggregator;

    scribe_open(scribe, "facts", '{');
    scribe_text(scribe, "version", MEMTRACE_VERSION);
    scribe_number(scribe, "startUnixMs",
                  (double)(int64_t)(replay->facts.start_unix_ns / NS_PER_MS));
    scribe_flag(scribe, "finished", replay->facts.finished);
    scribe_flag(scribe, "heap", !replay->facts.heap_off);
    scribe_flag(scribe, "cpu", sampling_has(sampling, SOURCE_CPU));
    scribe_text(scribe, "sampler", cpu_mode_terms[sampling->cpu].name);
    scribe_number(scribe, "frequency", sampling->frequency);
    scribe_number(scribe, "faultPeriod", sampling->fault_period);
    scribe_number(scribe, "minSize", (double)sampling->min_size);
    scribe_number(scribe, "maxSize", (double)sampling->max_size);
    scribe_flag(scribe, "wholeMachine", sampling->whole_machine);
    scribe_flag(scribe, "dropped", replay->facts.base_epoch);
    scribe_flag(scribe, "reset",
                aggregator->reset_epoch &&
                    aggregator->reset_epoch < aggregator->filter.epochs.first);
    scribe_flag(scribe, "attached", aggregator->attached);
    scribe_flag(scribe, "inexact", aggregator->inexact);
    scribe_flag(scribe, "incomplete", aggregator_is_incomplete(aggregator, SOURCE_HEAP));
    scribe_flag(scribe, "mayLackScopes", aggregator_may_lack_scopes(aggregator));
    scribe_close(scribe, '}');
    scribe_open(scribe, "losses", '[');
    for (size_t loss = 0; loss < LOSS_COUNT; loss++) {
        if (!aggregator->losses[loss])
            continue;
        scribe_open(scribe, NULL, '{');
        scribe_text(scribe, "what", words_loss(loss, aggregator->losses[loss]).text);
        scribe_text(scribe, "remedy", loss_terms[loss].remedy);
        scribe_close(scribe, '}');
    }
    scribe_close(scribe, ']');
    scribe_open(scribe, "deaths", '[');
    for (size_t i = 0; i < words_death_count(&aggregator->deaths); i++)
        scribe_text(scribe, NULL, words_death(&aggregator->deaths, i).text);
    scribe_close(scribe, ']');
    scribe_open(scribe, "endings", '[');
    for (int ending = 0; ending < STACK_ENDING_COUNT; ending++)
        scribe_text(scribe, NULL, ending == STACK_WHOLE ? NULL : ending_terms[ending].meaning);
    scribe_close(scribe, ']');
}

static void write_processes(struct scribe *scribe, const struct aggregator *aggregator)
{
    scribe_open(scribe, "processes", '[');
    table_each (slot, &aggregator->heaps) {
        const struct process_definition *process =
            catalog_process(aggregator->catalog, (uint32_t)table_key(&aggregator->heaps, slot));

        scribe_open(scribe, NULL, '{');
        scribe_number(scribe, "id", process->id);
        scribe_number(scribe, "pid", process->pid);
        scribe_text(scribe, "name", process->name);
        scribe_text(scribe, "command", process->command_line);
        scribe_text(scribe, "allocator", process->allocator);
        scribe_text(scribe, "cgroup", process->cgroup);
        scribe_text(scribe, "container", container_of_cgroup(process->cgroup).id);
        scribe_close(scribe, '}');
    }
    scribe_close(scribe, ']');
}

static void write_whole(struct scribe *scribe, struct chronicle *chronicle, enum view view)
{
    struct profile_request request = replay_request(chronicle->replay);
    struct profile profile;

    request.measure = views[view].measure;
    request.weight = WEIGHT_ACTUAL;
    profile_build(&chronicle->replay->aggregator, &request, &profile);
    scribe_open(scribe, "whole", '{');
    columns_write_profile(scribe, &profile, &chronicle->rows);
    scribe_close(scribe, '}');
    profile_free(&profile);
}

static void write_view(struct scribe *scribe, struct chronicle *chronicle, enum view view,
                       bool scoped)
{
    enum source source = measure_source(views[view].measure);

    scribe_text(scribe, "name", view_name(view));
    scribe_text(scribe, "title", view_title(view, scoped));
    scribe_text(scribe, "weight", weight_name(views[view].weight));
    scribe_text(scribe, "noun", sources[source].noun);
    scribe_flag(scribe, "isTime", sources[source].is_time);
    scribe_flag(scribe, "needsEveryCall",
                !sampling_has_view(&chronicle->replay->facts.sampling, HEAP_MODE_BIT(HEAP_WINDOWED),
                                   view, scoped, NULL));
    scribe_flag(scribe, "isHeap", source == SOURCE_HEAP);
    /* The page adds up the rest from the steps. These also depend on where the births are cut. */
    if (measure_has_ages(views[view].measure) && !(scoped && view == VIEW_LIVE))
        write_whole(scribe, chronicle, view);
}

/* A view that windows cannot give is listed if some of the time was traced without them. */
static bool has_view(const struct replay *replay, enum view view, bool scoped)
{
    const struct sampling *sampling = &replay->facts.sampling;
    const struct selection *selection = &replay->selection;
    unsigned modes = replay->facts.heap_off ? HEAP_MODE_BIT(HEAP_OFF)
                                            : heap_modes_with(replay->modes, MODE_TRACES_HEAP);

    if (measure_source(views[view].measure) == SOURCE_HEAP && !sampling->heap_by_thread &&
        selection->thread)
        return false;
    if (selection->older_ns &&
        (!measure_has_ages(views[view].measure) || (scoped && view == VIEW_LIVE)))
        return false;
    if (heap_modes_with(modes, MODE_PROBES_STAY))
        modes = heap_modes_with(modes, MODE_PROBES_STAY);
    return sampling_has_view(sampling, modes, view, scoped, NULL);
}

static void write_views(struct scribe *scribe, struct chronicle *chronicle, bool scoped)
{
    const struct selection *selection = &chronicle->replay->selection;
    unsigned wanted = scoped == !!selection->scope ? 1U << selection->view : 0;

    if (!scoped && !selection->scope)
        wanted = ~0U;
    for (size_t i = 0; scoped && i < SCOPE_VIEW_COUNT; i++)
        wanted |= 1U << scope_views[i];
    scribe_open(scribe, scoped ? "scopeViews" : "views", '[');
    for (enum view view = 0; view < VIEW_COUNT; view++) {
        if (!(wanted >> view & 1) || !has_view(chronicle->replay, view, scoped))
            continue;
        scribe_open(scribe, NULL, '{');
        write_view(scribe, chronicle, view, scoped);
        scribe_close(scribe, '}');
    }
    scribe_close(scribe, ']');
}

static void write_suspect(struct scribe *scribe, struct rows *rows,
                          const struct profile_entry *entry)
{
    const struct suspicion *suspicion = &entry->suspicion;

    scribe_number(scribe, "row", rows_add(rows, entry->stack));
    scribe_quantity(scribe, "amount", entry->amount);
    scribe_flag(scribe, "isGuess", entry->estimate);
    scribe_text(scribe, "evidence", grounds_terms[suspicion->grounds].meaning);
    scribe_flag(scribe, "weak", suspicion->grounds == GROUNDS_WEAK);
    scribe_number(scribe, "rate", suspicion->rate);
    scribe_number(scribe, "low", suspicion->range.low);
    scribe_number(scribe, "high", suspicion->range.high);
    scribe_flag(scribe, "estimate", suspicion->estimate);
    scribe_flag(scribe, "fromMemory", suspicion->from_memory);
    scribe_number(scribe, "since", (double)suspicion->since_ns);
    scribe_number(scribe, "oldestSeconds", suspicion->oldest_seconds);
    scribe_number(scribe, "medianSeconds", suspicion->median_seconds);
    scribe_flag(scribe, "agesCut", suspicion->ages_cut);
}

/* The first of a group also has their sum. */
static void write_suspects(struct scribe *scribe, struct rows *rows, const struct profile *profile)
{
    scribe_open(scribe, "suspicions", '[');
    for (size_t i = 0, next_group = 0; i < profile->entries.count; i++) {
        struct profile_entry sum;
        size_t stacks = i == next_group ? profile_join_suspects(profile, i, &sum) : 0;

        next_group += stacks;
        scribe_open(scribe, NULL, '{');
        write_suspect(scribe, rows, &profile->entries.items[i]);
        if (stacks > 1) {
            scribe_open(scribe, "group", '{');
            scribe_number(scribe, "stacks", (double)stacks);
            scribe_number(scribe, "sharedCalls", sum.suspicion.group.shared_calls);
            write_suspect(scribe, rows, &sum);
            scribe_close(scribe, '}');
        }
        scribe_close(scribe, '}');
    }
    scribe_close(scribe, ']');
}

static void write_search(struct scribe *scribe, int32_t pid, const struct leak_search *search)
{
    scribe_open(scribe, NULL, '{');
    scribe_number(scribe, "pid", pid);
    scribe_number(scribe, "judged", search->judged);
    scribe_number(scribe, "tooShort", search->too_short);
    scribe_number(scribe, "seconds", search->seconds);
    scribe_number(scribe, "blocks", search->blocks);
    scribe_number(scribe, "bytes", search->bytes);
    scribe_flag(scribe, "windowed", search->windowed);
    scribe_number(scribe, "oneIn", search->one_in);
    scribe_number(scribe, "largeBlockBytes", search->large_blocks ? LARGE_BLOCK_BYTES : 0);
    scribe_number(scribe, "unexplainedRate", search->unexplained_rate);
    scribe_number(scribe, "unattributedRate", search->unattributed_rate);
    scribe_close(scribe, '}');
}

/* What the search could see in each pid. Each looks through all processes, hence the limit. */
static void write_searches(struct scribe *scribe, const struct aggregator *aggregator,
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
        write_search(scribe, totals->pid, &profile.search);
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

static void write_remains(struct scribe *scribe, struct rows *rows, const struct remains *remains)
{
    scribe_quantity(scribe, "amount", remains->total);
    scribe_number(scribe, "undecided", (double)remains->undecided);
    scribe_open(scribe, "largest", '[');
    for (size_t i = 0; i < remains->count; i++) {
        scribe_open(scribe, NULL, '{');
        scribe_number(scribe, "row", rows_add(rows, remains->largest[i]->stack));
        scribe_quantity(scribe, "amount", remains->largest[i]->amount);
        scribe_close(scribe, '}');
    }
    scribe_close(scribe, ']');
}

static void write_exits(struct scribe *scribe, struct chronicle *chronicle,
                        struct profile_request request)
{
    const struct aggregator *aggregator = &chronicle->replay->aggregator;
    struct table pids = TABLE_OF(struct remains);
    struct profile profile;
    struct kept kept;

    kept_init(&kept, aggregator);
    request.measure = MEASURE_LIVE;
    profile_build(aggregator, &request, &profile);
    array_each (entry, &profile.entries) {
        int32_t pid = catalog_process(aggregator->catalog, entry->stack->process)->pid;
        struct remains *remains = table_put(&pids, (uint32_t)pid);
        enum excuse excuse = kept_excuse(&kept, entry->stack);

        quantity_add(&entry->amount, entry->freed_later, -1);
        if (entry->amount.blocks <= 0 || excuse == EXCUSE_CERTAIN)
            continue;
        if (excuse == EXCUSE_POSSIBLE) {
            remains->undecided += entry->amount.blocks;
            continue;
        }
        quantity_add(&remains->total, entry->amount, 1);
        if (remains->count < EXIT_STACKS)
            remains->largest[remains->count++] = entry;
    }
    scribe_open(scribe, "exits", '[');
    table_each (slot, &aggregator->by_pid) {
        const struct process_totals *totals = table_value(&aggregator->by_pid, slot);

        if (!leaks_are_counted(aggregator, totals))
            continue;
        scribe_open(scribe, NULL, '{');
        scribe_number(scribe, "pid", totals->pid);
        write_remains(scribe, &chronicle->rows, table_put(&pids, (uint32_t)totals->pid));
        scribe_close(scribe, '}');
    }
    scribe_close(scribe, ']');
    table_free(&pids);
    kept_free(&kept);
    profile_free(&profile);
}

static void write_leaks(struct scribe *scribe, struct chronicle *chronicle)
{
    const struct replay *replay = chronicle->replay;
    struct profile_request request = replay_request(replay);
    struct profile profile;

    if (!has_view(replay, VIEW_LEAKS, false))
        return;
    request.measure = MEASURE_LEAKS;
    request.weight = WEIGHT_ACTUAL;
    profile_build(&replay->aggregator, &request, &profile);
    scribe_open(scribe, "leaks", '{');
    scribe_number(scribe, "suppressed", (double)profile.suppressed_stacks);
    write_suspects(scribe, &chronicle->rows, &profile);
    scribe_open(scribe, "searches", '[');
    write_search(scribe, 0, &profile.search);
    write_searches(scribe, &replay->aggregator, request);
    scribe_close(scribe, ']');
    write_exits(scribe, chronicle, request);
    scribe_close(scribe, '}');
    profile_free(&profile);
}

static void write_mark(struct scribe *scribe, struct rows *rows, const struct noted_mark *noted)
{
    const struct mark *mark = &noted->mark;
    const struct stack *stack = catalog_stack(rows->catalog, mark->stack);
    const struct process_definition *process = catalog_process(rows->catalog, mark->process);

    scribe_open(scribe, NULL, '{');
    scribe_text(scribe, "kind", mark_terms[mark->kind].meaning);
    scribe_number(scribe, "snapshot", mark->snapshot);
    scribe_flag(scribe, "merged", mark->merged);
    scribe_number(scribe, "pid", process ? process->pid : 0);
    scribe_number(scribe, "time", (double)mark->time_ns);
    scribe_number(scribe, "epoch", noted->epoch);
    scribe_number(scribe, "event", (double)mark->event);
    scribe_number(scribe, "row", stack ? (double)rows_add(rows, stack) : -1);
    scribe_text(scribe, "result",
                mark->kind == MARK_KILLED ? words_signal(mark->result).text
                : !mark->has_result       ? NULL
                : mark->result            ? strerrordesc_np(mark->result) ?: "unknown error"
                                          : "success");
    scribe_number(scribe, "size", (double)mark->size);
    scribe_number(scribe, "repeats", (double)mark->repeats);
    scribe_text(scribe, "label", mark->label);
    if (mark->snapshot) {
        scribe_quantity(scribe, "live", noted->live);
        scribe_flag(scribe, "estimate", noted->estimate);
    }
    scribe_close(scribe, '}');
}

static void write_marks(struct scribe *scribe, struct chronicle *chronicle)
{
    struct mark_list marks = aggregator_marks(&chronicle->replay->aggregator, PERIOD_SELECTED);
    size_t counts[2] = {0}, omitted = 0;

    scribe_open(scribe, "marks", '[');
    array_each (noted, &marks) {
        if (counts[!noted->mark.snapshot]++ < MOST_MARKS)
            write_mark(scribe, &chronicle->rows, noted);
        else
            omitted++;
    }
    scribe_close(scribe, ']');
    scribe_number(scribe, "omittedMarks", (double)omitted);
}

static void write_figures(struct scribe *scribe, const struct call_figures *figures)
{
    scribe_number(scribe, "allocations", (double)figures->allocations);
    scribe_number(scribe, "frees", (double)figures->frees);
    scribe_number(scribe, "requested", (double)figures->requested);
    scribe_number(scribe, "added", (double)figures->added);
    scribe_number(scribe, "peak", (double)figures->peak);
    scribe_number(scribe, "largest", (double)figures->largest);
}

/* A call that is among the worst in several orders comes several times. */
static void write_worst(struct scribe *scribe, const struct worst_calls *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        const struct scope_call *call = &calls->items[i].call;

        scribe_open(scribe, NULL, '{');
        scribe_number(scribe, "number", (double)call->number);
        scribe_number(scribe, "pid", calls->items[i].pid);
        scribe_number(scribe, "thread", call->thread);
        scribe_flag(scribe, "returned", call->returned);
        scribe_number(scribe, "start", (double)call->start_ns);
        scribe_number(scribe, "end", (double)call->end_ns);
        write_figures(scribe, &call->figures);
        scribe_close(scribe, '}');
    }
}

static void write_scope_steps(struct scribe *scribe, const struct annals *steps)
{
    scribe_open(scribe, "scopeSteps", '[');
    for (uint32_t step = 1; step < annals_now(steps); step++) {
        const struct table *scopes = &steps->stretches.items[step].scopes;

        table_each (slot, scopes) {
            const struct scope_total *total = table_value(scopes, slot);

            scribe_open(scribe, NULL, '{');
            scribe_number(scribe, "step", step);
            scribe_number(scribe, "process", (uint32_t)(table_key(scopes, slot) >> 32));
            scribe_number(scribe, "scope", total->scope);
            scribe_number(scribe, "calls", (double)total->calls);
            write_figures(scribe, &total->figures);
            scribe_open(scribe, "worst", '[');
            for (size_t order = 0; order < CALL_ORDER_COUNT; order++)
                write_worst(scribe, &total->worst[order]);
            scribe_close(scribe, ']');
            scribe_close(scribe, '}');
        }
    }
    scribe_close(scribe, ']');
}

static void write_scopes(struct scribe *scribe, const struct replay *replay)
{
    const struct catalog *catalog = &replay->catalog;

    scribe_open(scribe, "scopes", '[');
    table_each (slot, &catalog->scopes) {
        uint32_t id = (uint32_t)table_key(&catalog->scopes, slot);

        if (replay->selection.scope && !catalog_scope_is(catalog, id, replay->selection.scope))
            continue;
        scribe_open(scribe, NULL, '{');
        scribe_number(scribe, "id", id);
        scribe_text(scribe, "title", catalog_scope(catalog, id)->title);
        scribe_close(scribe, '}');
    }
    scribe_close(scribe, ']');
}

void document_write(FILE *out, struct chronicle *chronicle)
{
    const struct replay *replay = chronicle->replay;
    struct scribe scribe = {out, false};

    scribe_open(&scribe, NULL, '{');
    write_facts(&scribe, replay);
    write_selection(&scribe, replay);
    write_processes(&scribe, &replay->aggregator);
    write_views(&scribe, chronicle, false);
    write_views(&scribe, chronicle, true);
    write_leaks(&scribe, chronicle);
    write_marks(&scribe, chronicle);
    write_scopes(&scribe, replay);
    write_scope_steps(&scribe, &chronicle->steps);
    columns_write_annals(&scribe, "steps", &chronicle->steps);
    columns_write_annals(&scribe, "points", &chronicle->points);
    /* Last, since all the above may add rows. */
    columns_write_rows(&scribe, &chronicle->rows, replay->selection.suppressions);
    scribe_close(&scribe, '}');
}
