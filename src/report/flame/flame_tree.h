/* A profile's stacks merged from the root, and cut down to what a picture can hold. */
#pragma once

#include "analysis/diff/difference.h"
#include "analysis/labels.h"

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
    size_t merged; /* frames that a FLAME_REST stands for */
    struct table labels;
};

struct flame_stack {
    const struct flame_frame *frames; /* root first */
    size_t depth;
    uint64_t value;
    bool estimate;
    const struct side_amounts *sides; /* or NULL */
};

/* Both keep the MOST_FLAMES widest frames. Each of them can have one FLAME_REST for its other
 * callees, so that they do not pass for its own weight. The first borrows the catalog's names. */
void flame_tree_build(const struct answer *answer, struct flame_tree *out);
void flame_tree_of_stacks(const struct flame_stack *stacks, size_t count, struct flame_tree *out);
void flame_tree_free(struct flame_tree *tree);
