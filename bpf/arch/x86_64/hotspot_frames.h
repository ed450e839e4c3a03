/* HotSpot's frames on x86-64, for BPF and as host code. Compiled code uses the frame pointer as any
 * other register, but saves its caller's below the return address. */
#pragma once

#include "bpf/unwind/hotspot_frames.h"

/* Below an interpreted frame's frame pointer. */
#define INTERPRETED_BYTECODE 64
#define INTERPRETED_FIXED_BYTES 72

/* The interpreter's register for its place in the method. A call passes the caller's sp in it, and
 * a return its address. */
#define DWARF_R13 (DWARF_R8 + 5)

#define LARGEST_SEARCHED_BYTES 1536
#define LEAST_COMPILED_FRAME_BYTES 32
#define CALL_STUB_BYTES_AFTER_RETURN 128

/* Instructions, or their first bytes, in the order of a little-endian number. */
#define PUSH_FP 0x55
#define POP_FP 0x5d
#define LEAVE 0xc9
#define RETURN 0xc3
#define CALL 0xe8
#define JUMP 0xe9
#define POP_R13 0x5d41
#define LOAD_BX 0xbb48
#define LOAD_R10 0xba49
#define CALL_R10 0xd2ff41
#define MOVE_SP_TO_FP 0xec8b48U
#define ADD_TO_SP 0xc48348
#define SUBTRACT_FROM_SP 0xec8348
#define SHORT_OPERAND 0x0200      /* the bit that the last has, and its long form lacks */
#define SAVE_FP 0x246c8948        /* mov %rbp, N(%rsp) */
#define POLL_ON_RETURN 0x673b49   /* cmp N(%r15), %rsp */
#define LONG_OFFSET 0xc00000      /* the bits in which the long forms of those two differ */
#define CHECK_EXCEPTION 0x87f8349 /* cmpq $0, 8(%r15) */
#define BRANCH 0x800f
#define BRANCH_MASK 0xf0ff
#define BRANCH_BYTES 6

/* How much of its frame an interrupted function has on the stack. */
enum frame_stage {
    STAGE_NONE,
    STAGE_FP_PUSHED,
    STAGE_FP_NOT_SAVED, /* the rest is there */
    STAGE_WHOLE,
};

SHARED_INLINE void read_code_at(walk_context *context, __u64 address)
{
    struct hotspot_walk *jvm = hotspot_of(context);

    if (!hotspot_read(context, address - HOTSPOT_CODE_BEFORE, jvm->code, sizeof(jvm->code)))
        __builtin_memset(jvm->code, 0, sizeof(jvm->code));
}

/* Up to four bytes, at a distance from the address that was read. */
SHARED_INLINE __u32 code_bytes(const struct hotspot_walk *jvm, int distance, int count)
{
    __u32 value = 0;

    for (int i = 0; i < count; i++)
        value |= (__u32)jvm->code[HOTSPOT_CODE_BEFORE + distance + i] << 8 * i;
    return value;
}

SHARED_INLINE bool leave_by_stage(walk_context *context, enum frame_stage stage)
{
    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    __u64 sp = walk->registers[DWARF_SP] + (stage == STAGE_NONE        ? 8
                                            : stage == STAGE_FP_PUSHED ? 16
                                                                       : blob_frame_bytes(jvm));

    if (stage == STAGE_NONE || stage == STAGE_FP_NOT_SAVED)
        return set_java_caller(context, hotspot_stack_word(context, sp - 8), sp,
                               frame_pointer_of(walk));
    return sp > walk->registers[DWARF_SP] && leave_frame_at(context, sp);
}

/* An entry and an adapter keep the return address in a register while they make room below it. */
SHARED_INLINE __u64 moving_return_address(walk_context *context)
{
    const struct walk *walk = walk_of(context);
    __u64 top = hotspot_stack_word(context, walk->registers[DWARF_SP]);

    return hotspot_has_code_at(&hotspot_of(context)->layout, top) ? top : walk->registers[DWARF_AX];
}

