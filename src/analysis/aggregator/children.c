#include "analysis/aggregator/children.h"

#include <stdlib.h>
#include <string.h>

void children_add(struct table *children, const struct epoch *epoch, int32_t pid)
{
    array_each (reading, &epoch->children) {
        if (pid && reading->ancestor != pid)
            continue;

        struct child_history *child = table_put(children, (uint32_t)reading->pid);
        free(child->name);
        child->name = reading->memory ? text_printable(reading->name) : NULL;
        child->pid = reading->pid;
        child->ancestor = reading->ancestor;
        child->memory = reading->memory;
        if (!reading->memory)
            table_remove(children, (uint32_t)reading->pid);
    }
}

void children_note_levels(struct table *children, size_t slice, uint64_t ns)
{
    table_each (slot, children) {
        struct child_history *child = table_value(children, slot);

        child->slices[slice] = (struct child_level){ns, child->memory};
    }
}

void children_clear_histories(struct table *children)
{
    table_each (slot, children) {
        struct child_history *child = table_value(children, slot);

        memset(child->slices, 0, sizeof(child->slices));
    }
}

void children_free(struct table *children)
{
    table_each (slot, children)
        free(((struct child_history *)table_value(children, slot))->name);
    table_free(children);
}
