#include "trace/unwind/finish.h"

#include "runtime/hotspot/walker.h"

typedef struct {
    struct runtime_memory memory; /* of the stack */
    struct unwind_tables *tables;
    const struct layout *layout;
    bool layout_is_final;
    const struct stack_copy *copy;
    const struct stack_event *stack;
    struct unwind_row row;
} walk_context;

#include "bpf/unwind/entries.h"
#include "bpf/unwind/walk.h"

SHARED_INLINE bool walk_read(walk_context *context, __u64 address, __u64 *word)
{
    if (address & 7)
        return false;
    if (context->copy->sleeper)
        return memory_reader_read(context->copy->sleeper, address, word, sizeof(*word));
    array_each (page, &context->copy->pages) {
        if (address - (*page)->address < MIN_PAGE_SIZE) {
            *word = (*page)->words[(address - (*page)->address) / 8];
            return true;
        }
    }
    return false;
}

SHARED_INLINE enum walk_lookup walk_row(walk_context *context, __u64 address,
                                        const struct unwind_row **row)
{
    const struct exec_mapping *mapping =
        layout_find(context->layout, address, context->stack->header.time);

    if (!mapping)
        return context->layout_is_final ? WALK_NOT_CODE : WALK_NOT_LOADED;
    context->row = unwind_tables_row(context->tables, mapping->module, address - mapping->bias);
    *row = &context->row;
    return WALK_FOUND;
}

SHARED_INLINE bool walk_real_return(walk_context *context, __u64 slot, __u64 *address)
{
    return hijacked_return_find(context->stack, slot, address);
}

static bool read_stack(const struct runtime_memory *memory, uint64_t address, void *out,
                       size_t size)
{
    return size == sizeof(__u64) && walk_read((walk_context *)memory, address, out);
}

static bool step_anywhere(walk_context *context, struct hotspot_walker *java)
{
    if (!hotspot_has_code_at(&java->state.layout, java->walk->ip))
        return walk_step(context, java->walk);
    if (!java->state.layout.call_stub_return)
        return walk_end(java->walk, STACK_NO_UNWIND_DATA);
    return hotspot_walker_step(java);
}

void unwind_finish(struct unwind_tables *tables, const struct layout *layout, bool layout_is_final,
                   const struct stack_copy *copy, struct stack_event *stack)
{
    walk_context context = {{read_stack}, tables, layout, layout_is_final, copy, stack, {0}};
    struct hotspot_walker java = {copy->jvm_memory, &context.memory, .walk = &stack->walk};

    if (copy->jvm)
        java.state.layout = *copy->jvm;
    for (int step = 0; step < WALK_MAX_STEPS; step++) {
        uint64_t sp = stack->walk.registers[REGISTER_SP];

        if (!step_anywhere(&context, &java))
            return;
        walk_place_entry(&stack->walk, sp);
    }
    stack->walk.ending = STACK_TOO_DEEP;
}
