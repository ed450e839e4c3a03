/* The boundary to the CPU: what planning needs to know about an instruction. */
#pragma once

#include "base/base.h"
#include "shared.h"

#define INSTRUCTION_MAX_SIZE 15
/* No branch that `far_branch_find` overlooks spans more bytes than this. */
#define NEAR_BRANCH_REACH 144
#define NO_REGISTER 0xff

enum flow {
    FLOW_NEXT,
    FLOW_CALL,     /* to `target`, or 0 if it is computed */
    FLOW_BRANCH,   /* to `target` or the next instruction */
    FLOW_JUMP,     /* to `target` */
    FLOW_SLOT,     /* to the address stored at `target` */
    FLOW_INDIRECT, /* to a computed address */
    FLOW_RETURN,
    FLOW_STOP, /* traps */
};

/* What the kernel does with a uprobe on the instruction, in every supported version. */
enum probing {
    PROBING_REFUSED, /* by the kernel, or by us because a probe there can do harm */
    PROBING_STEPPED,
    PROBING_EMULATED,
};

/* All that an instruction changes, apart from the flags and the vector registers. Registers are
 * DWARF numbers, or NO_REGISTER. */
struct effect {
    bool is_known; /* if not, the rest means nothing */
    uint8_t written;
    uint8_t copied;      /* the register whose value `written` gets */
    bool only_low_half;  /* of `copied` */
    bool gives_zero;     /* to `written`, or to memory */
    uint8_t stored;      /* bytes */
    uint8_t sp_register; /* the stack pointer becomes this register plus `sp_addend` */
    int32_t sp_addend;
};

struct instruction {
    uint64_t address;
    uint64_t target;    /* with FLOW_NEXT, the variable that it loads, or 0 */
    uint32_t immediate; /* the low halves of its constants, or 0 */
    uint32_t displacement;
    enum flow flow;
    enum probing probing;
    struct effect effect;
    uint8_t size;
    uint8_t condition; /* of an emulated FLOW_BRANCH, as struct call_end has it */
    bool plain;        /* it changes nothing but the flags and scratch registers */
    bool is_nop;
    bool starts_with_zero; /* as padding does, and no compiler's code */
    bool is_locked;        /* its first byte is a prefix that older C libraries may branch over */
    bool landing_mark;     /* marks a target of indirect branches, and does nothing */
    bool indexes_table; /* a jump through a table, or the sum that gives such a jump its target */
};

struct decoder;

/* NULL if the disassembler was built without this CPU. */
struct decoder *decoder_open(void);
void decoder_close(struct decoder *decoder);
bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *out);

struct far_branch {
    uint64_t from;
    uint64_t to;
};

/* Finds the first place in `bytes` at which a long direct jump or call could begin. Far cheaper
 * than decoding, and needs no instruction boundaries. */
bool far_branch_find(const uint8_t *bytes, size_t size, uint64_t address, struct far_branch *out);

/* The DWARF number of the register that carries an integer argument, counted from 0. */
uint8_t argument_register(unsigned index);
/* The same for the words of a Go function's arguments. */
uint8_t go_argument_register(unsigned index);
/* Where an integer argument that has no register is, at a function's first instruction. */
struct operand stack_argument(unsigned index);
/* The DWARF number of a register, or of its low part, as the assembler names it; or NO_REGISTER. */
uint8_t register_named(const char *name, size_t length);
uint8_t result_register(void);
/* Whether the row describes a stack that is as the call left it. */
bool row_has_no_frame(const struct unwind_row *row);
