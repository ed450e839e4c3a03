/* The calls of scopes and events that each thread is in, and how a walk finds those that it has
 * left without returning. */
#ifndef MEMTRACE_OPEN_CALLS_H
#define MEMTRACE_OPEN_CALLS_H

#include "maps.h"

/* A call's id is its start time and its depth, which with the thread finds it again. */
#define DEPTH_BITS 16
#define MAX_DEPTH ((1U << DEPTH_BITS) - 1)

struct open_call {
    __u64 sp; /* at its entry */
    __u64 return_address;
    __u64 number;
    __u64 start_ns;
    /* Of the innermost scope, so an event has those of the call around it. 0 in a skipped call. */
    __u64 id;
    __u32 scope;
    __u16 action; /* TRIGGER_EVENT or TRIGGER_SCOPE */
    __u16 trigger;
    __u64 first_part; /* a stack id, or 0 */
    __s64 live;       /* the actual bytes of its own blocks */
    struct call_figures figures;
};

HASH(open_calls, __u64, struct open_call, SET_BY_LOADER);

/* The outermost call has depth 1. */
static __always_inline __u64 open_call_key(__u32 thread, __u64 depth)
{
    return (__u64)thread << 32 | (depth & MAX_DEPTH);
}

static __always_inline struct open_call *open_call_at(__u32 thread, __u64 depth)
{
    __u64 key = open_call_key(thread, depth);

    return depth ? bpf_map_lookup_elem(&open_calls, &key) : NULL;
}

/* Takes the call at this depth to be the innermost, until a walk shows otherwise. */
__noinline int assume_open(struct workspace *space, __u32 depth)
{
    if (!space)
        return 0;

    const struct open_call *call = open_call_at(space->thread, depth);
    space->open_depth = depth;
    space->open_sp = call ? call->sp : 0;
    space->open_return = call ? call->return_address : 0;
    space->scope = call ? call->scope : 0;
    space->call = call ? call->id : 0;
    return 0;
}

#define CALLS_PER_FRAME 8

/* A call is still open if the walk arrives at its caller, and has been left if it steps over that
 * place. Frame pointers step over frames too, so they prove nothing. */
__noinline int check_open_call(struct workspace *space)
{
    for (int i = 0; space && i < CALLS_PER_FRAME; i++) {
        const struct walk *walk = &space->stack.walk;
        __u64 sp = walk->registers[DWARF_SP];
        bool is_caller = walk->ip == space->open_return || walk->ip == current_trampoline();

        if (walk->by_frame_pointer || (sp == space->open_sp + 8 && is_caller))
            space->open_sp = 0;
        if (!space->open_sp || sp <= space->open_sp)
            break;
        assume_open(space, space->open_depth - 1);
    }
    return 0;
}

#endif
