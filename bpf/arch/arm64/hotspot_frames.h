/* HotSpot's frames on arm64, for BPF and as host code. Compiled code uses x29 and x30 as any other
 * registers, but saves its caller's at the end of its frame. */
#pragma once

#include "bpf/arch/arm64/hotspot_instructions.h"

/* Below an interpreted frame's frame pointer. */
#define INTERPRETED_BYTECODE 72
#define INTERPRETED_FIXED_BYTES 80 /* the last word has the address of the lowest monitor */

/* The interpreter's registers. */
#define REGISTER_METHOD (DWARF_X0 + 12)
#define REGISTER_OPERANDS (DWARF_X0 + 20) /* a return passes the caller's sp in it */
#define REGISTER_BYTECODE (DWARF_X0 + 22)

#define CALL_STUB_BYTES_AFTER_RETURN 192

#define STORE_CALLER_SP 0xa90403ffU /* stp xzr, xN, [sp, #64] */
#define MOST_BEFORE_CALLER_SP_STORE 8
#define AUTHENTICATE_RETURN 0xdac133feU /* autiza x30 */

/* For an interrupted frame. */
SHARED_INLINE __u64 link_register_of(const struct walk *walk)
{
    return RETURN_ADDRESS_BITS(walk->registers[DWARF_LR]);
}

SHARED_INLINE bool leave_by_registers(walk_context *context, __u64 sp)
{
    const struct walk *walk = walk_of(context);

    return set_java_caller(context, link_register_of(walk), sp, frame_pointer_of(walk));
}

/* A call passes the caller's sp to the interpreter in x13 or x19, by version. The call stub sets
 * that register just before its call. */
SHARED_INLINE __u32 caller_sp_register(walk_context *context)
{
    __u64 call = hotspot_of(context)->layout.call_stub_return - INSTRUCTION_BYTES;

    return instruction_at(context, call - INSTRUCTION_BYTES) % DWARF_REGISTERS;
}

/* A callee's frame takes the room that an interpreted caller has left for more operands. So the
 * stack pointer that it keeps for its caller can lie below its own, and a walk must not go down. */
SHARED_INLINE __u64 at_least(__u64 caller_sp, __u64 lowest)
{
    return caller_sp > lowest ? caller_sp : lowest;
}

SHARED_INLINE bool leave_interpreted_record(walk_context *context, __u64 record, __u64 caller_sp)
{
    return leave_record(context, record, at_least(caller_sp, record + FRAME_RECORD_BYTES));
}

/* The last instructions of a return pop the frame record, and then set the stack pointer. */
SHARED_INLINE bool leave_interpreter_exit(walk_context *context)
{
    const struct walk *walk = walk_of(context);
    __u32 next = instruction_at(context, walk->ip);
    __u32 last = instruction_at(context, walk->ip - INSTRUCTION_BYTES);
    __u64 sp = walk->registers[DWARF_SP];
    __u64 caller_sp = walk->registers[REGISTER_OPERANDS] & -STACK_ALIGNMENT;

    if (next == RETURN)
        return leave_by_registers(context, sp);
    if (next == POP_RECORD)
        return leave_interpreted_record(context, sp, caller_sp);
    return (last == POP_RECORD || last == AUTHENTICATE_RETURN) &&
           leave_by_registers(context, at_least(caller_sp, sp));
}

/* An entry sets the frame pointer a few instructions before it stores the caller's sp. */
HOTSPOT_FUNCTION int hotspot_awaits_caller_sp(walk_context *context, __u32 number)
{
    for (__u64 i = 0; context && i < MOST_BEFORE_CALLER_SP_STORE; i++)
        if (instruction_at(context, walk_of(context)->ip + i * INSTRUCTION_BYTES) ==
            (STORE_CALLER_SP | number << 10))
            return true;
    return false;
}

/* The interpreter's own calls leave x30 pointing into it. So a return address elsewhere is that of
 * the method that runs or is being entered, and the frame pointer's frame is that method's only if
 * it has the same one and is in no call. An entry from an interpreted caller counts as the
 * caller's.
 */
SHARED_INLINE bool is_entered_from_outside(walk_context *context)
{
    const struct walk *walk = walk_of(context);
    __u64 link = link_register_of(walk), fp = frame_pointer_of(walk);

    return !hotspot_interprets_at(&hotspot_of(context)->layout, link) &&
           (return_address_in(context, fp) != link ||
            hotspot_stack_word(context, fp - INTERPRETED_LAST_SP));
}

