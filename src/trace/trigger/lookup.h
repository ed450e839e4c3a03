/* Finds the one function that a SYM means, or says why there is none. */
#pragma once

#include "trace/trigger/files.h"

enum function_copy_kind {
    COPY_WHOLE,
    COPY_RESHAPED, /* a clone that takes whole calls, but other arguments: .isra, .constprop */
    COPY_PART,     /* the rest of it, after a beginning that can be inlined */
    COPY_COLD,     /* reached by jumps */
    COPY_INDIRECT, /* the resolver of an IFUNC */
    COPY_DATA,
};

/* Code that the compiler made from a function. */
struct function_copy {
    struct searched_file *file;
    uint64_t address;
    char *symbol;
    char *readable;
    enum function_copy_kind kind;
};

struct function_copies {
    ARRAY(struct function_copy) list;
};

/* Gives at least one copy, all in one file; or none if no file is eligible. Free them also after an
 * error. */
int lookup_function(struct searched_files *files, const struct trigger *trigger,
                    struct function_copies *out, struct error *error);
void function_copies_free(struct function_copies *copies);
/* Tells the user if DWARF shows that some calls were inlined. Returns whether it did. */
bool lookup_warn_if_inlined(struct searched_files *files, const struct trigger *trigger,
                            const struct function_copy *copy);
