/* Turns the counts of stacks into the cells of time buckets. */
#pragma once

#include "analysis/replay.h"
#include "report/html/stack_rows.h"
#include "report/html/time_buckets.h"

struct stack_cells;

/* The arguments must outlast it. */
struct stack_cells *stack_cells_new(const struct replay *replay, struct stack_rows *rows,
                                    struct time_buckets *buckets);
void stack_cells_free(struct stack_cells *cells);
/* Follows the aggregator, and comes before the part's scopes are added to the buckets. */
void stack_cells_add(struct stack_cells *cells, const struct process_epoch *part);
/* Adds the cells that tell of the open bucket as a whole, and closes it. */
void stack_cells_close_bucket(struct stack_cells *cells);
