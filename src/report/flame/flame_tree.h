/* A profile's stacks merged from the root, and cut down to what a picture can hold. */
#pragma once

#include "analysis/diff/frame_match.h"

#define MOST_FLAMES 10000

struct flame {
    const char *name;
    enum flame_kind kind;
    uint32_t depth;
    uint64_t start; /* the sum of all that lies to its left */
    uint64_t value;
    bool estimate;
    struct side_amounts sides;
};

struct flame_tree {
    /* Each comes before its callees, which are in the order of their names. The first is "all". */
    ARRAY(struct flame) flames;
    size_t merged;         /* frames that a FLAME_REST stands for */
    struct catalog labels; /* only their names */
};

/* Both keep the MOST_FLAMES widest frames. Each of them can have one FLAME_REST for its other
 * callees, so that they do not pass for its own weight. The first borrows the catalog's names. */
void flame_tree_build(const struct report_input *input, struct flame_tree *out);
/* A stack is as wide as on the side where it weighs more, so that what vanished shows too. */
void flame_tree_of_changes(const struct changes *changes, struct flame_tree *out);
void flame_tree_free(struct flame_tree *tree);
