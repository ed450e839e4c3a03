/* The calls of scopes and events that each thread is in, and how a walk finds those that it has
 * left without returning. */
#pragma once

#include "bpf/thread.h"

/* A call's id is its start time and its depth, which with the thread finds it again. */
#define DEPTH_BITS 16
#define MAX_DEPTH ((1U << DEPTH_BITS) - 1)

struct open_call {
    __u64 sp; /* at its entry */
    __u64 return_address;
    __u64 site; /* the number of its entry */
    __u64 site_address;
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

static __always_inline const struct trigger_site *site_with_spans(const struct open_call *call)
{
    __u32 number = call->site;
    const struct trigger_site *site = bpf_map_lookup_elem(&trigger_sites, &number);

    return site && site->span_count ? site : NULL;
}

/* Whether code that runs with the call's return address can be the call's own. Another function
 * gets the same one from the same indirect call. */
__noinline int can_be_in_call(const struct open_call *call, __u64 address)
{
    const struct trigger_site *site = call ? site_with_spans(call) : NULL;

    if (!site)
        return true;

    __s64 offset = (__s64)(address - call->site_address);
    for (__u32 i = 0; i < MAX_SPANS && i < site->span_count; i++) {
        if (offset >= site->spans[i].start && offset < site->spans[i].end)
            return true;
    }
    return false;
}

static __always_inline bool has_arrived_from_call(const struct scratch *scratch)
{
    const struct walk *walk = &scratch->stack.walk;

    if (walk->registers[REGISTER_SP] != scratch->open_sp + CALL_PUSH_BYTES ||
        (walk->ip != scratch->open_return && walk->ip != current_trampoline()))
        return false;
    return walk->depth == walk->first_native ||
           can_be_in_call(open_call_at(scratch->thread, scratch->open_depth),
                          walk->frames[(walk->depth - 1) % MAX_FRAMES]);
}

/* Takes the call at this depth to be the innermost, until a walk shows otherwise. */
__noinline int assume_open(struct scratch *scratch, __u32 depth)
{
    if (!scratch)
        return 0;

    const struct open_call *call = open_call_at(scratch->thread, depth);
    scratch->open_depth = depth;
    scratch->open_sp = call ? call->sp : 0;
    scratch->open_return = call ? call->return_address : 0;
    scratch->scope = call ? call->scope : 0;
    scratch->call = call ? call->id : 0;
    return 0;
}

#define CALLS_PER_FRAME 8

/* A call is still open if the walk arrives at its caller, and has been left if it steps over that
 * place. Frame pointers step over frames too, so they prove nothing. */
__noinline int check_open_call(struct scratch *scratch)
{
    for (int i = 0; scratch && i < CALLS_PER_FRAME; i++) {
        const struct walk *walk = &scratch->stack.walk;

        if (walk->by_frame_pointer || has_arrived_from_call(scratch))
            scratch->open_sp = 0;
        if (!scratch->open_sp || walk->registers[REGISTER_SP] <= scratch->open_sp)
            break;
        assume_open(scratch, scratch->open_depth - 1);
    }
    return 0;
}
