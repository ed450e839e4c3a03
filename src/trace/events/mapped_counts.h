/* Counts the anonymous mappings that are made outside the allocator. */
#pragma once

#include "trace/events/stacks.h"

/* `program` may be NULL. */
void mapped_counts_take(struct stacks *stacks, struct traced_program *program,
                        const struct mapping_event *event);
void mapped_counts_drain(struct traced_program *program, uint32_t epoch,
                         struct process_epoch *part);
void mapped_counts_free(struct traced_program *program);