/* For an interpreted frame that is being built or taken down. Sets `method` to 0 in the latter. */
HOTSPOT_FUNCTION int hotspot_leave_interpreter_edge(walk_context *context)
{
    if (!context)
        return false;

    struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    jvm->method = 0;
    if (leave_interpreter_exit(context))
        return true;

    __u32 number = caller_sp_register(context);
    __u64 caller_sp = walk->registers[number], sp = walk->registers[DWARF_SP];
    jvm->method = walk->registers[REGISTER_METHOD];
    if (frame_pointer_of(walk) - sp == INTERPRETED_FIXED_BYTES)
        return hotspot_awaits_caller_sp(context, number) &&
               leave_interpreted_record(context, frame_pointer_of(walk), caller_sp);
    return caller_sp - sp < MOST_LOCALS_BYTES && is_entered_from_outside(context) &&
           leave_by_registers(context, caller_sp);
}

SHARED_INLINE bool has_fixed_part(walk_context *context, __u64 fp)
{
    __u64 lowest = fp - INTERPRETED_FIXED_BYTES;

    return lowest >= walk_of(context)->registers[DWARF_SP] &&
           lowest - hotspot_stack_word(context, lowest) < MOST_LOCALS_BYTES;
}

/* A collector's barrier can push a frame record of its own in the interpreter. */
SHARED_INLINE bool is_barrier_record(walk_context *context, __u64 fp)
{
    const struct walk *walk = walk_of(context);
    __u64 last = TAG_OF(walk->frames[(walk->depth - 1ULL) % MAX_FRAMES]);

    return (!walk->depth || (last != TAG_JAVA_METHOD && last != TAG_JAVA_CODE)) &&
           !has_fixed_part(context, fp);
}

/* Sets `method` and `bytecodes`. */
HOTSPOT_FUNCTION int hotspot_leave_interpreted(walk_context *context)
{
    if (!context)
        return false;

    struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    __u64 fp = frame_pointer_of(walk);

    if (is_barrier_record(context, fp))
        fp = hotspot_stack_word(context, fp);
    jvm->bytecodes[0] = walk->interrupted ? walk->registers[REGISTER_BYTECODE] : 0;
    jvm->bytecodes[1] = hotspot_stack_word(context, fp - INTERPRETED_BYTECODE);
    jvm->method = hotspot_stack_word(context, fp - INTERPRETED_METHOD);
    return leave_interpreted_record(context, fp,
                                    hotspot_stack_word(context, fp - INTERPRETED_CALLER_SP));
}

/* Compiled code pushes registers around calls of stubs and of the VM, but never around those of
 * methods. The frame that the walk stands in has been added. */
SHARED_INLINE bool walk_has_left_method(const struct walk *walk)
{
    __u64 word = walk->frames[(walk->depth - 2ULL) % MAX_FRAMES];

    return walk->depth > 1 && (TAG_OF(word) == TAG_JAVA_METHOD ||
                               (TAG_OF(word) == TAG_JAVA_CODE &&
                                word >> HOTSPOT_COMPILE_ID_SHIFT & HOTSPOT_COMPILE_ID_MASK));
}

/* A call to far or interpreted code goes through a few instructions at the end of the caller. */
HOTSPOT_FUNCTION int hotspot_leave_own_stub(walk_context *context)
{
    return context && blob_has_code_at(hotspot_of(context), link_register_of(walk_of(context))) &&
           leave_by_registers(context, walk_of(context)->registers[DWARF_SP]);
}

/* A large frame's prologue pushes the frame record, and then makes room for the rest. */
SHARED_INLINE bool has_only_record(walk_context *context)
{
    const struct hotspot_walk *jvm = hotspot_of(context);
    __u64 ip = walk_of(context)->ip;

    return ip < header_word(jvm, jvm->layout.blob_code_start) +
                    header_int(jvm, jvm->layout.blob_frame_complete) &&
           computes_sp(instruction_at(context, ip));
}

HOTSPOT_FUNCTION int hotspot_leave_compiled(walk_context *context)
{
    if (!context)
        return false;

    struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    enum frame_state state = FRAME_IN_USE;

    /* The linkers of method handles only jump on. */
    if (blob_frame_bytes(jvm) <= 0)
        return walk->interrupted && leave_by_registers(context, walk->registers[DWARF_SP]);
    jvm->sp_ahead = walk->registers[DWARF_SP];
    if (!walk_has_left_method(walk) || walk->interrupted)
        state = hotspot_look_ahead(context);
    /* Only a handler jumps elsewhere with the frame in place. */
    if (state == FRAME_IN_REGISTERS ||
        (state == FRAME_JUMPS_OUT && !is_among_own_stubs(jvm, walk->ip)))
        return leave_by_registers(context, jvm->sp_ahead);

    __u64 end = jvm->sp_ahead;
    if (state != FRAME_ON_STACK) {
        /* The wrapper of a native method keeps a frame record, and moves sp for its slow paths. */
        if (blob_is_native_wrapper(jvm) && has_frame_record(walk))
            end = frame_pointer_of(walk) + FRAME_RECORD_BYTES;
        else if (walk->interrupted && has_only_record(context))
            end += FRAME_RECORD_BYTES;
        else
            end += blob_frame_bytes(jvm);
    }
    return leave_frame_at(context, end);
}

