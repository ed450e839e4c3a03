/* The frames that stand at the root of a flame graph's stack and say whose it is. */
#pragma once

#include "report/answer.h"

/* Root first: process, cgroup, container and thread, as far as they tell stacks apart. */
struct labels {
    char *texts[4];
    size_t count;
};

struct labels labels_of(const struct answer *answer, const struct stack *stack);
void labels_free(struct labels *labels);
/* The frame that follows them where a stack lacks its root, or NULL. */
const char *label_of_root(const struct stack *stack);
