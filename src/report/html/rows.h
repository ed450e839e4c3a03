/* Numbers the stacks that a page shows. Those that read the same share a row. */
#pragma once

#include "analysis/profile/profile.h"

struct rows {
    const struct catalog *catalog;
    bool split_threads;
    ARRAY(struct stack) stacks; /* by row; their locations belong to the catalog */
    struct table numbers;       /* how a stack reads, to its row plus 1 */
    struct calls calls;
};

void rows_init(struct rows *rows, const struct catalog *catalog, bool split_threads);
void rows_free(struct rows *rows);
/* For a stack of the catalog, or a part of one. */
uint32_t rows_add(struct rows *rows, const struct stack *stack);
