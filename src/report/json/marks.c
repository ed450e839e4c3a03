#include "report/json/marks.h"
#include "base/units.h"

static void put_signal(struct json *json, int32_t signal, bool known)
{
    json_put_known(json, "signal", signal, known);
    json_put_text(json, "signal_name", known ? words_signal(signal).text : NULL);
}

void json_put_deaths(struct json *json, const struct deaths *deaths, int32_t pid)
{
    json_begin(json, "killed", '[');
    for (const struct death *death = deaths->items; death < deaths->items + deaths->count;
         death++) {
        if (pid && death->pid != pid)
            continue;

        json_begin(json, NULL, '{');
        json_put_int(json, "pid", death->pid);
        json_put_text(json, "name", death->name);
        json_put_int(json, "time_ns", death->time_ns);
        put_signal(json, death->signal, true);
        json_end(json, '}');
    }
    json_end(json, ']');
}

void json_put_mark(struct json *json, const char *key, const struct aggregator *aggregator,
                   const struct noted_mark *noted)
{
    if (!json_begin_known(json, key, noted))
        return;

    const struct mark *mark = &noted->mark;
    const struct process_definition *process = catalog_process(aggregator->catalog, mark->process);
    const struct stack *stack = catalog_stack(aggregator->catalog, mark->stack);
    struct calls calls = {0};

    if (mark->snapshot) {
        json_put_int(json, "number", mark->snapshot);
        json_put_flag(json, "merged", mark->merged);
        json_put_flag(json, "estimate", noted->estimate);
        json_put_quantity(json, (const char *[]){"live_blocks", "live_requested", "live_actual"},
                          noted->live, aggregator_has_heap(aggregator) && !noted->unmeasured);
        json_put_int(json, "events", noted->events);
    }
    json_put_text(json, "kind", mark_terms[mark->kind].name);
    json_put_int(json, "time_ns", mark->time_ns);
    json_put_known(json, "pid", process ? process->pid : 0, process);
    json_put_text(json, "label", *mark->label ? mark->label : NULL);
    json_put_known(json, "event", mark->event, mark->event);
    json_put_known(json, "result", mark->result, mark->has_result && mark->kind != MARK_KILLED);
    put_signal(json, mark->result, mark->kind == MARK_KILLED);
    json_put_known(json, "size", mark->size,
                   mark->kind == MARK_REQUEST || mark->kind == MARK_ABOVE);
    json_put_known(json, "threads", mark->size, mark->kind == MARK_THREADS);
    json_put_int(json, "repeats", mark->repeats);
    json_put_text(json, "ending", stack ? ending_terms[stack->ending].name : NULL);
    if (stack)
        catalog_calls(aggregator->catalog, stack, &calls);
    json_put_frames(json, "frames", aggregator->catalog, &calls);
    array_free(&calls.list);
    json_end(json, '}');
}

void json_put_marks(struct json *json, const struct aggregator *aggregator, enum period period,
                    int32_t pid)
{
    static const char *const keys[MARK_CLASS_COUNT] = {[MARKS_SNAPSHOTS] = "snapshots",
                                                       [MARKS_OTHERS] = "marks",
                                                       [MARKS_REQUESTS] = "large_requests"};
    struct mark_list marks = aggregator_marks(aggregator, period);

    for (enum mark_class group = 0; group < MARK_CLASS_COUNT; group++) {
        json_begin(json, keys[group], '[');
        array_each (noted, &marks) {
            const struct process_definition *process =
                catalog_process(aggregator->catalog, noted->mark.process);

            if (mark_class_of(&noted->mark) == group && (!pid || !process || process->pid == pid))
                json_put_mark(json, NULL, aggregator, noted);
        }
        json_end(json, ']');
    }
}

void json_put_call_figures(struct json *json, const struct call_figures *figures)
{
    json_put_int(json, "requested", figures->requested);
    json_put_int(json, "added", figures->added);
    json_put_int(json, "peak", figures->peak);
    json_put_int(json, "largest", figures->largest);
    json_put_int(json, "allocations", figures->allocations);
    json_put_int(json, "frees", figures->frees);
}

void json_put_worst_calls(struct json *json, const struct worst_calls *worst)
{
    for (size_t i = 0; i < worst->count; i++) {
        const struct scope_call *call = &worst->items[i].call;

        json_begin(json, NULL, '{');
        json_put_int(json, "number", call->number);
        json_put_int(json, "pid", worst->items[i].pid);
        json_put_int(json, "thread", call->thread);
        json_put_int(json, "start_ns", call->start_ns);
        json_put_int(json, "end_ns", call->end_ns);
        json_put_flag(json, "returned", call->returned);
        json_put_call_figures(json, &call->figures);
        json_end(json, '}');
    }
}

static void put_scope(struct json *json, const struct catalog *catalog,
                      const struct scope_total *total)
{
    const struct scope *scope = catalog_scope(catalog, total->scope);

    json_begin(json, NULL, '{');
    json_put_text(json, "scope", scope->title);
    json_put_text(json, "name", scope->name);
    json_put_text(json, "value", *scope->value ? scope->value : NULL);
    json_put_int(json, "calls", total->calls);
    json_put_call_figures(json, &total->figures);

    json_begin(json, "worst_calls", '{');
    for (int order = 0; order < CALL_ORDER_COUNT; order++) {
        json_begin(json, call_order_terms[order].name, '[');
        json_put_worst_calls(json, &total->worst[order]);
        json_end(json, ']');
    }
    json_end(json, '}');
    json_end(json, '}');
}

void json_put_scopes(struct json *json, const struct aggregator *aggregator, enum period period,
                     int32_t pid, const char *scope)
{
    struct scope_totals totals;

    aggregator_scopes(aggregator, period, pid, scope, &totals);
    json_begin(json, "scopes", '[');
    array_each (total, &totals.list)
        put_scope(json, aggregator->catalog, total);
    json_end(json, ']');
    array_free(&totals.list);
}

static void put_class(struct json *json, const char *key, struct size_class own)
{
    json_begin(json, key, '{');
    json_put_int(json, "blocks", own.blocks);
    json_put_int(json, "bytes", own.bytes);
    json_end(json, '}');
}

void json_put_sizes(struct json *json, const struct size_histogram *sizes)
{
    json_begin(json, "sizes", '[');
    for (size_t i = 0; sizes && i < SIZE_CLASSES; i++) {
        if (!sizes->requested[i].blocks && !sizes->actual[i].blocks)
            continue;

        json_begin(json, NULL, '{');
        json_put_known(json, "up_to", size_class_limit(i), i + 1 < SIZE_CLASSES);
        put_class(json, "requested", sizes->requested[i]);
        put_class(json, "actual", sizes->actual[i]);
        json_end(json, '}');
    }
    json_end(json, ']');
}
