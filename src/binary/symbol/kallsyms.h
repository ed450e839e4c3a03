/* Names for addresses in the running kernel. */
#pragma once

#include "base/base.h"

struct kernel_symbol {
    uint64_t address;
    uint32_t name; /* where it starts in `text` */
    bool is_code;  /* otherwise it only ends the symbol before it */
};

/* With `path` set and the rest zero, nothing is read before the first lookup. */
struct kallsyms {
    const char *path;
    ARRAY(struct kernel_symbol) symbols;
    ARRAY(char) text;
    uint64_t image_start; /* the code that is not loaded later */
    uint64_t image_end;
    uint64_t read_at_ns;
};

/* NULL when it is not known. The name holds until the next call. */
const char *kallsyms_name(struct kallsyms *kallsyms, uint64_t address);
void kallsyms_free(struct kallsyms *kallsyms);

/* Whether a stack with this function is handling a uprobe or running one of our programs. */
bool kernel_function_is_probing(const char *name);
