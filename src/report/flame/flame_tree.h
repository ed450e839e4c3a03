/* A profile's stacks merged from the root, and cut down to what a picture can hold. */
#pragma once

#include "report/answer.h"

#define MOST_FLAMES 10000

/* id, class in the SVG, words in its legend, hue, saturation and lightness */
#define FLAME_KINDS(X)                                        \
    X(FLAME_FUNCTION, "function", "function", 24, 92, 66)     \
    X(FLAME_INLINED, "inlined", "inlined", 50, 88, 72)        \
    X(FLAME_KERNEL, "kernel", "kernel", 207, 72, 72)          \
    X(FLAME_MARK, "mark", "not a call", 152, 42, 70)          \
    X(FLAME_TRUNCATED, "truncated", "truncated", 305, 55, 74) \
    X(FLAME_LABEL, "label", "process or thread", 220, 16, 82) \
    X(FLAME_REST, "rest", "merged", 40, 8, 88)

enum flame_kind {
    FLAME_KINDS(AS_ENUM) FLAME_KIND_COUNT
};

struct flame_frame {
    const char *name; /* equal names have one address, which holds as long as the tree */
    enum flame_kind kind;
};

/* What a frame held on the old and the new side of a comparison. */
struct flame_sides {
    struct quantity amounts[2];
};

struct flame {
    const char *name;
    enum flame_kind kind;
    uint32_t depth;
    uint64_t start; /* the sum of all that lies to its left */
    uint64_t value;
    bool estimate;
    struct flame_sides sides;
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
    const struct flame_sides *sides; /* or NULL */
};

/* Both keep the MOST_FLAMES widest frames. Each of them can have one FLAME_REST for its other
 * callees, so that they do not pass for its own weight. The first borrows the catalog's names. */
void flame_tree_build(const struct answer *answer, struct flame_tree *out);
void flame_tree_of_stacks(const struct flame_stack *stacks, size_t count, struct flame_tree *out);
void flame_tree_free(struct flame_tree *tree);

enum flame_kind flame_kind_of(const struct catalog *catalog, const struct call *call);
/* Of the frame that `label_of_root` gives. */
enum flame_kind flame_kind_of_root(const struct stack *stack);
