/* Which module is mapped at which of a process's addresses, now and in the recent past. */
#pragma once

#include "process/modules.h"

struct exec_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t bias;
    struct loaded_module *module; /* held; NULL for anonymous code */
    uint64_t until_ns;            /* when it was replaced */
    uint32_t announced_for;       /* the process for which the recording has it */
};

struct layout {
    ARRAY(struct exec_mapping) current; /* sorted */
    ARRAY(struct exec_mapping) retired; /* in the order of their replacement */
    bool changed;                       /* for the owner to clear, as the next */
    bool replaced;                      /* some address has changed its meaning */
};

/* Takes over the hold on the mapping's module. What it overlaps is retired. */
void layout_add(struct layout *layout, const struct exec_mapping *mapping, uint64_t time);
/* Retires the mappings that overlap none of `present`. */
void layout_retire_unless(struct layout *layout, const struct layout *present, uint64_t time);
/* The mapping that held `address` at `time`; valid until the layout changes. */
struct exec_mapping *layout_find(const struct layout *layout, uint64_t address, uint64_t time);
/* Fills an empty layout with what another held at `time`. */
void layout_copy(struct layout *layout, const struct layout *from, uint64_t time);
void layout_forget_before(struct layout *layout, uint64_t time);
void layout_free(struct layout *layout);
