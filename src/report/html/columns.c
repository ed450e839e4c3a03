#include "report/html/columns.h"
#include "analysis/suppress/suppressions.h"

#include <stdlib.h>
#include <string.h>

/* Writes `value`, an expression, for each `item` of an array. */
#define write_between(brackets, json, key, item, array, value) \
    do {                                                       \
        json_begin(json, key, (brackets)[0]);                  \
        array_each (item, array)                               \
            json_put_number(json, NULL, (double)(value));      \
        json_end(json, (brackets)[1]);                         \
    } while (0)
#define write_column(...) write_between("[]", __VA_ARGS__)
/* As a text, which the page parses only once it needs the numbers. */
#define write_cells(...) write_between("\"\"", __VA_ARGS__)

void columns_put_text(struct json *json, const char *key, const char *text)
{
    json_put_text(json, key, text ? text : "");
}

void columns_put_quantity(struct json *json, const char *key, struct quantity quantity)
{
    json_begin(json, key, '{');
    json_put_int(json, "blocks", quantity.blocks);
    json_put_int(json, "requested", quantity.requested);
    json_put_int(json, "actual", quantity.actual);
    json_put_int(json, "samples", quantity.samples);
    json_put_number(json, "below", quantity.below);
    json_put_number(json, "above", quantity.above);
    json_put_number(json, "variance", quantity.variance);
    json_put_number(json, "ceiling", quantity.ceiling);
    json_end(json, '}');
}

struct placed_cell {
    const struct cell *cell;
    uint32_t bucket;
};

struct placed_cells {
    ARRAY(struct placed_cell) list;
};

/* A column of nothing but zeroes is left out. */
static void write_values(struct json *json, const char *name, size_t index,
                         const struct placed_cells *cells)
{
    bool is_used = false;

    array_each (placed, &cells->list)
        is_used |= placed->cell->values[index] != 0;
    if (is_used)
        write_cells(json, name, placed, &cells->list, placed->cell->values[index]);
}

static void write_kind(struct json *json, unsigned kind, const struct placed_cells *cells)
{
    struct cell_definition definition = cell_definition_of(kind);
    char *fields = text_copy(definition.fields), *rest = fields;
    const struct placed_cell *first = cells->list.items;

    json_begin(json, definition.name, '{');
    json_put_text(json, "fields", definition.fields);
    json_put_text(json, "rules", definition.rules);
    write_cells(json, "bucket", placed, &cells->list, placed->bucket);
    write_cells(json, "rowStep", placed, &cells->list,
                (int64_t)placed->cell->key.row - (placed > first ? placed[-1].cell->key.row : 0));
    write_cells(json, "detail", placed, &cells->list, placed->cell->key.detail);
    for (size_t index = 0; rest; index++)
        write_values(json, strsep(&rest, " "), index, cells);
    json_end(json, '}');
    free(fields);
}

void columns_write_buckets(struct json *json, const char *key, const struct time_buckets *buckets)
{
    const struct {
        const struct time_bucket *items;
        size_t count;
    } closed = {buckets->list.items, time_buckets_now(buckets)};
    size_t *next = memory_new(closed.count + 1, sizeof(*next));
    struct placed_cells cells = {0};

    json_begin(json, key, '{');
    write_column(json, "start", bucket, &closed, bucket->span.start_ns);
    write_column(json, "end", bucket, &closed, bucket->span.end_ns);
    write_column(json, "firstEpoch", bucket, &closed, bucket->epochs.first);
    write_column(json, "lastEpoch", bucket, &closed, bucket->epochs.last);
    json_begin(json, "cells", '{');
    for (unsigned kind = METRIC_ALLOC; kind < CELL_KIND_COUNT; kind++) {
        cells.list.count = 0;
        for (uint32_t i = 0; i < closed.count; i++) {
            const struct time_bucket *bucket = &closed.items[i];

            for (; next[i] < bucket->cells.count && bucket->cells.items[next[i]].key.kind == kind;
                 next[i]++)
                *array_add(&cells.list) = (struct placed_cell){&bucket->cells.items[next[i]], i};
        }
        write_kind(json, kind, &cells);
    }
    json_end(json, '}');
    json_end(json, '}');
    array_free(&cells.list);
    free(next);
}

static void write_errors(struct json *json, const struct profile *profile)
{
    write_column(json, "estimate", entry, &profile->entries, entry->estimate);
    write_column(json, "samples", entry, &profile->entries, entry->amount.samples);
    write_column(json, "below", entry, &profile->entries, entry->amount.below);
    write_column(json, "above", entry, &profile->entries, entry->amount.above);
    write_column(json, "variance", entry, &profile->entries, entry->amount.variance);
    write_column(json, "ceiling", entry, &profile->entries, entry->amount.ceiling);
}