/* By the frame pointer, which is an outer frame's if the stub keeps none. */
SHARED_INLINE bool leave_stub_record(walk_context *context)
{
    return has_frame_record(walk_of(context)) &&
           leave_frame_at(context, frame_pointer_of(walk_of(context)) + FRAME_RECORD_BYTES);
}

SHARED_INLINE bool stub_has_record(walk_context *context)
{
    return has_frame_record(walk_of(context)) &&
           hotspot_entry_before(context,
                                return_address_in(context, frame_pointer_of(walk_of(context))));
}

/* For an interrupted stub that was reached by a jump, so that no call of it stands before its
 * return address. Its record has what x30 has, until it makes a call of its own. */
SHARED_INLINE bool is_jumped_to_with_record(walk_context *context)
{
    const struct walk *walk = walk_of(context);
    __u64 fp = frame_pointer_of(walk), link = link_register_of(walk);

    return has_frame_record(walk) && !has_fixed_part(context, fp) &&
           (return_address_in(context, fp) == link || blob_has_code_at(hotspot_of(context), link));
}

/* The ways that only an interrupted stub needs. The VM calls some, such as its atomic operations.
 */
HOTSPOT_FUNCTION int hotspot_leave_stub_edge(walk_context *context)
{
    if (!context || stub_has_record(context))
        return false;

    const struct hotspot_walk *jvm = hotspot_of(context);
    struct walk *walk = walk_of(context);
    __u64 sp = walk->registers[DWARF_SP];
    __u32 name = blob_name_start(context);

    if (names_leaf_stub(name))
        return leave_by_registers(context, sp);
    /* An interpreted caller does not need its stack pointer to be exact. */
    if (names_adapter(name))
        return !is_jumped_to_with_record(context) &&
               leave_by_registers(context,
                                  sp + hotspot_pushed_bytes(context, walk->ip - INSTRUCTION_BYTES,
                                                            -INSTRUCTION_BYTES));

    enum frame_state state = hotspot_look_ahead(context);
    if (state == FRAME_IN_REGISTERS)
        return set_caller(walk, link_register_of(walk), jvm->sp_ahead, frame_pointer_of(walk));
    if (state != FRAME_ON_STACK)
        return false;
    sp = jvm->sp_ahead - FRAME_RECORD_BYTES;
    return set_caller(walk, return_address_in(context, sp), jvm->sp_ahead,
                      hotspot_stack_word(context, sp));
}

/* The interpreter jumps to the stubs for checksums. */
SHARED_INLINE bool is_checksum_of_interpreter(walk_context *context)
{
    const struct walk *walk = walk_of(context);

    return walk->interrupted &&
           hotspot_interprets_at(&hotspot_of(context)->layout, link_register_of(walk)) &&
           is_jumped_to_with_record(context);
}

/* Many stubs give no frame size, and those that call nothing may have no frame record. */
HOTSPOT_FUNCTION int hotspot_leave_stub(walk_context *context)
{
    if (!context)
        return false;

    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    if (stub_has_record(context) || names_adapter(blob_name_start(context)) ||
        is_checksum_of_interpreter(context))
        return leave_stub_record(context);

    __u64 entry = walk->interrupted ? hotspot_entry_before(context, link_register_of(walk)) : 0;
    if (entry)
        return leave_by_registers(context,
                                  walk->registers[DWARF_SP] +
                                      hotspot_pushed_bytes(context, entry, INSTRUCTION_BYTES));
    if (blob_frame_bytes(jvm) <= 0)
        return false;

    /* What the stub of an uncommon trap pops after its call is its own frame. */
    __u64 end = walk->registers[DWARF_SP] + blob_frame_bytes(jvm);
    if (hotspot_entry_before(context, return_address_in(context, end - FRAME_RECORD_BYTES)))
        return leave_frame_at(context, end);

    __u64 rest = hotspot_look_ahead(context) == FRAME_ON_STACK ? 0 : blob_frame_bytes(jvm);
    return leave_frame_at(context, jvm->sp_ahead + rest);
}

/* The last resort. It also leads from the part of a virtual thread that is on the stack to its
 * carrier. */
HOTSPOT_FUNCTION int hotspot_leave_unsure_stub(walk_context *context)
{
    return context && leave_stub_record(context);
}

HOTSPOT_FUNCTION int hotspot_is_entry_stub(walk_context *context)
{
    return context && is_called_by_native_code(context, CALL_STUB_BYTES_AFTER_RETURN);
}
