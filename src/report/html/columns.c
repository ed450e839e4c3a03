#include "report/html/columns.h"
#include "analysis/suppress/suppressions.h"

#include <stdlib.h>
#include <string.h>

/* Writes `value`, an expression, for each `item` of an array. */
#define write_between(brackets, scribe, key, item, array, value) \
    do {                                                         \
        scribe_open(scribe, key, (brackets)[0]);                 \
        array_each (item, array)                                 \
            scribe_number(scribe, NULL, (double)(value));        \
        scribe_close(scribe, (brackets)[1]);                     \
    } while (0)
#define write_column(...) write_between("[]", __VA_ARGS__)
/* As a text, which the page parses only once it needs the numbers. */
#define write_cells(...) write_between("\"\"", __VA_ARGS__)

struct placed_cell {
    const struct cell *cell;
    uint32_t stretch;
};

struct placed_cells {
    ARRAY(struct placed_cell) list;
};

/* A column of nothing but zeroes is left out. */
static void write_values(struct scribe *scribe, const char *name, size_t index,
                         const struct placed_cells *cells)
{
    bool is_used = false;

    array_each (placed, &cells->list)
        is_used |= placed->cell->values[index] != 0;
    if (is_used)
        write_cells(scribe, name, placed, &cells->list, placed->cell->values[index]);
}

static void write_kind(struct scribe *scribe, enum cell_kind kind, const struct placed_cells *cells)
{
    char *fields = text_copy(cell_kinds[kind].fields), *rest = fields;
    const struct placed_cell *first = cells->list.items;

    scribe_open(scribe, cell_kinds[kind].name, '{');
    write_cells(scribe, "stretch", placed, &cells->list, placed->stretch);
    write_cells(scribe, "rowStep", placed, &cells->list,
                (int64_t)placed->cell->row - (placed > first ? placed[-1].cell->row : 0));
    write_cells(scribe, "detail", placed, &cells->list, placed->cell->detail);
    for (size_t index = 0; rest; index++)
        write_values(scribe, strsep(&rest, " "), index, cells);
    scribe_close(scribe, '}');
    free(fields);
}

void columns_write_annals(struct scribe *scribe, const char *key, const struct annals *annals)
{
    const struct {
        const struct stretch *items;
        size_t count;
    } closed = {annals->stretches.items, annals_now(annals)};
    size_t *next = memory_new(closed.count + 1, sizeof(*next));
    struct placed_cells cells = {0};

    scribe_open(scribe, key, '{');
    write_column(scribe, "start", stretch, &closed, stretch->span.start_ns);
    write_column(scribe, "end", stretch, &closed, stretch->span.end_ns);
    write_column(scribe, "firstEpoch", stretch, &closed, stretch->epochs.first);
    write_column(scribe, "lastEpoch", stretch, &closed, stretch->epochs.last);
    scribe_open(scribe, "cells", '{');
    for (enum cell_kind kind = 0; kind < CELL_KIND_COUNT; kind++) {
        cells.list.count = 0;
        for (uint32_t i = 0; i < closed.count; i++) {
            const struct stretch *stretch = &closed.items[i];

            for (; next[i] < stretch->cells.count && stretch->cells.items[next[i]].kind == kind;
                 next[i]++)
                *array_add(&cells.list) = (struct placed_cell){&stretch->cells.items[next[i]], i};
        }
        write_kind(scribe, kind, &cells);
    }
    scribe_close(scribe, '}');
    scribe_close(scribe, '}');
    array_free(&cells.list);
    free(next);
}

static void write_errors(struct scribe *scribe, const struct profile *profile)
{
    write_column(scribe, "estimate", entry, &profile->entries, entry->estimate);
    write_column(scribe, "samples", entry, &profile->entries, entry->amount.samples);
    write_column(scribe, "below", entry, &profile->entries, entry->amount.below);
    write_column(scribe, "above", entry, &profile->entries, entry->amount.above);
    write_column(scribe, "variance", entry, &profile->entries, entry->amount.variance);
    write_column(scribe, "ceiling", entry, &profile->entries, entry->amount.ceiling);
}

