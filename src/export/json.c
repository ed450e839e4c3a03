/* Field names are a contract: add to them, never change them. */
#include "export.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#define JSON_VERSION 1

static void set_number(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer((json_int_t)value));
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, text ? json_string(text) : json_null());
}

static void set_flag(json_t *object, const char *key, bool flag)
{
    json_object_set_new(object, key, json_boolean(flag));
}

static json_t *add_object(json_t *parent, const char *key)
{
    json_t *object = json_object();

    json_object_set_new(parent, key, object);
    return object;
}

static void set_amount(json_t *object, struct amount amount)
{
    set_number(object, "blocks", amount.blocks);
    set_number(object, "requested", amount.requested);
    set_number(object, "actual", amount.actual);
}

static void set_figures(json_t *object, const struct tally *tally, enum period period)
{
    const struct figures *figures = &tally->over[period];

    set_number(object, "allocations", figures->allocated.blocks);
    set_number(object, "allocated_requested", figures->allocated.requested);
    set_number(object, "allocated_actual", figures->allocated.actual);
    set_number(object, "frees", figures->freed.blocks);
    set_number(object, "freed_requested", figures->freed.requested);
    set_number(object, "freed_actual", figures->freed.actual);
    set_number(object, "older_frees", figures->older_frees);
    set_number(object, "failed_allocations", figures->failed_allocations);
    set_number(object, "temporary_allocations", figures->temporary.blocks);
    set_number(object, "whole_stack_allocations", figures->by_ending[STACK_WHOLE]);
    set_number(object, "largest_request", figures->largest_request);
    set_number(object, "peak_actual", figures->peak_actual);
    set_number(object, "growth_actual", figures->growth.actual);
    set_number(object, "live_blocks", tally->live.blocks);
    set_number(object, "live_requested", tally->live.requested);
    set_number(object, "live_actual", tally->live.actual);

    json_t *cut = add_object(object, "truncated_allocations");
    for (int ending = 0; ending < STACK_ENDING_COUNT; ending++)
        if (ending != STACK_WHOLE && figures->by_ending[ending])
            set_number(cut, ending_terms[ending].name, figures->by_ending[ending]);
}

/* The fields that an interval's line and a report share. */
static json_t *document_new(const struct ledger *ledger, const struct tally *tally,
                            enum period period, uint64_t start_unix_ns)
{
    json_t *document = json_object(), *modes = json_array();

    set_number(document, "version", JSON_VERSION);
    set_number(document, "recording_start_unix_ms", start_unix_ns / NS_PER_MS);
    set_number(document, "start_ns", ledger->spans[period].start_ns);
    set_number(document, "end_ns", ledger->spans[period].end_ns);
    json_object_set_new(document, "pid", tally->pid ? json_integer(tally->pid) : json_null());
    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++)
        if (tally->over[period].modes >> mode & 1)
            json_array_append_new(modes, json_string(heap_mode_terms[mode].name));
    json_object_set_new(document, "heap_modes", modes);
    set_flag(document, "estimate", figures_are_estimates(&tally->over[period]));

    json_t *losses = add_object(document, "losses");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (ledger->losses[loss])
            set_number(losses, loss_terms[loss].name, ledger->losses[loss]);
    set_figures(add_object(document, "totals"), tally, PERIOD_SELECTED);

    json_t *memory = add_object(document, "memory");
    set_number(memory, "rss", tally->memory.rss);
    set_number(memory, "anonymous", tally->memory.anonymous);
    set_number(memory, "swapped", tally->memory.swapped);
    set_number(memory, "data", tally->memory.data);
    return document;
}

static json_t *frame_new(const struct catalog *catalog, const struct call *call)
{
    const struct module *module = catalog_module_of(catalog, call);
    json_t *frame = json_object();

    set_text(frame, "function", catalog_name(catalog, call->source.function));
    set_text(frame, "file", catalog_name(catalog, call->source.file));
    json_object_set_new(frame, "line",
                        call->source.line ? json_integer(call->source.line) : json_null());
    set_flag(frame, "inlined", call->inlined);
    set_text(frame, "module", module ? module->path : NULL);
    json_object_set_new(
        frame, "address",
        json_sprintf("0x%" PRIx64, catalog->locations.items[call->location - 1].address));
    return frame;
}