/* For an interpreted frame that is being built or taken down. Sets `method` to 0 in the latter. */
HOTSPOT_FUNCTION int hotspot_leave_interpreter_edge(walk_context *context)
{
    if (!context)
        return false;

    struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    __u64 sp = walk->registers[DWARF_SP], fp = walk->registers[DWARF_BP];
    __u64 r13 = walk->registers[DWARF_R13], bx = walk->registers[DWARF_BX];

    jvm->method = bx;
    if (r13 - sp < MOST_LOCALS_BYTES) {
        if (fp - sp < r13 - sp)
            return leave_record(context, fp, r13);
        return set_java_caller(context, moving_return_address(context), r13, fp);
    }
    if (bx - sp >= MOST_LOCALS_BYTES)
        return false;
    jvm->method = 0;
    read_code_at(context, walk->ip);
    if (code_bytes(jvm, -1, 3) == (POP_R13 << 8 | LEAVE))
        r13 = hotspot_stack_word(context, sp);
    return set_java_caller(context, r13, bx, fp);
}

/* The interpreter calls the stubs for mathematics before it has a frame. */
SHARED_INLINE bool walk_has_left_stub(const struct walk *walk)
{
    return walk->frames[(walk->depth - 1ULL) % MAX_FRAMES] >> HOTSPOT_COMPILE_ID_SHIFT ==
               TAGGED(TAG_JAVA_CODE, 0) >> HOTSPOT_COMPILE_ID_SHIFT &&
           walk->depth;
}

/* Sets `method` and `bytecodes`. */
HOTSPOT_FUNCTION int hotspot_leave_interpreted(walk_context *context)
{
    if (!context)
        return false;

    struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    __u64 sp = walk->registers[DWARF_SP], fp = frame_pointer_of(walk);

    jvm->bytecodes[0] = walk->interrupted ? walk->registers[DWARF_R13] : 0;
    jvm->bytecodes[1] = 0;
    if (walk->interrupted && fp - sp < INTERPRETED_FIXED_BYTES) {
        jvm->method = walk->registers[DWARF_BX];
    } else {
        jvm->bytecodes[1] = hotspot_stack_word(context, fp - INTERPRETED_BYTECODE);
        jvm->method = hotspot_stack_word(context, fp - INTERPRETED_METHOD);
        /* The frame pointer is then an outer frame's, and a compiled one fits in between. */
        jvm->has_skipped =
            (walk->interrupted || walk_has_left_stub(walk)) &&
            hotspot_stack_word(context, fp - INTERPRETED_LAST_SP) > sp + LEAST_COMPILED_FRAME_BYTES;
    }
    return leave_record(context, fp, hotspot_stack_word(context, fp - INTERPRETED_CALLER_SP));
}

/* Going by the instructions with which any function sets up and takes down a frame record. */
SHARED_INLINE enum frame_stage stage_of_record(const struct hotspot_walk *jvm)
{
    __u32 next = code_bytes(jvm, 0, 1);

    if (next == RETURN || (next == PUSH_FP && code_bytes(jvm, 1, 3) == MOVE_SP_TO_FP))
        return STAGE_NONE;
    return code_bytes(jvm, -1, 4) == (MOVE_SP_TO_FP << 8 | PUSH_FP) ? STAGE_FP_PUSHED : STAGE_WHOLE;
}

/* `length` bytes of the prologue have run. It has one subtraction, within 32 bytes of its end. */
SHARED_INLINE enum frame_stage stage_of_prologue(const struct hotspot_walk *jvm, __s64 length)
{
    for (int back = 4; back <= HOTSPOT_CODE_BEFORE && back <= length; back++) {
        if ((code_bytes(jvm, -back, 3) | SHORT_OPERAND) == SUBTRACT_FROM_SP)
            return (code_bytes(jvm, 0, 4) | LONG_OFFSET) == (SAVE_FP | LONG_OFFSET)
                       ? STAGE_FP_NOT_SAVED
                       : STAGE_WHOLE;
    }
    return length > 0 && (code_bytes(jvm, -1, 1) == PUSH_FP ||
                          code_bytes(jvm, -4, 4) == (MOVE_SP_TO_FP << 8 | PUSH_FP))
               ? STAGE_FP_PUSHED
               : STAGE_NONE;
}

