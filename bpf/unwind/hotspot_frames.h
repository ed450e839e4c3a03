/* What HotSpot's frames have in common on all CPUs, for BPF and as host code. Each ends in a frame
 * record, which is the caller's frame pointer and then the return address. */
#pragma once

#include "bpf/unwind/hotspot_code.h"

/* The includer also defines these. The second gives 0 for what cannot be read. */
SHARED_INLINE struct walk *walk_of(walk_context *context);
HOTSPOT_FUNCTION __u64 hotspot_stack_word(walk_context *context, __u64 address);

/* Below an interpreted frame's frame pointer. */
#define INTERPRETED_CALLER_SP 8
#define INTERPRETED_LAST_SP 16 /* 0 unless the frame is in a call of Java code */
#define INTERPRETED_METHOD 24

#define MOST_LOCALS_BYTES 16384
#define LARGEST_STUB_FRAME_BYTES (1U << 20)
#define CALL_STUB_BYTES_BEFORE_RETURN 256

#define NAME_START(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

SHARED_INLINE __u64 frame_pointer_of(const struct walk *walk)
{
    return walk->known & REGISTER_BIT(REGISTER_FP) ? walk->registers[REGISTER_FP] : 0;
}

SHARED_INLINE bool has_frame_record(const struct walk *walk)
{
    return frame_pointer_of(walk) - walk->registers[REGISTER_SP] < LARGEST_STUB_FRAME_BYTES;
}

SHARED_INLINE __u64 return_address_in(walk_context *context, __u64 record)
{
    return RETURN_ADDRESS_BITS(hotspot_stack_word(context, record + FRAME_RECORD_RETURN));
}

SHARED_INLINE bool set_caller(struct walk *walk, __u64 ip, __u64 sp, __u64 fp)
{
    if (!ip || sp < walk->registers[REGISTER_SP])
        return false;
    walk->ip = ip;
    walk->registers[REGISTER_SP] = sp;
    walk->registers[REGISTER_FP] = fp;
    walk->known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP);
    walk->interrupted = walk->by_frame_pointer = false;
    return true;
}

/* Only the stubs that native code calls return to anything else. */
SHARED_INLINE bool set_java_caller(walk_context *context, __u64 ip, __u64 sp, __u64 fp)
{
    return hotspot_has_code_at(&hotspot_of(context)->layout, ip) &&
           set_caller(walk_of(context), ip, sp, fp);
}

SHARED_INLINE bool leave_record(walk_context *context, __u64 record, __u64 sp)
{
    return set_java_caller(context, return_address_in(context, record), sp,
                           hotspot_stack_word(context, record));
}

/* For a frame that ends at `sp`. */
SHARED_INLINE bool leave_frame_at(walk_context *context, __u64 sp)
{
    return leave_record(context, sp - FRAME_RECORD_BYTES, sp);
}

HOTSPOT_FUNCTION int hotspot_leave_call_stub(walk_context *context)
{
    if (!context)
        return false;

    struct walk *walk = walk_of(context);
    __u64 fp = frame_pointer_of(walk);
    return set_caller(walk, return_address_in(context, fp), fp + FRAME_RECORD_BYTES,
                      hotspot_stack_word(context, fp));
}

/* Deoptimization replaces the return address, and keeps the true one in the frame. */
SHARED_INLINE __u64 hotspot_original_pc(walk_context *context)
{
    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);

    if (walk->ip != header_word(jvm, jvm->layout.nmethod_deopt_handler) &&
        walk->ip != header_word(jvm, jvm->layout.nmethod_deopt_handle_handler))
        return walk->ip;
    return hotspot_stack_word(context, walk->registers[REGISTER_SP] +
                                           header_int(jvm, jvm->layout.nmethod_original_pc));
}

SHARED_INLINE __s64 blob_frame_bytes(const struct hotspot_walk *jvm)
{
    return 8 * header_int(jvm, jvm->layout.blob_frame_words);
}

/* For an nmethod. */
SHARED_INLINE bool blob_is_native_wrapper(const struct hotspot_walk *jvm)
{
    return header_int(jvm, jvm->layout.nmethod_pcs) == header_int(jvm, jvm->layout.nmethod_pcs_end);
}

/* An nmethod ends in its handlers, and in the stubs through which it calls other code. */
SHARED_INLINE bool is_among_own_stubs(const struct hotspot_walk *jvm, __u64 ip)
{
    return ip >= jvm->blob + header_int(jvm, jvm->layout.nmethod_stubs);
}

SHARED_INLINE __u32 blob_name_start(walk_context *context)
{
    const struct hotspot_walk *jvm = hotspot_of(context);

    return (__u32)hotspot_word(context, header_word(jvm, jvm->layout.blob_name));
}

/* The stubs that dispatch a call, or lay out a native method's arguments, and leave the stack
 * pointer alone. */
SHARED_INLINE bool names_leaf_stub(__u32 name)
{
    return name == NAME_START('v', 't', 'a', 'b') || name == NAME_START('I', 'n', 'l', 'i') ||
           name == NAME_START('n', 'a', 't', 'i');
}

/* The stubs that move a call's arguments to or from the interpreter. */
SHARED_INLINE bool names_adapter(__u32 name)
{
    return name == NAME_START('I', '2', 'C', '/') || name == NAME_START('M', 'e', 't', 'h');
}

/* Whether the walk stands in the call stub or in that of an upcall. The former ends within
 * `bytes_after` of the place that Java code returns to. */
SHARED_INLINE bool is_called_by_native_code(walk_context *context, __u64 bytes_after)
{
    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    __u64 start = jvm->layout.call_stub_return - CALL_STUB_BYTES_BEFORE_RETURN;

    return has_frame_record(walk) &&
           !hotspot_has_code_at(&jvm->layout, return_address_in(context, frame_pointer_of(walk))) &&
           (walk->ip - start < CALL_STUB_BYTES_BEFORE_RETURN + bytes_after ||
            blob_name_start(context) == NAME_START('u', 'p', 'c', 'a'));
}
