#include "trace/unwind/tables.h"

#include "binary/arch/coroutine_root.h"
#include "binary/elf/symbols.h"
#include "binary/unwind/cfi.h"

#include <stdlib.h>
#include <string.h>

#define UNSUPPORTED_INDEX 1

struct module_tables {
    struct cfi *cfi;
    struct object *object;  /* held by the module */
    uint64_t searched_page; /* its number plus one */
    uint64_t before_root;   /* what was found there, or 0 */
    struct code_range greenlet_root;
    struct table loaded; /* keys of the pages that the sink has */
    struct table rows;   /* the row's index for each address that the host unwinder has met */
};

struct unwind_tables {
    struct unwind_sink sink;
    ARRAY(struct unwind_row) rows;
    struct table index_of_row;
    struct table modules; /* struct module_tables by module id */
    size_t pages_put;
};

/* Enough for the call sites of a large program; beyond it the table starts again. */
#define MAX_REMEMBERED_ADDRESSES (1U << 16)

static uint16_t index_of(struct unwind_tables *tables, const struct unwind_row *row)
{
    uint64_t key = hash_bytes(row, sizeof(*row), 0);
    const uint16_t *known = table_find(&tables->index_of_row, key);
    size_t index = tables->rows.count;

    if (known)
        return *known;
    if (index == MAX_UNWIND_ROWS)
        return UNSUPPORTED_INDEX;
    tables->sink.put_row(tables->sink.context, (uint32_t)index, row);
    *array_add(&tables->rows) = *row;
    *(uint16_t *)table_put(&tables->index_of_row, key) = (uint16_t)index;
    return (uint16_t)index;
}

struct unwind_tables *unwind_tables_new(const struct unwind_sink *sink)
{
    struct unwind_tables *tables = memory_new(1, sizeof(*tables));

    tables->sink = *sink;
    tables->index_of_row = TABLE_OF(uint16_t);
    tables->modules = TABLE_OF(struct module_tables);
    index_of(tables, &(struct unwind_row){.kind = ROW_NONE});
    index_of(tables, &(struct unwind_row){.kind = ROW_UNSUPPORTED});
    return tables;
}

static void module_tables_free(struct module_tables *module)
{
    cfi_close(module->cfi);
    table_free(&module->loaded);
    table_free(&module->rows);
}

void unwind_tables_free(struct unwind_tables *tables)
{
    if (!tables)
        return;
    table_each (slot, &tables->modules)
        module_tables_free(table_value(&tables->modules, slot));
    table_free(&tables->modules);
    table_free(&tables->index_of_row);
    array_free(&tables->rows);
    free(tables);
}

/* A greenlet begins in this function, on the stack of whichever started it. Other greenlets use
 * that part meanwhile, so what lies beyond is no caller. */
static void note_greenlet_root(const struct elf_symbol *symbol, void *root)
{
    if (strstr(symbol->name, "g_initialstub") && !strstr(symbol->name, ".cold"))
        *(struct code_range *)root =
            (struct code_range){symbol->address, symbol->address + symbol->size};
}

static struct module_tables *tables_of(struct unwind_tables *tables,
                                       const struct loaded_module *module)
{
    struct module_tables *own = table_put(&tables->modules, module->id);

    if (!own->rows.value_size) {
        own->loaded = TABLE_OF(bool);
        own->rows = TABLE_OF(uint16_t);
        if (text_starts_with(object_base_name(module->object), "_greenlet."))
            symbols_each(module->object, SYMBOLS_BOTH, SYMBOL_FUNCTION, note_greenlet_root,
                         &own->greenlet_root);
    }
    own->object = module->object;
    if (!own->cfi)
        own->cfi = cfi_open(module->object);
    return own;
}

/* A coroutine returns to its root's first byte, and a return address is looked up less one. */
static uint64_t byte_before_coroutine_root(struct module_tables *own, uint64_t address)
{
    unsigned char code[(1U << CODE_PAGE_SHIFT) + COROUTINE_ROOT_BYTES];
    uint64_t page = address >> CODE_PAGE_SHIFT, start = page << CODE_PAGE_SHIFT, offset;

    if (own->searched_page == page + 1)
        return own->before_root;

    size_t found = 0;
    if (object_offset_of(own->object, start, &offset) &&
        object_read(own->object, offset, code, sizeof(code)))
        found = coroutine_root_find(code, sizeof(code));
    own->searched_page = page + 1;
    own->before_root = found ? start + found - 1 : 0;
    return own->before_root;
}

static uint64_t row_at(struct module_tables *own, uint64_t address, struct unwind_row *row)
{
    uint64_t next = cfi_row_at(own->cfi, address, row);
    uint64_t before_root = byte_before_coroutine_root(own, address);

    if (address >= own->greenlet_root.start && address < own->greenlet_root.end)
        *row = (struct unwind_row){.kind = ROW_ROOT};
    if (!before_root || before_root < address || before_root >= next)
        return next;
    if (before_root > address)
        return before_root;
    *row = (struct unwind_row){.kind = ROW_BEFORE_ROOT};
    return address + 1;
}