/* After the frame has gone come a poll or a check for exceptions, its branch, and the return. */
SHARED_INLINE enum frame_stage stage_of_epilogue(const struct hotspot_walk *jvm)
{
    __u32 next = code_bytes(jvm, 0, 1), last = code_bytes(jvm, -1, 1);

    if (next == POP_FP)
        return STAGE_FP_PUSHED;
    return next == RETURN ||
                   (code_bytes(jvm, 0, 3) | LONG_OFFSET) == (POLL_ON_RETURN | LONG_OFFSET) ||
                   (last == LEAVE && (code_bytes(jvm, 0, 4) | SHORT_OPERAND) == CHECK_EXCEPTION) ||
                   ((code_bytes(jvm, 0, 2) & BRANCH_MASK) == BRANCH &&
                    code_bytes(jvm, BRANCH_BYTES, 1) == RETURN) ||
                   (next == JUMP && last == POP_FP && code_bytes(jvm, -5, 3) == ADD_TO_SP)
               ? STAGE_NONE
               : STAGE_WHOLE;
}

HOTSPOT_FUNCTION int hotspot_compiled_stage(walk_context *context)
{
    if (!context)
        return STAGE_WHOLE;

    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct hotspot_layout *layout = &jvm->layout;
    __u64 ip = walk_of(context)->ip;

    /* The linkers of method handles only jump on. */
    if (header_int(jvm, layout->blob_frame_words) <= 0)
        return STAGE_NONE;
    read_code_at(context, ip);
    if (ip <
        header_word(jvm, layout->blob_code_start) + header_int(jvm, layout->blob_frame_complete))
        return stage_of_prologue(jvm,
                                 (__s64)(ip - header_word(jvm, layout->nmethod_verified_entry)));
    return stage_of_epilogue(jvm);
}

/* A call to the interpreter goes through two instructions at the end of the caller. */
HOTSPOT_FUNCTION int hotspot_leave_own_stub(walk_context *context)
{
    if (!context)
        return false;

    const struct hotspot_walk *jvm = hotspot_of(context);
    read_code_at(context, walk_of(context)->ip);
    return (code_bytes(jvm, 0, 2) == LOAD_BX || code_bytes(jvm, -10, 2) == LOAD_BX) &&
           leave_by_stage(context, STAGE_NONE);
}

HOTSPOT_FUNCTION int hotspot_leave_compiled(walk_context *context)
{
    if (!context)
        return false;

    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    enum frame_stage stage = walk->interrupted ? hotspot_compiled_stage(context) : STAGE_WHOLE;

    /* The wrapper of a native method keeps a frame record, and moves sp for its slow paths. */
    if (stage == STAGE_WHOLE && blob_is_native_wrapper(jvm) && has_frame_record(walk))
        return leave_frame_at(context, frame_pointer_of(walk) + FRAME_RECORD_BYTES);
    if (stage != STAGE_WHOLE || !walk->interrupted)
        return leave_by_stage(context, stage);

    /* A check of a type can push three registers, and without them the stack is aligned. */
    __u64 end = walk->registers[DWARF_SP] + walk->registers[DWARF_SP] % STACK_ALIGNMENT +
                blob_frame_bytes(jvm);
    return leave_frame_at(context, end) || leave_frame_at(context, end + STACK_ALIGNMENT);
}

/* Whether this return address follows a call of the blob, so that no frame lies in between. */
HOTSPOT_FUNCTION int hotspot_returns_from_blob(walk_context *context, __u64 address)
{
    if (!context || !hotspot_has_code_at(&hotspot_of(context)->layout, address))
        return false;

    const struct hotspot_walk *jvm = hotspot_of(context);
    read_code_at(context, address);
    if (code_bytes(jvm, -3, 3) == CALL_R10 && code_bytes(jvm, -13, 2) == LOAD_R10)
        return blob_has_code_at(jvm, (__u64)code_bytes(jvm, -7, 4) << 32 | code_bytes(jvm, -11, 4));
    return code_bytes(jvm, -5, 1) == CALL &&
           blob_has_code_at(jvm, address + (__s32)code_bytes(jvm, -4, 4));
}

