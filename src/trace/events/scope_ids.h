/* Turns the kernel's ids of scopes into the recording's. */
#pragma once

#include "trace/context.h"

struct scope_ids *scope_ids_new(struct trace_context *context);
void scope_ids_free(struct scope_ids *scopes);
/* Learns a value of the argument that splits a scope. */
void scope_ids_take_value(struct scope_ids *scopes, const struct mark_event *event);
/* The recording's id for one of the kernel's, which is defined on its first use. */
uint32_t scope_ids_use(struct scope_ids *scopes, uint32_t id);
