/* What deriving unwind rows from instructions needs to know of this CPU's frames. */
#pragma once

#include "binary/arch/decoder.h"

#define UNKNOWN INT32_MIN

/* The registers whose values in the caller a row gives. */
enum followed {
    FOLLOWED_FP,
    FOLLOWED_OTHER,
    FOLLOWED_COUNT
};

extern const uint8_t followed_registers[FOLLOWED_COUNT];

/* Distances in bytes below the stack pointer with which the function was entered, or UNKNOWN. */
struct derived_frame {
    int32_t sp;
    int32_t fp;                    /* where it is a frame pointer */
    int32_t saved[FOLLOWED_COUNT]; /* 0 while the register holds the caller's value */
    int32_t is_root;
};

/* A bit for each, and for a call those that it writes itself. */
uint32_t registers_changed_by(const struct instruction *instruction);
/* Whether the instruction shows that this is a thread's outermost frame. */
bool starts_root_frame(const struct derived_frame *frame, const struct instruction *instruction);
/* Whether what runs after this instruction of such a frame can be another function's. */
bool ends_root_frame(const struct instruction *instruction);
/* Whether only the start of a function changes a frame in this way. */
bool is_in_prologue(const struct derived_frame *before, const struct derived_frame *after);
/* Whether the instruction belongs to the start of a function, though the frame is already built. */
bool is_second_prologue(const struct derived_frame *frame, const struct instruction *instruction);
bool can_call(const struct derived_frame *frame, bool knows_callee);
bool can_return(const struct derived_frame *frame);
/* Sets all that a row has besides its CFA. */
void describe_saved_registers(const struct derived_frame *frame, struct unwind_row *row);

static inline enum saved_kind place_of_saved(int32_t saved, __s16 *offset)
{
    if (!saved)
        return SAVED_SAME;
    if (saved == UNKNOWN || saved >= INT16_MAX - CALL_PUSH_BYTES)
        return SAVED_LOST;
    *offset = (__s16)(-CALL_PUSH_BYTES - saved);
    return SAVED_AT_CFA;
}

#define MUSL_ENTRY_BYTES 32
/* Whether the code at a file's entry point is that of musl's loader, or of a program of musl's. */
bool is_musl_entry(const uint8_t bytes[MUSL_ENTRY_BYTES]);
