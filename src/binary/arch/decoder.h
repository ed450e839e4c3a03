/* Decodes instructions into what planning probes and deriving unwind rows need to know. */
#pragma once

#include "base/base.h"
#include "shared.h"

/* The two limits hold on every CPU. */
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

/* What an instruction with FLOW_NEXT changes, apart from the flags and the vector registers.
 * Registers are DWARF numbers, or NO_REGISTER. */
struct effect {
    uint32_t clobbered; /* a bit for each register that it is known to write */
    int32_t sp_addend;
    uint8_t sp_register; /* the stack pointer becomes this register plus `sp_addend` */
    uint8_t pushed;      /* stored on the stack */
    uint8_t popped;
    uint8_t paired; /* likewise, in the next word */
    int32_t slot;   /* their place, from the stack pointer after a push or before a pop */

    /* It changes nothing but the stack pointer, `clobbered` and what the next fields say. */
    bool is_known;
    uint8_t written;
    uint8_t copied;      /* the register whose value `written` gets, */
    int32_t copy_addend; /* plus this if that is the stack pointer */
    bool only_low_half;  /* of `copied` */
    bool gives_zero;     /* to `written`, or to memory */
    uint8_t stored;      /* bytes */
};

#define NO_EFFECT                                \
    ((struct effect){.sp_register = REGISTER_SP, \
                     .pushed = NO_REGISTER,      \
                     .popped = NO_REGISTER,      \
                     .paired = NO_REGISTER,      \
                     .written = NO_REGISTER,     \
                     .copied = NO_REGISTER})

struct instruction {
    uint64_t address;
    uint64_t target;    /* with FLOW_NEXT, the address that it names or completes, or 0 */
    uint32_t immediate; /* the low halves of its constants, or 0 */
    uint32_t displacement;
    struct effect effect;
    enum flow flow : 8;
    enum probing probing : 8;
    uint8_t size;
    uint8_t condition;  /* as struct call_end has it */
    bool has_condition; /* it is an emulated FLOW_BRANCH whose way the flags decide */
    bool loads_target;  /* it copies what is at `target` into a register */
    bool takes_target;  /* it puts `target` itself into one */
    bool plain; /* it changes no memory, and no register that its caller's frame is found by */
    /* It changes nothing else, but to make room on the stack, store there or set the frame pointer.
     * False on a CPU whose pushes are emulated, where no probe has to move past them. */
    bool builds_frame;
    bool uses_stack_slot; /* it loads or stores at the effect's `slot` */
    /* If it is emulated right after an indirect call, the CPU still expects a landing mark. */
    bool keeps_branch_type;
    bool is_nop;
    bool starts_sigreturn; /* it is the first of the signal trampoline */
    bool starts_with_zero; /* as padding does, and no compiler's code */
    bool is_locked;        /* its first byte is a prefix that older C libraries may branch over */
    bool landing_mark;     /* marks a target of indirect branches */
    bool signs_link;       /* it signs the return address, which marks a target of calls too */
    bool stores_unseen_offset; /* off the stack, at more offsets than `displacement` or at any */
    bool is_jump_target;   /* of a branch in its own function; the reader of functions sets it */
    bool may_jump_to_case; /* FLOW_INDIRECT, to an address that was looked up by an index */
    bool indexes_table; /* a jump through a table, or the sum that gives such a jump its target */
};

static inline bool is_direct_jump(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

/* By ascending address. */
typedef ARRAY(struct instruction) instruction_list;

/* The instruction that starts exactly at `address`, or NULL. */
static inline const struct instruction *instruction_list_find(const instruction_list *list,
                                                              uint64_t address)
{
    size_t index = array_count_while(item, list, item->address < address);

    return index < list->count && list->items[index].address == address ? &list->items[index]
                                                                        : NULL;
}

struct decoder;

/* NULL if the disassembler is missing, or was built without this CPU. */
struct decoder *decoder_open(void);
void decoder_close(struct decoder *decoder);
/* Frees what decoders share, if none has been open since the last call. The next one then takes
 * some milliseconds to open. */
void decoders_shrink(void);
bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *out);
/* Appends the instructions in `bytes`. Stops at the first that does not decode, and then returns
 * false. Only this gives what takes several instructions to show, such as an address in two parts.
 */
bool decoder_decode_all(struct decoder *decoder, const uint8_t *bytes, size_t size,
                        uint64_t address, instruction_list *out);

/* Whether `bytes` begin with a call of any kind. It needs no decoder and reads only the opcode, so
 * it is cheap enough to ask while a target is trapping. */
bool instruction_is_call(const uint8_t *bytes, size_t size);

/* Enough for one on every CPU. */
#define DIRECT_CALL_BYTES 5
/* Where the bytes before a return address call to, if they are a direct call; or else UINT64_MAX.
 */
uint64_t direct_call_target(const uint8_t bytes[DIRECT_CALL_BYTES], uint64_t return_address);

struct far_branch {
    uint64_t from;
    uint64_t to;
};

/* Finds the first place in `bytes` at which a long direct jump or call could begin. Far cheaper
 * than decoding, and needs no instruction boundaries. */
bool far_branch_find(const uint8_t *bytes, size_t size, uint64_t address, struct far_branch *out);
