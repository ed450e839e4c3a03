/* Marks, scopes and sizes. */
#include "model/words.h"
#include "report/json/lists.h"

static void set_signal(json_t *object, int32_t signal, bool known)
{
    set_known(object, "signal", signal, known);
    set_text(object, "signal_name", known ? words_signal(signal).text : NULL);
}

void set_deaths(json_t *object, const struct deaths *deaths, int32_t pid)
{
    json_t *list = json_array();

    for (const struct death *death = deaths->items; death < deaths->items + deaths->count;
         death++) {
        if (pid && death->pid != pid)
            continue;

        json_t *item = json_object();
        set_number(item, "pid", death->pid);
        set_text(item, "name", death->name);
        set_number(item, "time_ns", death->time_ns);
        set_signal(item, death->signal, true);
        json_array_append_new(list, item);
    }
    json_object_set_new(object, "killed", list);
}

json_t *mark_new(const struct aggregator *aggregator, const struct noted_mark *noted)
{
    const struct mark *mark = &noted->mark;
    const struct process_definition *process = catalog_process(aggregator->catalog, mark->process);
    const struct stack *stack = catalog_stack(aggregator->catalog, mark->stack);
    json_t *object = json_object();
    struct calls calls = {0};

    if (mark->snapshot) {
        set_number(object, "number", mark->snapshot);
        set_flag(object, "merged", mark->merged);
        set_flag(object, "estimate", noted->estimate);
        set_quantity(object, (const char *[]){"live_blocks", "live_requested", "live_actual"},
                     noted->live, aggregator_has_heap(aggregator) && !noted->unmeasured);
        set_number(object, "events", noted->events);
    }
    set_text(object, "kind", mark_terms[mark->kind].name);
    set_number(object, "time_ns", mark->time_ns);
    set_known(object, "pid", process ? process->pid : 0, process);
    set_text(object, "label", *mark->label ? mark->label : NULL);
    set_known(object, "event", mark->event, mark->event);
    set_known(object, "result", mark->result, mark->has_result && mark->kind != MARK_KILLED);
    set_signal(object, mark->result, mark->kind == MARK_KILLED);
    set_known(object, "size", mark->size, mark->kind == MARK_REQUEST || mark->kind == MARK_ABOVE);
    set_known(object, "threads", mark->size, mark->kind == MARK_THREADS);
    set_number(object, "repeats", mark->repeats);
    set_text(object, "ending", stack ? ending_terms[stack->ending].name : NULL);
    if (stack)
        catalog_calls(aggregator->catalog, stack, &calls);
    set_frames(object, "frames", aggregator->catalog, &calls);
    array_free(&calls.list);
    return object;
}

void write_marks(FILE *out, const struct aggregator *aggregator, enum period period, int32_t pid)
{
    static const char *const keys[MARK_CLASS_COUNT] = {[MARKS_SNAPSHOTS] = "snapshots",
                                                       [MARKS_OTHERS] = "marks",
                                                       [MARKS_REQUESTS] = "large_requests"};
    struct mark_list marks = aggregator_marks(aggregator, period);

    for (enum mark_class group = 0; group < MARK_CLASS_COUNT; group++) {
        size_t count = 0;

        fprintf(out, ",\"%s\":[", keys[group]);
        array_each (noted, &marks) {
            const struct process_definition *process =
                catalog_process(aggregator->catalog, noted->mark.process);

            if (mark_class_of(&noted->mark) == group && (!pid || !process || process->pid == pid))
                write_item(out, mark_new(aggregator, noted), &count);
        }
        fputc(']', out);
    }
}

static void set_call_figures(json_t *object, const struct call_figures *figures)
{
    set_number(object, "requested", figures->requested);
    set_number(object, "added", figures->added);
    set_number(object, "peak", figures->peak);
    set_number(object, "largest", figures->largest);
    set_number(object, "allocations", figures->allocations);
    set_number(object, "frees", figures->frees);
}

static json_t *calls_new(const struct worst_calls *worst)
{
    json_t *list = json_array();

    for (size_t i = 0; i < worst->count; i++) {
        const struct scope_call *call = &worst->items[i].call;
        json_t *object = json_object();

        set_number(object, "number", call->number);
        set_number(object, "pid", worst->items[i].pid);
        set_number(object, "thread", call->thread);
        set_number(object, "start_ns", call->start_ns);
        set_number(object, "end_ns", call->end_ns);
        set_flag(object, "returned", call->returned);
        set_call_figures(object, &call->figures);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *scope_new(const struct catalog *catalog, const struct scope_total *total)
{
    const struct scope *scope = catalog_scope(catalog, total->scope);
    json_t *object = json_object();

    set_text(object, "scope", scope->title);
    set_text(object, "name", scope->name);
    set_text(object, "value", *scope->value ? scope->value : NULL);
    set_number(object, "calls", total->calls);
    set_call_figures(object, &total->figures);

    json_t *worst = add_object(object, "worst_calls");
    for (int order = 0; order < CALL_ORDER_COUNT; order++)
        json_object_set_new(worst, call_order_terms[order].name, calls_new(&total->worst[order]));
    return object;
}

void write_scopes(FILE *out, const struct aggregator *aggregator, enum period period, int32_t pid,
                  const char *scope)
{
    struct scope_totals totals;
    size_t count = 0;

    aggregator_scopes(aggregator, period, pid, scope, &totals);
    fputs(",\"scopes\":[", out);
    array_each (total, &totals.list)
        write_item(out, scope_new(aggregator->catalog, total), &count);
    fputc(']', out);
    array_free(&totals.list);
}

static void set_class(json_t *parent, const char *key, struct size_class own)
{
    json_t *object = add_object(parent, key);

    set_number(object, "blocks", own.blocks);
    set_number(object, "bytes", own.bytes);
}

void set_sizes(json_t *object, const struct size_histogram *sizes)
{
    json_t *list = json_array();

    for (size_t i = 0; sizes && i < SIZE_CLASSES; i++) {
        if (!sizes->requested[i].blocks && !sizes->actual[i].blocks)
            continue;

        json_t *item = json_object();
        set_known(item, "up_to", size_class_limit(i), i + 1 < SIZE_CLASSES);
        set_class(item, "requested", sizes->requested[i]);
        set_class(item, "actual", sizes->actual[i]);
        json_array_append_new(list, item);
    }
    json_object_set_new(object, "sizes", list);
}
