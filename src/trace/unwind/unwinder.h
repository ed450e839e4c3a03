/* Unwind tables for the kernel, and the host build of the unwinder. */
#pragma once

#include "model/epoch.h"
#include "process/layout.h"
#include "process/memory.h"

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

/* Loads a module's pages in order, until all are loaded or clock_thread_ns passes `deadline`. */
void unwind_tables_preload(struct unwind_tables *tables, const struct loaded_module *module,
                           uint64_t deadline);
/* The row at a link-time address. Loads its page, so that the kernel has it next time. */
struct unwind_row unwind_tables_row(struct unwind_tables *tables,
                                    const struct loaded_module *module, uint64_t address);
void unwind_tables_drop(struct unwind_tables *tables, const struct loaded_module *module);

struct stack_copy {
    ARRAY(struct stack_page_event *) pages;
    /* Instead of pages, for a sleeping thread whose stack can be read as it is. */
    const struct memory_reader *sleeper;
};

/* Goes on with a walk that the kernel could not finish, on its copy of the stack. The ending is
 * WALK_UNFINISHED again if it meets an address that the layout lacks, unless `layout_is_final`. */
void unwind_finish(struct unwind_tables *tables, const struct layout *layout, bool layout_is_final,
                   const struct stack_copy *copy, struct stack_event *stack);
