/* One step of a walk through HotSpot's code cache, compiled for BPF and as host code. */
#pragma once

#include "bpf/arch/hotspot.h"

/* Returns false if the walk is full. */
HOTSPOT_FUNCTION int hotspot_add_word(walk_context *context, __u64 word)
{
    if (!context)
        return false;

    struct walk *walk = walk_of(context);
    __u64 depth = walk->depth;
    if (depth >= MAX_FRAMES)
        return false;
    walk->frames[depth] = word;
    walk->depth = depth + 1;
    walk->hash = walk_mix(walk->hash, word);
    return true;
}

/* Adds the interpreted frame that was just left. */
HOTSPOT_FUNCTION int hotspot_add_method(walk_context *context)
{
    if (!context)
        return false;

    struct hotspot_walk *jvm = hotspot_of(context);
    __u64 method = jvm->method, constants = hotspot_read_method(context, method);
    if (!constants || method & 7 || method >> (TAG_SHIFT - HOTSPOT_INDEX_BITS + 3))
        return hotspot_add_word(context, TAGGED(TAG_JAVA_METHOD, 0));

    __u64 first = constants + jvm->layout.const_end, index = jvm->bytecodes[0] - first;
    __u64 size = header_short(jvm, jvm->layout.const_code_size);
    if (index >= size)
        index = jvm->bytecodes[1] - first;
    if (index >= size || index > HOTSPOT_INDEX_MASK)
        index = HOTSPOT_INDEX_MASK;

    __u64 class =
        hotspot_is_archived(&jvm->layout, method) ? jvm->last_class : hotspot_class_word(context);
    if (class != jvm->last_class)
        hotspot_add_word(context, class);
    jvm->last_class = class;
    return hotspot_add_word(context,
                            TAGGED(TAG_JAVA_METHOD, method / 8 << HOTSPOT_INDEX_BITS | index));
}

/* Adds the frame that the walk stands in, whose blob has been found. */
HOTSPOT_FUNCTION int hotspot_add_code(walk_context *context)
{
    if (!context)
        return false;

    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    __u64 id = blob_compile_id(jvm);
    /* All of a stub has one name. */
    __u64 ip = id ? hotspot_original_pc(context) : header_word(jvm, jvm->layout.blob_code_start);
    return hotspot_add_word(
        context, TAGGED(TAG_JAVA_CODE, id << HOTSPOT_COMPILE_ID_SHIFT |
                                           (walk->interrupted || !id ? HOTSPOT_INTERRUPTED : 0) |
                                           (__u32)(ip - jvm->layout.code_start)));
}

/* These give a walk's ending, or WALK_UNFINISHED if it goes on. */
SHARED_INLINE __u32 hotspot_step_interpreted(walk_context *context)
{
    struct hotspot_walk *jvm = hotspot_of(context);

    jvm->bytecodes[0] = jvm->bytecodes[1] = 0;
    if (walk_of(context)->interrupted && hotspot_leave_interpreter_edge(context)) {
        if (!jvm->method)
            return WALK_UNFINISHED;
    } else if (!hotspot_leave_interpreted(context)) {
        return STACK_BAD_FRAME;
    }
    if (jvm->has_skipped)
        hotspot_add_word(context, TAGGED(TAG_SKIPPED, 0));
    return hotspot_add_method(context) ? WALK_UNFINISHED : STACK_TOO_DEEP;
}

SHARED_INLINE __u32 hotspot_step_in_blob(walk_context *context)
{
    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);

    if (!hotspot_find_blob(context, walk->ip - (walk->interrupted ? 0 : 1)))
        return STACK_UNREADABLE;
    if (walk->interrupted && blob_is_nmethod(jvm) && is_among_own_stubs(jvm, walk->ip) &&
        hotspot_leave_own_stub(context))
        return WALK_UNFINISHED;
    if (!hotspot_add_code(context))
        return STACK_TOO_DEEP;
    if (blob_is_nmethod(jvm))
        return hotspot_leave_compiled(context) ? WALK_UNFINISHED : STACK_BAD_FRAME;
    if ((walk->interrupted && hotspot_leave_stub_edge(context)) || hotspot_leave_stub(context) ||
        (hotspot_is_entry_stub(context) && hotspot_leave_call_stub(context)))
        return WALK_UNFINISHED;
    if (!hotspot_leave_unsure_stub(context))
        return STACK_NO_UNWIND_DATA;
    return hotspot_add_word(context, TAGGED(TAG_SKIPPED, 0)) ? WALK_UNFINISHED : STACK_TOO_DEEP;
}

/* As `walk_step`, for a walk that stands in the code cache. It is left unfinished if the layout is
 * from the time when the JVM was starting. */
SHARED_INLINE bool hotspot_step(walk_context *context)
{
    struct hotspot_walk *jvm = hotspot_of(context);
    const struct hotspot_layout *layout = &jvm->layout;
    struct walk *walk = walk_of(context);

    jvm->has_frames = true;
    jvm->has_skipped = false;
    if (!layout->call_stub_return)
        return false;
    if (walk->ip == layout->call_stub_return)
        walk->ending = hotspot_leave_call_stub(context) ? WALK_UNFINISHED : STACK_BAD_FRAME;
    else if (hotspot_interprets_at(layout, walk->ip))
        walk->ending = hotspot_step_interpreted(context);
    else
        walk->ending = hotspot_step_in_blob(context);
    return walk->ending == WALK_UNFINISHED;
}
