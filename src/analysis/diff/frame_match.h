/* Which names stand for one function in two runs or builds. The symbolizer has already dropped
 * clone suffixes and Rust's hashes. */
#pragma once

#include "analysis/diff/difference.h"
#include "analysis/labels.h"

/* All the stacks, of either side, that read the same. */
struct change {
    struct flame_frame *frames; /* root first */
    size_t depth;
    size_t labels; /* so many of them name a process or a thread */
    struct side_amounts sides;
    bool estimates[SIDE_COUNT];
    bool loose; /* some frames differ in a way that another build explains */
    /* One of the stacks, for its source lines: the heaviest, of the new side if there is one. */
    const struct profile_entry *example;
    enum side example_side;
    struct difference difference;
};

struct changes {
    ARRAY(struct change) list;
};

/* "[libc.so.6+0x1f]" becomes "[libc.so]". The caller frees this and the next. */
char *name_without_address(const char *name);
/* Drops the tier and the position from a function of V8: "JS:*f a.js:3:1" becomes "JS:f a.js". */
char *name_without_tier(const char *name);
/* Whether they are equal but for their parameters, or one is the other's identifier alone, as
 * debug information names an inlined function that has no linkage name. */
bool names_are_alike(const char *one, const char *other);

/* Merges each stack that only one side has with one that only the other has, if the two differ
 * only in names that are alike and in functions that no stack of the other side calls. */
void changes_pair_loosely(struct changes *all, const struct report_input inputs[SIDE_COUNT]);
