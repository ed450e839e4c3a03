#include "runtime/hotspot/walker.h"

typedef struct hotspot_walker walk_context;

#define HOTSPOT_FUNCTION static
#include "bpf/unwind/hotspot_walk.h"

SHARED_INLINE struct hotspot_walk *hotspot_of(walk_context *context)
{
    return &context->state;
}

SHARED_INLINE struct walk *walk_of(walk_context *context)
{
    return context->walk;
}

SHARED_INLINE bool hotspot_read(walk_context *context, __u64 address, void *out, __u64 size)
{
    return context->memory->read(context->memory, address, out, size);
}

static __u64 hotspot_stack_word(walk_context *context, __u64 address)
{
    return runtime_word(context->stack, address);
}

bool hotspot_walker_step(struct hotspot_walker *walker)
{
    return hotspot_step(walker);
}

bool hotspot_walker_find_blob(struct hotspot_walker *walker, uint64_t address)
{
    return hotspot_find_blob(walker, address);
}

uint64_t hotspot_walker_read_method(struct hotspot_walker *walker, uint64_t method, uint64_t *class)
{
    uint64_t constants = hotspot_read_method(walker, method);

    *class = constants && !hotspot_is_archived(&walker->state.layout, method)
                 ? hotspot_class_word(walker)
                 : 0;
    return constants;
}

uint32_t hotspot_walker_compile_id(const struct hotspot_walker *walker)
{
    return (uint32_t)blob_compile_id(&walker->state);
}

uint64_t hotspot_walker_field(const struct hotspot_walker *walker, uint16_t offset, size_t size)
{
    if (size == 2)
        return header_short(&walker->state, offset);
    return size == 4 ? (uint64_t)header_int(&walker->state, offset)
                     : header_word(&walker->state, offset);
}
