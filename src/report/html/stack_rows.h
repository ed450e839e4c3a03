/* Numbers the stacks that a page shows. Those that read the same share a row. */
#pragma once

#include "model/catalog.h"

struct stack_rows {
    const struct catalog *catalog;
    bool split_threads;
    ARRAY(struct stack) stacks; /* by row; their locations belong to the catalog */
    struct table numbers;       /* how a stack reads, to its row plus 1 */
    struct calls calls;
};

void stack_rows_init(struct stack_rows *rows, const struct catalog *catalog, bool split_threads);
void stack_rows_free(struct stack_rows *rows);
/* For a stack of the catalog, or a part of one. */
uint32_t stack_rows_add(struct stack_rows *rows, const struct stack *stack);
