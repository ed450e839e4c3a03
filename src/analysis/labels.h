/* The frames of flame graphs and comparisons: their kinds, and the labels at a stack's root that
 * say whose it is. */
#pragma once

#include "analysis/report_input.h"

/* Root first: process, cgroup, container and thread, as far as they tell stacks apart. */
struct labels {
    char *texts[4];
    size_t count;
};

struct labels labels_of(const struct report_input *input, const struct stack *stack);
void labels_free(struct labels *labels);
/* The frame that follows them where a stack lacks its root, or NULL. */
const char *label_of_root(const struct stack *stack);

/* id, class in the SVG, words in its legend, hue, saturation and lightness */
#define FLAME_KINDS(X)                                         \
    X(FLAME_FUNCTION, "function", "function", 24, 92, 66)      \
    X(FLAME_INLINED, "inlined", "inlined", 50, 88, 72)         \
    X(FLAME_KERNEL, "kernel", "kernel", 207, 72, 72)           \
    X(FLAME_DATA, "data", "type, size or holder", 180, 50, 70) \
    X(FLAME_MARK, "mark", "not a call", 152, 42, 70)           \
    X(FLAME_TRUNCATED, "truncated", "truncated", 305, 55, 74)  \
    X(FLAME_LABEL, "label", "process or thread", 220, 16, 82)  \
    X(FLAME_REST, "rest", "merged", 40, 8, 88)

enum flame_kind {
    FLAME_KINDS(AS_ENUM) FLAME_KIND_COUNT
};

struct flame_frame {
    const char *name; /* equal names have one address, which holds as long as their owner */
    enum flame_kind kind;
};

enum flame_kind flame_kind_of(const struct catalog *catalog, const struct call *call);
/* Of the frame that `label_of_root` gives. */
enum flame_kind flame_kind_of_root(const struct stack *stack);
