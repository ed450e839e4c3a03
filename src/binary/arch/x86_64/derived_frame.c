#include "binary/arch/derived_frame.h"

#include <string.h>

#define MAX_XOR_BYTES 3

const uint8_t followed_registers[FOLLOWED_COUNT] = {DWARF_BP, DWARF_BX};

uint32_t registers_changed_by(const struct instruction *instruction)
{
    return instruction->effect.clobbered;
}

/* The ABI marks it by a zero in bp, which a callee would have saved first. Start-up code uses an
 * xor, and the longer move of a zero is a compiler's. */
bool starts_root_frame(const struct derived_frame *frame, const struct instruction *instruction)
{
    return instruction->effect.written == DWARF_BP && instruction->effect.gives_zero &&
           instruction->size <= MAX_XOR_BYTES && !frame->saved[FOLLOWED_FP];
}

/* Such code ends in a trap, or in a call that does not return. */
bool ends_root_frame(const struct instruction *instruction)
{
    (void)instruction;
    return false;
}

/* Arguments are pushed just as saved registers are. */
bool is_in_prologue(const struct derived_frame *before, const struct derived_frame *after)
{
    (void)before;
    (void)after;
    return false;
}

bool is_second_prologue(const struct derived_frame *frame, const struct instruction *instruction)
{
    (void)frame;
    (void)instruction;
    return false;
}

/* A compiler may skip the alignment only for a callee that it knows. */
bool can_call(const struct derived_frame *frame, bool knows_callee)
{
    return knows_callee || frame->sp == UNKNOWN ||
           (frame->sp + CALL_PUSH_BYTES) % STACK_ALIGNMENT == 0;
}

bool can_return(const struct derived_frame *frame)
{
    return !frame->sp;
}

void describe_saved_registers(const struct derived_frame *frame, struct unwind_row *row)
{
    row->return_saved = SAVED_AT_CFA;
    row->return_offset = -CALL_PUSH_BYTES;
    row->fp_saved = place_of_saved(frame->saved[FOLLOWED_FP], &row->fp_offset);
    row->extra_saved = place_of_saved(frame->saved[FOLLOWED_OTHER], &row->extra_offset);
}

/* Its loader and its programs all begin by clearing bp, passing sp and _DYNAMIC on, and aligning
 * the stack. That survives stripping. */
bool is_musl_entry(const uint8_t bytes[MUSL_ENTRY_BYTES])
{
    static const uint8_t clear_and_pass[] = {0x31, 0xed, 0x48, 0x89, 0xe7, 0x48, 0x8d, 0x35};
    static const uint8_t align_and_call[] = {0x48, 0x83, 0xe4, 0xf0, 0xe8};
    const uint8_t *at = bytes + (bytes[0] == 0x48); /* rbp or ebp, by version */

    return memcmp(at, clear_and_pass, sizeof(clear_and_pass)) == 0 &&
           memcmp(at + sizeof(clear_and_pass) + 4, align_and_call, sizeof(align_and_call)) == 0;
}