void columns_write_profile(struct scribe *scribe, const struct profile *profile, struct rows *rows)
{
    scribe_quantity(scribe, "suppressed", profile->suppressed);
    scribe_number(scribe, "suppressedStacks", (double)profile->suppressed_stacks);
    scribe_open(scribe, "entries", '{');
    write_column(scribe, "row", entry, &profile->entries, rows_add(rows, entry->stack));
    write_column(scribe, "blocks", entry, &profile->entries, entry->amount.blocks);
    write_column(scribe, "requested", entry, &profile->entries, entry->amount.requested);
    write_column(scribe, "actual", entry, &profile->entries, entry->amount.actual);
    if (profile->estimate || profile->total.samples)
        write_errors(scribe, profile);
    scribe_close(scribe, '}');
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

static void write_calls(struct scribe *scribe, struct glossary *glossary)
{
    scribe_open(scribe, "calls", '{');
    write_column(scribe, "name", call, &glossary->calls,
                 text_number(glossary, call->source.function));
    write_column(scribe, "file", call, &glossary->calls, text_number(glossary, call->source.file));
    write_column(scribe, "line", call, &glossary->calls, call->source.line);
    write_column(scribe, "module", call, &glossary->calls, module_number(glossary, call));
    write_column(scribe, "inlined", call, &glossary->calls, call->inlined);
    write_column(scribe, "kernel", call, &glossary->calls,
                 catalog_call_is_kernel(glossary->catalog, call));
    scribe_close(scribe, '}');
}

static void write_frames(struct scribe *scribe, const struct rows *rows, struct glossary *glossary)
{
    struct id_list depths = {0};
    struct calls calls = {0};

    scribe_open(scribe, "frames", '[');
    array_each (stack, &rows->stacks) {
        catalog_calls(rows->catalog, stack, &calls);
        *array_add(&depths.list) = (uint32_t)calls.list.count;
        for (size_t i = calls.list.count; i--;)
            scribe_number(scribe, NULL, call_number(glossary, &calls.list.items[i]));
    }
    scribe_close(scribe, ']');
    write_column(scribe, "depth", depth, &depths.list, *depth);
    array_free(&depths.list);
    array_free(&calls.list);
}

static void write_owners(struct scribe *scribe, const struct rows *rows, struct glossary *glossary)
{
    write_column(scribe, "process", stack, &rows->stacks, stack->process);
    write_column(scribe, "scope", stack, &rows->stacks, stack->scope);
    write_column(scribe, "thread", stack, &rows->stacks, stack->thread);
    write_column(
        scribe, "threadName", stack, &rows->stacks,
        name_number(glossary, stack->thread ? catalog_thread_name(rows->catalog, stack) : NULL));
}

void columns_write_rows(struct scribe *scribe, const struct rows *rows,
                        const struct suppressions *suppressions)
{
    struct glossary glossary = {.catalog = rows->catalog,
                                .call_numbers = TABLE_OF(uint32_t),
                                .name_numbers = TABLE_OF(uint32_t)};

    scribe_open(scribe, "rows", '{');
    write_frames(scribe, rows, &glossary);
    write_owners(scribe, rows, &glossary);
    write_column(scribe, "ending", stack, &rows->stacks, stack->ending);
    write_column(scribe, "suppressed", stack, &rows->stacks,
                 suppressions && suppressions_match(suppressions, rows->catalog, stack));
    scribe_close(scribe, '}');
    write_calls(scribe, &glossary);
    scribe_open(scribe, "names", '[');
    array_each (name, &glossary.names.list)
        scribe_text(scribe, NULL, *name);
    scribe_close(scribe, ']');
    table_free(&glossary.call_numbers);
    table_free(&glossary.name_numbers);
    array_free(&glossary.calls);
    array_free(&glossary.names.list);
}