void columns_write_profile(struct json *json, const struct profile *profile,
                           struct stack_rows *rows)
{
    columns_put_quantity(json, "suppressed", profile->suppressed);
    json_put_number(json, "suppressedStacks", (double)profile->suppressed_stacks);
    json_begin(json, "entries", '{');
    write_column(json, "row", entry, &profile->entries, stack_rows_add(rows, entry->stack));
    write_column(json, "blocks", entry, &profile->entries, entry->amount.blocks);
    write_column(json, "requested", entry, &profile->entries, entry->amount.requested);
    write_column(json, "actual", entry, &profile->entries, entry->amount.actual);
    if (profile->request.view == VIEW_LOST)
        write_column(json, "doubted", entry, &profile->entries,
                     entry->scanned.certain.blocks < (uint64_t)entry->amount.blocks);
    if (profile->estimate || profile->total.samples)
        write_errors(json, profile);
    json_end(json, '}');
}

/* The calls and names that rows use, numbered as they come. */
struct numbering {
    const struct catalog *catalog;
    struct table call_numbers;
    struct table name_numbers;
    ARRAY(struct call) calls;
    struct text_list names;
};

/* Goes by the address of a text that the catalog holds. */
static uint32_t name_number(struct numbering *numbering, const char *name)
{
    uint32_t *number = table_put(&numbering->name_numbers, (uintptr_t)name);

    if (!*number) {
        *array_add(&numbering->names.list) = name;
        *number = (uint32_t)numbering->names.list.count;
    }
    return *number - 1;
}

static uint32_t call_number(struct numbering *numbering, const struct call *call)
{
    uint64_t key = hash_bytes(&call->source, sizeof(call->source),
                              (uint64_t)call->location << 1 | call->inlined);
    uint32_t *number = table_put(&numbering->call_numbers, key);

    if (!*number) {
        *array_add(&numbering->calls) = *call;
        *number = (uint32_t)numbering->calls.count;
    }
    return *number - 1;
}

static uint32_t text_number(struct numbering *numbering, uint32_t name)
{
    return name_number(numbering, catalog_name(numbering->catalog, name));
}

static uint32_t module_number(struct numbering *numbering, const struct call *call)
{
    const struct catalog_module *module = catalog_module_of(numbering->catalog, call);

    return name_number(
        numbering, module ? catalog_shown_path(numbering->catalog, call->process, module) : NULL);
}

static void write_calls(struct json *json, struct numbering *numbering)
{
    json_begin(json, "calls", '{');
    write_column(json, "name", call, &numbering->calls,
                 text_number(numbering, call->source.function));
    write_column(json, "file", call, &numbering->calls, text_number(numbering, call->source.file));
    write_column(json, "line", call, &numbering->calls, call->source.line);
    write_column(json, "module", call, &numbering->calls, module_number(numbering, call));
    write_column(json, "inlined", call, &numbering->calls, call->inlined);
    write_column(json, "kernel", call, &numbering->calls,
                 catalog_call_is_kernel(numbering->catalog, call));
    json_end(json, '}');
}

static void write_frames(struct json *json, const struct stack_rows *rows,
                         struct numbering *numbering)
{
    struct id_list depths = {0};
    struct calls calls = {0};

    json_begin(json, "frames", '[');
    array_each (stack, &rows->stacks) {
        catalog_calls(rows->catalog, stack, &calls);
        *array_add(&depths.list) = (uint32_t)calls.list.count;
        for (size_t i = calls.list.count; i--;)
            json_put_number(json, NULL, call_number(numbering, &calls.list.items[i]));
    }
    json_end(json, ']');
    write_column(json, "depth", depth, &depths.list, *depth);
    array_free(&depths.list);
    array_free(&calls.list);
}

static void write_row_identities(struct json *json, const struct stack_rows *rows,
                                 struct numbering *numbering)
{
    write_column(json, "process", stack, &rows->stacks, stack->process);
    write_column(json, "scope", stack, &rows->stacks, stack->scope);
    write_column(json, "thread", stack, &rows->stacks, stack->thread);
    write_column(
        json, "threadName", stack, &rows->stacks,
        name_number(numbering, stack->thread ? catalog_thread_name(rows->catalog, stack) : NULL));
}

void columns_write_rows(struct json *json, const struct stack_rows *rows,
                        const struct suppressions *suppressions)
{
    struct numbering numbering = {.catalog = rows->catalog,
                                  .call_numbers = TABLE_OF(uint32_t),
                                  .name_numbers = TABLE_OF(uint32_t)};
    struct suppressor suppressor;

    json_begin(json, "rows", '{');
    write_frames(json, rows, &numbering);
    write_row_identities(json, rows, &numbering);
    write_column(json, "ending", stack, &rows->stacks, stack->ending);
    suppressor_init(&suppressor, suppressions, rows->catalog);
    write_column(json, "suppressed", stack, &rows->stacks, suppressor_match(&suppressor, stack));
    suppressor_free(&suppressor);
    json_end(json, '}');
    write_calls(json, &numbering);
    json_begin(json, "names", '[');
    array_each (name, &numbering.names.list)
        columns_put_text(json, NULL, *name);
    json_end(json, ']');
    table_free(&numbering.call_numbers);
    table_free(&numbering.name_numbers);
    array_free(&numbering.calls);
    array_free(&numbering.names.list);
}