/* Returns false when the rows do not fit. */
static bool fill_page(struct unwind_tables *tables, struct module_tables *own, uint64_t start,
                      unsigned shift, struct unwind_page *page)
{
    size_t count = 0;

    memset(page, 0xff, sizeof(*page));
    for (uint64_t address = start; address - start < 1ULL << shift;) {
        struct unwind_row row;
        uint64_t next = row_at(own, address, &row);
        uint16_t index = index_of(tables, &row);

        if (!count || page->row[count - 1] != index) {
            if (count == PAGE_ROWS)
                return false;
            page->start[count] = (uint16_t)(address - start);
            page->row[count++] = index;
        }
        address = next;
    }
    return true;
}

static int put_page(struct unwind_tables *tables, struct module_tables *own, uint64_t key,
                    const struct unwind_page *page)
{
    int result = tables->sink.put_page(tables->sink.context, key, page);

    if (!result)
        table_put(&own->loaded, key);
    tables->pages_put++;
    return result;
}

/* The parts come first, so the kernel never finds a split page without them. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than PAGE_LEVELS */
static int load_at_level(struct unwind_tables *tables, struct module_tables *own, uint32_t module,
                         uint64_t start, uint32_t level)
{
    struct unwind_page page;

    if (!fill_page(tables, own, start, PAGE_SHIFT_AT(level), &page) && level + 1 < PAGE_LEVELS) {
        for (uint64_t at = 0; at < 1U << PAGE_SHIFT_AT(level);
             at += 1U << PAGE_SHIFT_AT(level + 1)) {
            int result = load_at_level(tables, own, module, start + at, level + 1);
            if (result)
                return result;
        }
        page.start[0] = PAGE_IS_SPLIT;
    }
    return put_page(tables, own, unwind_page_key(module, start, level), &page);
}

static int load_page(struct unwind_tables *tables, const struct loaded_module *module,
                     uint64_t address)
{
    struct module_tables *own = tables_of(tables, module);
    uint64_t start = address >> CODE_PAGE_SHIFT << CODE_PAGE_SHIFT;

    if (table_find(&own->loaded, unwind_page_key(module->id, start, 0)))
        return 0;
    return load_at_level(tables, own, module->id, start, 0);
}

static bool has_reached(const struct unwind_tables *tables, struct preload_limit limit)
{
    return tables->pages_put >= limit.pages || clock_thread_ns() >= limit.deadline;
}

void unwind_tables_preload(struct unwind_tables *tables, const struct loaded_module *module,
                           struct preload_limit limit)
{
    uint64_t start, end;

    if (!module->object || has_reached(tables, limit))
        return;

    /* Opening musl derives its rows. That time is wasted unless they are then loaded. */
    uint64_t before = clock_thread_ns();
    tables_of(tables, module);
    if (limit.deadline != UINT64_MAX)
        limit.deadline += clock_thread_ns() - before;

    object_code_range(module->object, &start, &end);
    for (uint64_t page = start >> CODE_PAGE_SHIFT;
         start < end && page <= (end - 1) >> CODE_PAGE_SHIFT; page++) {
        if (has_reached(tables, limit) || load_page(tables, module, page << CODE_PAGE_SHIFT))
            break;
    }

    /* The reader has cached every function by now, and will seldom be asked again. */
    struct module_tables *own = tables_of(tables, module);
    if (cfi_is_slow_to_open(own->cfi))
        return;
    cfi_close(own->cfi);
    own->cfi = NULL;
}

struct unwind_row unwind_tables_row(struct unwind_tables *tables,
                                    const struct loaded_module *module, uint64_t address)
{
    struct unwind_row row = {.kind = ROW_NONE};

    if (!module || !module->object)
        return row;

    struct module_tables *own = tables_of(tables, module);
    const uint16_t *known = table_find(&own->rows, address);
    if (known)
        return tables->rows.items[*known];

    if (own->rows.count >= MAX_REMEMBERED_ADDRESSES)
        table_free(&own->rows);
    row_at(own, address, &row);
    if (!load_page(tables, module, address))
        *(uint16_t *)table_put(&own->rows, address) = index_of(tables, &row);
    return row;
}

void unwind_tables_drop(struct unwind_tables *tables, const struct loaded_module *module)
{
    struct module_tables *own = table_find(&tables->modules, module->id);

    if (!own)
        return;
    table_each (slot, &own->loaded)
        tables->sink.remove_page(tables->sink.context, table_key(&own->loaded, slot));
    module_tables_free(own);
    table_remove(&tables->modules, module->id);
}
