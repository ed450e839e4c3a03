#include "binary/arch/derived_frame.h"

#include <string.h>

#define FOLLOWED_LR FOLLOWED_OTHER

const uint8_t followed_registers[FOLLOWED_COUNT] = {DWARF_FP, DWARF_LR};

uint32_t registers_changed_by(const struct instruction *instruction)
{
    return instruction->effect.clobbered | (uint32_t)(instruction->flow == FLOW_CALL) << DWARF_LR;
}

/* The ABI marks it by a zero in the frame pointer, which a callee would have saved first. Older
 * versions of musl's clone leave that out. There the new thread pops its function and its argument
 * from a stack on which this code has put nothing. */
bool starts_root_frame(const struct derived_frame *frame, const struct instruction *instruction)
{
    const struct effect *effect = &instruction->effect;

    return (effect->written == DWARF_FP && effect->gives_zero && !frame->saved[FOLLOWED_FP]) ||
           (!frame->sp && effect->sp_addend > 0 && effect->popped == DWARF_X0 + 1 &&
            effect->paired == DWARF_X0);
}

/* Start-up code jumps to an ordinary function with a return address of 0, and no trap follows the
 * exit of a thread. */
bool ends_root_frame(const struct instruction *instruction)
{
    return instruction->flow != FLOW_NEXT;
}

bool is_in_prologue(const struct derived_frame *before, const struct derived_frame *after)
{
    return !before->saved[FOLLOWED_LR] && after->saved[FOLLOWED_LR] > 0;
}

/* Once it is saved, x30 can hold a variable and be spilled, but not along with a push. */
bool is_second_prologue(const struct derived_frame *frame, const struct instruction *instruction)
{
    const struct effect *effect = &instruction->effect;

    return frame->saved[FOLLOWED_LR] > 0 &&
           ((effect->pushed == DWARF_FP && effect->paired == DWARF_LR) ||
            (effect->pushed == DWARF_LR && effect->sp_addend < 0));
}

bool can_call(const struct derived_frame *frame, bool knows_callee)
{
    (void)knows_callee;
    return frame->saved[FOLLOWED_LR] > 0;
}

bool can_return(const struct derived_frame *frame)
{
    return !frame->sp && !frame->saved[FOLLOWED_LR];
}

void describe_saved_registers(const struct derived_frame *frame, struct unwind_row *row)
{
    row->fp_saved = place_of_saved(frame->saved[FOLLOWED_FP], &row->fp_offset);
    row->extra_saved = row->fp_saved;
    row->extra_offset = row->fp_offset;
    row->return_saved = place_of_saved(frame->saved[FOLLOWED_LR], &row->return_offset);
    if (row->return_saved == SAVED_SAME) {
        row->return_saved = SAVED_IN_REGISTER;
        row->return_offset = DWARF_LR;
    } else if (row->return_saved == SAVED_LOST) {
        *row = (struct unwind_row){.kind = ROW_UNSUPPORTED};
    }
}

/* Its loader and its programs all begin by clearing x29 and x30, passing sp and _DYNAMIC on, and
 * aligning the stack. That survives stripping. Linkers rewrite the two instructions for _DYNAMIC.
 */
bool is_musl_entry(const uint8_t bytes[MUSL_ENTRY_BYTES])
{
    static const uint32_t clear_and_pass[] = {0xd280001d, 0xd280001e, 0x910003e0};
    static const uint32_t align = 0x927cec1f;

    return memcmp(bytes, clear_and_pass, sizeof(clear_and_pass)) == 0 &&
           memcmp(bytes + sizeof(clear_and_pass) + 2 * sizeof(uint32_t), &align, sizeof(align)) ==
               0;
}
