/* A file's machine code, as instructions and functions. Addresses are link-time addresses. */
#pragma once

#include "binary/arch/decoder.h"
#include "binary/elf/linkage.h"

/* The code of one FDE. */
struct decoded_function {
    uint64_t start;
    uint64_t end;
    /* Decoding from the start ended exactly at the end, and each branch within the function lands
     * on one of the instructions found. Otherwise their boundaries cannot be trusted. */
    bool sound;
    /* Without a frame, it jumps to cases that have no landing marks. Only arm64 needs to know. */
    bool has_unmarked_cases;
    instruction_list instructions;
};

struct code;

/* Borrows both arguments. */
struct code *code_open(struct object *object, struct decoder *decoder);
/* Raises the limits on what is decoded from those of an allocator to those of any program. */
void code_allow_large(struct code *code);
void code_close(struct code *code);

bool code_decode(struct code *code, uint64_t address, struct instruction *out);
/* Like code_decode, but passes over a landing mark. */
bool code_decode_first(struct code *code, uint64_t address, struct instruction *out);

/* The function around `address`, which lives as long as `code`, or NULL without unwind data. */
const struct decoded_function *code_function_at(struct code *code, uint64_t address);
/* The instruction that starts at `address`, or whose lock prefix ends there; or NULL. */
const struct instruction *function_jump_target(const struct decoded_function *function,
                                               uint64_t address);

/* Whether the unwind data says that the stack is as the call left it. */
bool code_has_no_frame(struct code *code, uint64_t address);
/* Whether a probe on that return could kill the process. With branch target identification, the
 * first instruction to run after an indirect branch must be a landing mark, unless its page is
 * unguarded. If the kernel emulates all from the branch's target to the return, the first to run is
 * the caller's. */
bool code_return_skips_landing(struct code *code, uint64_t entry, const struct instruction *last);
/* The GOT slot that a jump goes through, at once or by way of the PLT; or NULL. */
const struct got_slot *code_slot_of(struct code *code, const struct instruction *jump);
/* What the variable at `address` holds when the file has just been loaded, or 0. */
uint64_t code_first_pointer_at(struct code *code, uint64_t address);
/* Whether a long branch anywhere in the file may lead into [first, last]. */
bool code_has_far_branch_into(struct code *code, uint64_t first, uint64_t last);
