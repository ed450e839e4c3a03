/* Turns the kernel's stack ids, which come and go, into the recording's. */
#pragma once

#include "trace/events/scope_ids.h"
#include "trace/processes/process_table.h"

/* A stack id of the kernel's. */
struct known_stack {
    uint32_t stack;
    uint32_t program;
    int64_t live_blocks;
    uint32_t last_drain; /* in which it was used */
    bool in_allocator;
    bool in_scope;
    bool withdrawn; /* from the kernel's list of sent stacks */
};

struct stacks *stacks_new(struct process_table *processes, struct scope_ids *scopes);
void stacks_free(struct stacks *stacks);
void stacks_take_page(struct stacks *stacks, const struct stack_page_event *page);
/* For EVENT_MEMORY and EVENT_CODE. */
void stacks_take_code(struct stacks *stacks, const struct code_event *event);
void stacks_take(struct stacks *stacks, struct traced_process *process,
                 const struct stack_event *event, size_t size);
/* NULL for an id that the kernel never defined. Valid until the next call into this module. */
struct known_stack *stacks_use(struct stacks *stacks, uint64_t id);
/* The same, but the stack stays idle. */
struct known_stack *stacks_find(const struct stacks *stacks, uint64_t id);
void stacks_clear_live_blocks(struct stacks *stacks);
size_t stacks_new_since_drain(const struct stacks *stacks);
/* Ends a drain. */
void stacks_forget_idle(struct stacks *stacks);
