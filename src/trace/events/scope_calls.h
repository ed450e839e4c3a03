/* Adds up the calls of scopes, by epoch. */
#pragma once

#include "trace/events/stacks.h"

struct scope_calls *scope_calls_new(struct process_table *processes, struct scope_ids *scopes,
                                    struct stacks *stacks);
void scope_calls_free(struct scope_calls *calls);
void scope_calls_take_part(struct scope_calls *calls, const struct call_part_event *event);
void scope_calls_take_call(struct scope_calls *calls, const struct call_event *event);
void scope_calls_drain(struct scope_calls *calls, uint32_t epoch, struct process_epoch *part);
