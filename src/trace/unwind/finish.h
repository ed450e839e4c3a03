/* The unwinder as host code, for the walks that the kernel could not finish. */
#pragma once

#include "process/layout.h"
#include "process/memory.h"
#include "runtime/memory.h"
#include "trace/unwind/tables.h"

struct stack_copy {
    ARRAY(struct stack_page_event *) pages;
    /* Instead of pages, for a sleeping thread whose stack can be read as it is. */
    const struct memory_reader *sleeper;
    /* For the frames of a JVM, whose code is read as it is now; or both NULL. */
    const struct hotspot_layout *jvm;
    const struct runtime_memory *jvm_memory;
};

/* Goes on with a walk that the kernel could not finish, on its copy of the stack. The ending is
 * WALK_UNFINISHED again if it meets an address that the layout lacks, unless `layout_is_final`. */
void unwind_finish(struct unwind_tables *tables, const struct layout *layout, bool layout_is_final,
                   const struct stack_copy *copy, struct stack_event *stack);