/* For the stubs that flush the instruction cache, dispatch a call, or move its arguments between
 * the interpreter and compiled or native code. Their names are all that tells them from the others.
 */
SHARED_INLINE bool leave_frameless_stub(walk_context *context)
{
    struct walk *walk = walk_of(context);
    __u64 sp = walk->registers[DWARF_SP], r13 = walk->registers[DWARF_R13];
    __u32 name = blob_name_start(context);

    if (name == NAME_START('f', 'l', 'u', 's'))
        return set_caller(walk, hotspot_stack_word(context, sp), sp + 8, frame_pointer_of(walk));
    if (names_leaf_stub(name))
        return leave_by_stage(context, STAGE_NONE);
    if (!names_adapter(name))
        return false;

    __u64 ip = moving_return_address(context);
    bool has_moved = ip == walk->registers[DWARF_AX] && r13 - sp < MOST_LOCALS_BYTES;
    return set_java_caller(context, ip, has_moved ? r13 : sp + 8, frame_pointer_of(walk));
}

/* The ways that only an interrupted stub needs. */
HOTSPOT_FUNCTION int hotspot_leave_stub_edge(walk_context *context)
{
    if (!context)
        return false;

    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    if (leave_frameless_stub(context))
        return true;
    read_code_at(context, walk->ip);

    enum frame_stage stage = stage_of_record(jvm);
    return stage != STAGE_WHOLE && leave_by_stage(context, stage);
}

/* By the frame pointer, which is an outer frame's if the stub keeps none. */
SHARED_INLINE bool leave_stub_record(walk_context *context, bool may_skip)
{
    struct hotspot_walk *jvm = hotspot_of(context);
    __u64 fp = frame_pointer_of(walk_of(context)), slot = fp + FRAME_RECORD_RETURN;

    if (!has_frame_record(walk_of(context)))
        return false;
    /* The barrier at the entry of an nmethod pushes a mark first. */
    if (hotspot_stack_word(context, slot) == ~0ULL)
        slot += 8;

    __u64 ip = hotspot_stack_word(context, slot);
    jvm->has_skipped = may_skip;
    return (may_skip || hotspot_returns_from_blob(context, ip)) &&
           set_java_caller(context, ip, slot + 8, hotspot_stack_word(context, fp));
}

/* The stubs for hashes begin with a frame record, but then need that register. */
SHARED_INLINE bool leave_stub_by_search(walk_context *context)
{
    __u64 end = walk_of(context)->registers[DWARF_SP] & -STACK_ALIGNMENT;

    for (int i = 0; i < LARGEST_SEARCHED_BYTES / STACK_ALIGNMENT; i++) {
        end += STACK_ALIGNMENT;
        if (hotspot_returns_from_blob(context, hotspot_stack_word(context, end - 8)))
            return leave_frame_at(context, end);
    }
    return false;
}

/* Many stubs give no frame size, and one that is interrupted may not have reached it. */
HOTSPOT_FUNCTION int hotspot_leave_stub(walk_context *context)
{
    if (!context)
        return false;

    const struct walk *walk = walk_of(context);
    if (!walk->interrupted && leave_by_stage(context, STAGE_WHOLE))
        return true;
    if (leave_stub_record(context, false))
        return true;
    if (!walk->interrupted)
        return false;
    if (hotspot_returns_from_blob(context, hotspot_stack_word(context, walk->registers[DWARF_SP])))
        return leave_by_stage(context, STAGE_NONE);
    return leave_by_stage(context, STAGE_WHOLE) || leave_stub_by_search(context);
}

/* The last resort. It also leads from the part of a virtual thread that is on the stack to its
 * carrier. */
HOTSPOT_FUNCTION int hotspot_leave_unsure_stub(walk_context *context)
{
    return context && leave_stub_record(context, true);
}

HOTSPOT_FUNCTION int hotspot_is_entry_stub(walk_context *context)
{
    return context && is_called_by_native_code(context, CALL_STUB_BYTES_AFTER_RETURN);
}
