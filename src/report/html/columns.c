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
    uint32_t stretch;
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

static void write_kind(struct json *json, enum cell_kind kind, const struct placed_cells *cells)
{
    char *fields = text_copy(cell_kinds[kind].fields), *rest = fields;
    const struct placed_cell *first = cells->list.items;

    json_begin(json, cell_kinds[kind].name, '{');
    write_cells(json, "stretch", placed, &cells->list, placed->stretch);
    write_cells(json, "rowStep", placed, &cells->list,
                (int64_t)placed->cell->row - (placed > first ? placed[-1].cell->row : 0));
    write_cells(json, "detail", placed, &cells->list, placed->cell->detail);
    for (size_t index = 0; rest; index++)
        write_values(json, strsep(&rest, " "), index, cells);
    json_end(json, '}');
    free(fields);
}

void columns_write_annals(struct json *json, const char *key, const struct annals *annals)
{
    const struct {
        const struct stretch *items;
        size_t count;
    } closed = {annals->stretches.items, annals_now(annals)};
    size_t *next = memory_new(closed.count + 1, sizeof(*next));
    struct placed_cells cells = {0};

    json_begin(json, key, '{');
    write_column(json, "start", stretch, &closed, stretch->span.start_ns);
    write_column(json, "end", stretch, &closed, stretch->span.end_ns);
    write_column(json, "firstEpoch", stretch, &closed, stretch->epochs.first);
    write_column(json, "lastEpoch", stretch, &closed, stretch->epochs.last);
    json_begin(json, "cells", '{');
    for (enum cell_kind kind = 0; kind < CELL_KIND_COUNT; kind++) {
        cells.list.count = 0;
        for (uint32_t i = 0; i < closed.count; i++) {
            const struct stretch *stretch = &closed.items[i];

            for (; next[i] < stretch->cells.count && stretch->cells.items[next[i]].kind == kind;
                 next[i]++)
                *array_add(&cells.list) = (struct placed_cell){&stretch->cells.items[next[i]], i};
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

void columns_write_profile(struct json *json, const struct profile *profile, struct rows *rows)
{
    columns_put_quantity(json, "suppressed", profile->suppressed);
    json_put_number(json, "suppressedStacks", (double)profile->suppressed_stacks);
    json_begin(json, "entries", '{');
    write_column(json, "row", entry, &profile->entries, rows_add(rows, entry->stack));
    write_column(json, "blocks", entry, &profile->entries, entry->amount.blocks);
    write_column(json, "requested", entry, &profile->entries, entry->amount.requested);
    write_column(json, "actual", entry, &profile->entries, entry->amount.actual);
    if (profile->estimate || profile->total.samples)
        write_errors(json, profile);
    json_end(json, '}');
}

/* The calls and names that rows use, numbered as they come. */
struct glossary {
    const struct catalog *catalog;
    struct table call_numbers;
    struct table name_numbers;
    ARRAY(struct call) calls;
    struct text_list names;
};

/* Goes by the address of a text that the catalog holds. */
static uint32_t name_number(struct glossary *glossary, const char *name)
{
    uint32_t *number = table_put(&glossary->name_numbers, (uintptr_t)name);

    if (!*number) {
        *array_add(&glossary->names.list) = name;
        *number = (uint32_t)glossary->names.list.count;
    }
    return *number - 1;
}

static uint32_t call_number(struct glossary *glossary, const struct call *call)
{
    uint64_t key = hash_bytes(&call->source, sizeof(call->source),
                              (uint64_t)call->location << 1 | call->inlined);
    uint32_t *number = table_put(&glossary->call_numbers, key);

    if (!*number) {
        *array_add(&glossary->calls) = *call;
        *number = (uint32_t)glossary->calls.count;
    }
    return *number - 1;
}

static uint32_t text_number(struct glossary *glossary, uint32_t name)
{
    return name_number(glossary, catalog_name(glossary->catalog, name));
}

static uint32_t module_number(struct glossary *glossary, const struct call *call)
{
    const struct catalog_module *module = catalog_module_of(glossary->catalog, call);

    return name_number(glossary, module ? module->path : NULL);
}

static void write_calls(struct json *json, struct glossary *glossary)
{
    json_begin(json, "calls", '{');
    write_column(json, "name", call, &glossary->calls,
                 text_number(glossary, call->source.function));
    write_column(json, "file", call, &glossary->calls, text_number(glossary, call->source.file));
    write_column(json, "line", call, &glossary->calls, call->source.line);
    write_column(json, "module", call, &glossary->calls, module_number(glossary, call));
    write_column(json, "inlined", call, &glossary->calls, call->inlined);
    write_column(json, "kernel", call, &glossary->calls,
                 catalog_call_is_kernel(glossary->catalog, call));
    json_end(json, '}');
}

static void write_frames(struct json *json, const struct rows *rows, struct glossary *glossary)
{
    struct id_list depths = {0};
    struct calls calls = {0};

    json_begin(json, "frames", '[');
    array_each (stack, &rows->stacks) {
        catalog_calls(rows->catalog, stack, &calls);
        *array_add(&depths.list) = (uint32_t)calls.list.count;
        for (size_t i = calls.list.count; i--;)
            json_put_number(json, NULL, call_number(glossary, &calls.list.items[i]));
    }
    json_end(json, ']');
    write_column(json, "depth", depth, &depths.list, *depth);
    array_free(&depths.list);
    array_free(&calls.list);
}

static void write_owners(struct json *json, const struct rows *rows, struct glossary *glossary)
{
    write_column(json, "process", stack, &rows->stacks, stack->process);
    write_column(json, "scope", stack, &rows->stacks, stack->scope);
    write_column(json, "thread", stack, &rows->stacks, stack->thread);
    write_column(
        json, "threadName", stack, &rows->stacks,
        name_number(glossary, stack->thread ? catalog_thread_name(rows->catalog, stack) : NULL));
}

void columns_write_rows(struct json *json, const struct rows *rows,
                        const struct suppressions *suppressions)
{
    struct glossary glossary = {.catalog = rows->catalog,
                                .call_numbers = TABLE_OF(uint32_t),
                                .name_numbers = TABLE_OF(uint32_t)};

    json_begin(json, "rows", '{');
    write_frames(json, rows, &glossary);
    write_owners(json, rows, &glossary);
    write_column(json, "ending", stack, &rows->stacks, stack->ending);
    write_column(json, "suppressed", stack, &rows->stacks,
                 suppressions && suppressions_match(suppressions, rows->catalog, stack));
    json_end(json, '}');
    write_calls(json, &glossary);
    json_begin(json, "names", '[');
    array_each (name, &glossary.names.list)
        columns_put_text(json, NULL, *name);
    json_end(json, ']');
    table_free(&glossary.call_numbers);
    table_free(&glossary.name_numbers);
    array_free(&glossary.calls);
    array_free(&glossary.names.list);
}
