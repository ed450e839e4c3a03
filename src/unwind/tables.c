#include "unwinder.h"

#include "cfi.h"

#include <stdlib.h>
#include <string.h>

#define UNSUPPORTED_INDEX 1

struct module_tables {
    struct cfi *cfi;
    struct table loaded; /* keys of the pages that the sink has */
    struct table rules;  /* the rule's index for each address that the host unwinder has met */
};

struct unwind_tables {
    struct unwind_sink sink;
    ARRAY(struct unwind_rule) rules;
    struct table index_of_rule;
    struct table modules; /* struct module_tables by module id */
};

/* Enough for the call sites of a large program; beyond it the table starts again. */
#define MAX_REMEMBERED_ADDRESSES (1U << 16)

static uint16_t index_of(struct unwind_tables *tables, const struct unwind_rule *rule)
{
    uint64_t key = hash_bytes(rule, sizeof(*rule), 0);
    const uint16_t *known = table_find(&tables->index_of_rule, key);
    size_t index = tables->rules.count;

    if (known)
        return *known;
    if (index == MAX_RULES)
        return UNSUPPORTED_INDEX;
    tables->sink.put_rule(tables->sink.context, (uint32_t)index, rule);
    *array_add(&tables->rules) = *rule;
    *(uint16_t *)table_put(&tables->index_of_rule, key) = (uint16_t)index;
    return (uint16_t)index;
}

struct unwind_tables *unwind_tables_new(const struct unwind_sink *sink)
{
    struct unwind_tables *tables = memory_new(1, sizeof(*tables));

    tables->sink = *sink;
    tables->index_of_rule = TABLE_OF(uint16_t);
    tables->modules = TABLE_OF(struct module_tables);
    index_of(tables, &(struct unwind_rule){.kind = RULE_NONE});
    index_of(tables, &(struct unwind_rule){.kind = RULE_UNSUPPORTED});
    return tables;
}

static void module_tables_free(struct module_tables *module)
{
    cfi_close(module->cfi);
    table_free(&module->loaded);
    table_free(&module->rules);
}

void unwind_tables_free(struct unwind_tables *tables)
{
    if (!tables)
        return;
    table_each (slot, &tables->modules)
        module_tables_free(table_value(&tables->modules, slot));
    table_free(&tables->modules);
    table_free(&tables->index_of_rule);
    array_free(&tables->rules);
    free(tables);
}

static struct module_tables *tables_of(struct unwind_tables *tables, const struct module *module)
{
    struct module_tables *own = table_put(&tables->modules, module->id);

    if (!own->rules.value_size) {
        own->loaded = TABLE_OF(bool);
        own->rules = TABLE_OF(uint16_t);
    }
    if (!own->cfi)
        own->cfi = cfi_open(module->object);
    return own;
}

/* Returns false when the rows do not fit. */
static bool fill_page(struct unwind_tables *tables, struct cfi *cfi, uint64_t start, unsigned shift,
                      struct rule_page *page)
{
    size_t rows = 0;

    memset(page, 0xff, sizeof(*page));
    for (uint64_t address = start; address - start < 1ULL << shift;) {
        struct unwind_rule rule;
        uint64_t next = cfi_rule_at(cfi, address, &rule);
        uint16_t index = index_of(tables, &rule);

        if (!rows || page->rule[rows - 1] != index) {
            if (rows == PAGE_ROWS)
                return false;
            page->start[rows] = (uint16_t)(address - start);
            page->rule[rows++] = index;
        }
        address = next;
    }
    return true;
}

static int put_page(struct unwind_tables *tables, struct module_tables *own, uint64_t key,
                    const struct rule_page *page)
{
    int result = tables->sink.put_page(tables->sink.context, key, page);

    if (!result)
        table_put(&own->loaded, key);
    return result;
}

static int load_page(struct unwind_tables *tables, const struct module *module, uint64_t address)
{
    struct module_tables *own = tables_of(tables, module);
    uint64_t start = address >> CODE_PAGE_SHIFT << CODE_PAGE_SHIFT;
    uint64_t key = rule_page_key(module->id, start, false);
    struct rule_page page;

    if (table_find(&own->loaded, key))
        return 0;
    if (fill_page(tables, own->cfi, start, CODE_PAGE_SHIFT, &page))
        return put_page(tables, own, key, &page);

    for (uint64_t at = 0; at < 1U << CODE_PAGE_SHIFT; at += 1U << FINE_PAGE_SHIFT) {
        fill_page(tables, own->cfi, start + at, FINE_PAGE_SHIFT, &page);
        int result = put_page(tables, own, rule_page_key(module->id, start + at, true), &page);
        if (result)
            return result;
    }
    page.start[0] = PAGE_IS_SPLIT;
    return put_page(tables, own, key, &page);
}

void unwind_tables_preload(struct unwind_tables *tables, const struct module *module,
                           uint64_t deadline)
{
    uint64_t start, end;

    if (!module->object || clock_now_ns() >= deadline)
        return;
    object_code_range(module->object, &start, &end);
    for (uint64_t page = start >> CODE_PAGE_SHIFT;
         start < end && page <= (end - 1) >> CODE_PAGE_SHIFT; page++) {
        if (clock_now_ns() >= deadline || load_page(tables, module, page << CODE_PAGE_SHIFT))
            break;
    }

    /* The reader has cached every function by now, and will seldom be asked again. */
    struct module_tables *own = tables_of(tables, module);
    cfi_close(own->cfi);
    own->cfi = NULL;
}

struct unwind_rule unwind_tables_rule(struct unwind_tables *tables, const struct module *module,
                                      uint64_t address)
{
    struct unwind_rule rule = {.kind = RULE_NONE};

    if (!module || !module->object)
        return rule;

    struct module_tables *own = tables_of(tables, module);
    const uint16_t *known = table_find(&own->rules, address);
    if (known)
        return tables->rules.items[*known];

    if (own->rules.count >= MAX_REMEMBERED_ADDRESSES)
        table_free(&own->rules);
    cfi_rule_at(own->cfi, address, &rule);
    if (!load_page(tables, module, address))
        *(uint16_t *)table_put(&own->rules, address) = index_of(tables, &rule);
    return rule;
}

void unwind_tables_drop(struct unwind_tables *tables, const struct module *module)
{
    struct module_tables *own = table_find(&tables->modules, module->id);

    if (!own)
        return;
    table_each (slot, &own->loaded)
        tables->sink.remove_page(tables->sink.context, table_key(&own->loaded, slot));
    module_tables_free(own);
    table_remove(&tables->modules, module->id);
}
