/* Turns each module's unwind data into the pages of rows that the kernel looks up. */
#pragma once

#include "process/modules.h"
#include "shared.h"

/* Where the tables go. */
struct unwind_sink {
    int (*put_row)(void *context, uint32_t index, const struct unwind_row *row);
    int (*put_page)(void *context, uint64_t key, const struct unwind_page *page);
    void (*remove_page)(void *context, uint64_t key);
    void *context;
};

struct unwind_tables;

struct unwind_tables *unwind_tables_new(const struct unwind_sink *sink);
void unwind_tables_free(struct unwind_tables *tables);

struct preload_limit {
    uint64_t deadline; /* by clock_thread_ns */
    size_t pages;      /* of all modules, since the start */
};

/* Loads a module's pages in order, until all are loaded or a limit is reached. */
void unwind_tables_preload(struct unwind_tables *tables, const struct loaded_module *module,
                           struct preload_limit limit);
/* The row at a link-time address. Loads its page, so that the kernel has it next time. */
struct unwind_row unwind_tables_row(struct unwind_tables *tables,
                                    const struct loaded_module *module, uint64_t address);
void unwind_tables_drop(struct unwind_tables *tables, const struct loaded_module *module);