static json_t *stack_new(const struct catalog *catalog, const struct profile_entry *entry)
{
    json_t *stack = json_object(), *frames = json_array();
    struct calls calls = {0};

    set_amount(stack, entry->amount);
    set_flag(stack, "estimate", entry->estimate);
    set_number(stack, "pid", catalog_process(catalog, entry->stack->process)->pid);
    set_number(stack, "process", entry->stack->process);
    set_text(stack, "ending", ending_terms[entry->stack->ending].name);
    catalog_calls(catalog, entry->stack, &calls);
    array_each (call, &calls.list)
        json_array_append_new(frames, frame_new(catalog, call));
    json_object_set_new(stack, "frames", frames);
    array_free(&calls.list);
    return stack;
}

/* Writes a document but for its closing brace. Lists of stacks follow one stack at a time, since
 * all of them as JSON values could take gigabytes. */
static void write_opening(FILE *out, json_t *document)
{
    fputc('{', out);
    json_dumpf(document, out, JSON_COMPACT | JSON_EMBED);
    json_decref(document);
}

static void write_stacks(FILE *out, const char *key, const struct profile *profile, unsigned top)
{
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < profile_top(profile, top); i++) {
        json_t *stack = stack_new(profile->catalog, &profile->entries.items[i]);

        if (i)
            fputc(',', out);
        json_dumpf(stack, out, JSON_COMPACT);
        json_decref(stack);
    }
    fputc(']', out);
}

static void write_ranking(FILE *out, const char *key, const struct interval_row *row,
                          enum measure measure)
{
    struct profile_request request = {.measure = measure, .pid = row->tally->pid};
    struct profile profile;

    profile_build(row->ledger, &request, &profile);
    write_stacks(out, key, &profile, row->top);
    profile_free(&profile);
}

void json_write_row(FILE *out, const struct interval_row *row)
{
    json_t *document = document_new(row->ledger, row->tally, PERIOD_INTERVAL, row->start_unix_ns);

    set_number(document, "number", row->ledger->interval);
    set_figures(add_object(document, "interval"), row->tally, PERIOD_INTERVAL);
    write_opening(out, document);
    write_ranking(out, "top_growth", row, MEASURE_INTERVAL_GROWTH);
    write_ranking(out, "top_alloc", row, MEASURE_INTERVAL_ALLOCATED);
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
        set_number(object, "pid", process->pid);
        set_text(object, "name", process->name);
        set_text(object, "command_line", process->command_line);
        set_text(object, "allocator", *process->allocator ? process->allocator : NULL);
        set_flag(object, "actual_is_exact", process->actual_is_exact);
        set_flag(object, "from_start", process->from_start);
        json_array_append_new(list, object);
    }
    free(ids);
    return list;
}

void json_write_answer(FILE *out, const struct answer *answer)
{
    const struct ledger *ledger = answer->ledger;
    struct tally tally = ledger->all;

    tally.pid = answer->selection->pid;
    json_t *document = document_new(ledger, &tally, PERIOD_SELECTED, answer->facts.start_unix_ns);
    set_flag(document, "finished", answer->facts.finished);
    set_flag(document, "estimate", answer->profile->estimate);
    json_object_set_new(document, "processes", processes_new(ledger));
    set_text(document, "view", view_name(answer->selection->view));
    set_text(document, "weight", weight_name(answer->selection->weight));

    json_t *total = add_object(document, "view_total");
    set_amount(total, answer->profile->total);
    set_number(total, "stacks", answer->profile->entries.count);
    write_opening(out, document);
    write_stacks(out, "stacks", answer->profile, answer->top);
    fputs("}\n", out);
}
