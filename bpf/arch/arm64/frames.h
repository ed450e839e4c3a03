/* What calls, probes and longjmp leave in the registers and on the stack on arm64. */
#pragma once

#include "bpf/arch/arm64/registers.h"

/* At a function's entry, or at its return instruction. */
static __always_inline __u64 entry_return_address(const struct walk *walk)
{
    return RETURN_ADDRESS_BITS(walk->registers[DWARF_LR]);
}

/* In a function that has no frame, wherever it stands. It may be signed. */
static __always_inline __u64 leaf_return_address(const struct pt_regs *registers)
{
    return registers->regs[DWARF_LR];
}

/* For a site at which the function still has its frame, and so has yet to reload the register. */
static __always_inline void walk_restore_link(struct walk *walk, __u64 return_address)
{
    walk->registers[DWARF_LR] = return_address;
}

/* Moves a walk from a function's entry, or from its return instruction, to its caller. */
static __always_inline void walk_return_to(struct walk *walk, __u64 return_address)
{
    walk->ip = return_address;
    walk->known = CALLER_REGISTERS;
    walk->interrupted = false;
    walk->depth = 0;
}

static __always_inline void walk_to_caller(struct walk *walk)
{
    walk_return_to(walk, entry_return_address(walk));
}

#define SEARCHED_PIECE_WORDS 32
#define SEARCHED_PIECE_BYTES (SEARCHED_PIECE_WORDS * 8ULL)
#define MOST_SEARCHED_PIECES 64

struct return_search {
    struct scratch *scratch;
    __u64 next; /* the piece's address; they go downwards */
    __u64 low;
    __u64 high;
    __u64 address;
    __u64 trampoline;
    __u64 found;
};

/* 1 if `value` is not below `limit`, of two that are less than 2^63 apart. Arithmetic spares the
 * verifier a branch for each word. */
static __always_inline __u64 is_at_least(__u64 value, __u64 limit)
{
    __u64 difference = value - limit;

    barrier_var(difference);
    return difference >> 63 ^ 1;
}

static long search_piece(__u32 step UNUSED, struct return_search *search)
{
    __u64 *words = search->scratch->stack_buffer, found = 0;

    bpf_probe_read_user(words, SEARCHED_PIECE_BYTES, (void *)search->next);
    for (__u64 i = 0; i < SEARCHED_PIECE_WORDS; i++) {
        __u64 at = search->next + 8 * i, word = RETURN_ADDRESS_BITS(words[i]);
        __u64 is_either =
            is_at_least(0, word ^ search->address) | is_at_least(0, word ^ search->trampoline);

        found |= is_either & is_at_least(at, search->low) & is_at_least(search->high, at + 8);
    }
    search->found = found;
    search->next -= SEARCHED_PIECE_BYTES;
    return loop_continues_if(!found);
}

/* Whether the call that was entered with `sp` may still return to `address`, or to the trampoline
 * of a return probe. The address is then in the link register, or anywhere in the call's frame.
 * This overwrites the stack buffer. */
__noinline int return_is_pending(struct scratch *scratch, __u64 sp, __u64 address, __u64 trampoline)
{
    const struct pt_regs *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 link = RETURN_ADDRESS_BITS(registers->regs[DWARF_LR]);
    __u64 low = registers->sp + (scratch ? scratch->new_frame_bytes : 0);
    struct return_search search = {.next = (sp - 1) & -SEARCHED_PIECE_BYTES,
                                   .low = low,
                                   .high = sp,
                                   .address = address,
                                   .trampoline = trampoline ? trampoline : address};

    if (!scratch || link == address || link == trampoline)
        return true;
    if (low == sp)
        return false;

    /* A frame that is larger than this, or a thread on another stack, proves nothing. */
    __u64 pieces = (search.next - (low & -SEARCHED_PIECE_BYTES)) / SEARCHED_PIECE_BYTES + 1;
    if (pieces > MOST_SEARCHED_PIECES)
        return true;
    search.scratch = scratch;
    scratch->buffer_size = 0;
    bpf_loop(pieces, search_piece, &search, 0);
    return (int)search.found;
}

/* A trap leaves the instruction pointer at its breakpoint. */
static __always_inline bool is_past_breakpoint(const struct walk *walk UNUSED)
{
    return false;
}

/* No instruction is known to be slower beside a watchpoint. clang does not pass an argument that a
 * global function leaves unused, and the verifier then refuses what the register holds. */
static __always_inline bool is_string_instruction_at(__u64 address)
{
    barrier_var(address);
    return false;
}

/* The trampoline of a return probe is one breakpoint. */
#define TRAMPOLINE_STACK_BYTES 0

/* For a thread that is still on the trampoline when its probe has run. The kernel is about to put
 * the return address in its instruction pointer, and nothing else has it. */
static __always_inline void walk_leave_trampoline(struct walk *walk)
{
    walk->ip = 0;
}

#define JUMP_BUFFER_SP 104
#define AUXILIARY_RANDOM 25
#define AUXILIARY_WORDS 48

struct mm_struct___arm64 {
    unsigned long saved_auxv[AUXILIARY_WORDS];
} RELOCATED;

struct task_struct___with_mm {
    struct mm_struct___arm64 *mm;
} RELOCATED;

struct guard_search {
    const unsigned long *vector;
    __u64 guard;
};

static long find_pointer_guard(__u32 index, struct guard_search *search)
{
    __u64 entry[2];

    if (bpf_probe_read_kernel(entry, sizeof(entry), search->vector + 2ULL * index) || !entry[0])
        return 1;
    if (entry[0] != AUXILIARY_RANDOM)
        return 0;
    search->guard = user_word(entry[1] + 8);
    return 1;
}

static __always_inline bool can_be_sp(__u64 word)
{
    return !(word >> USER_ADDRESS_BITS) && word % STACK_ALIGNMENT == 0;
}

/* The stack pointer that a longjmp will restore, or 0. musl leaves it plain. glibc mangles it with
 * the second word of the random bytes that the kernel has given the program. */
static __always_inline __u64 jump_buffer_sp(__u64 buffer)
{
    const struct task_struct___with_mm *task = (void *)bpf_get_current_task_btf();
    __u64 sp = user_word(buffer + JUMP_BUFFER_SP);

    if (can_be_sp(sp))
        return sp;

    struct guard_search search = {.vector = task->mm->saved_auxv};
    bpf_loop(AUXILIARY_WORDS / 2, find_pointer_guard, &search, 0);
    sp ^= search.guard;
    return can_be_sp(sp) ? sp : 0;
}
