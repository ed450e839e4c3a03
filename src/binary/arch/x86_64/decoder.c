/* The rules for probing follow arch/x86/kernel/uprobes.c. */
#include "binary/arch/decoder.h"

#include "binary/arch/calling_convention.h"
#include "binary/arch/x86_64/disassembler.h"

#include <stdlib.h>
#include <string.h>

#define LOCK_PREFIX 0xf0
#define BND_PREFIX 0xf2 /* which the kernel ignores on a branch */

struct decoder {
    const struct disassembler *cs;
    csh handle;
    cs_insn *decoded;
};

/* By DWARF number. */
static const x86_reg register_parts[DWARF_REGISTERS][5] = {
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

struct decoder *decoder_open(void)
{
    const struct disassembler *cs = disassembler_hold();
    if (!cs)
        return NULL;

    struct decoder *decoder = memory_new(1, sizeof(*decoder));
    decoder->cs = cs;
    if (cs->open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
        cs->option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->decoded = cs->malloc(decoder->handle);
    }
    if (!decoder->decoded) {
        decoder_close(decoder);
        return NULL;
    }
    return decoder;
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->decoded)
        decoder->cs->free(decoder->decoded, 1);
    decoder->cs->close(&decoder->handle);
    disassembler_release();
    free(decoder);
}

void decoders_shrink(void)
{
    disassembler_unload_if_idle();
}

static uint8_t number_of(unsigned name)
{
    for (unsigned number = 0; name != X86_REG_INVALID && number < DWARF_REGISTERS; number++)
        for (size_t part = 0; part < COUNT_OF(register_parts[0]); part++)
            if (register_parts[number][part] == name)
                return number;
    return NO_REGISTER;
}

static uint8_t register_in(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? number_of(operand->reg) : NO_REGISTER;
}

static uint32_t bit_of(uint8_t number)
{
    return number == NO_REGISTER ? 0 : 1U << number;
}

enum writes {
    WRITES_UNKNOWN,
    WRITES_NOTHING,
    WRITES_FIRST_OPERAND,
};

/* A list of understood instructions, since Capstone's account of the registers that an instruction
 * writes has holes. */
static enum writes writes_of(const cs_insn *decoded)
{
    static const x86_insn readers[] = {
        X86_INS_NOP,        X86_INS_CMP,       X86_INS_TEST,        X86_INS_BT,
        X86_INS_PREFETCHT0, X86_INS_PREFETCHW, X86_INS_PREFETCHNTA, X86_INS_VZEROUPPER,
    };
    static const x86_insn writers[] = {
        X86_INS_MOV,    X86_INS_MOVABS,  X86_INS_MOVZX,   X86_INS_MOVSX, X86_INS_MOVSXD,
        X86_INS_LEA,    X86_INS_ADD,     X86_INS_SUB,     X86_INS_AND,   X86_INS_OR,
        X86_INS_XOR,    X86_INS_SHL,     X86_INS_SHR,     X86_INS_SAR,   X86_INS_NEG,
        X86_INS_NOT,    X86_INS_INC,     X86_INS_DEC,     X86_INS_POP,   X86_INS_MOVUPS,
        X86_INS_MOVAPS, X86_INS_MOVDQU,  X86_INS_MOVDQA,  X86_INS_MOVQ,  X86_INS_PXOR,
        X86_INS_XORPS,  X86_INS_VMOVUPS, X86_INS_VMOVDQU, X86_INS_VPXOR, X86_INS_VXORPS,
    };
    const cs_detail *detail = decoded->detail;

    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (decoded->id == readers[i])
            return WRITES_NOTHING;
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        if (decoded->id == writers[i])
            return WRITES_FIRST_OPERAND;
    /* cmovcc */
    return detail->x86.opcode[0] == 0x0f && (detail->x86.opcode[1] & 0xf0) == 0x40
               ? WRITES_FIRST_OPERAND
               : WRITES_UNKNOWN;
}

static uint32_t registers_written(const struct decoder *decoder, const cs_insn *decoded)
{
    cs_regs read, written;
    uint8_t read_count, written_count;
    uint32_t bits = 0;

    if (decoder->cs->regs_access(decoder->handle, decoded, read, &read_count, written,
                                 &written_count))
        return UINT32_MAX;
    for (uint8_t i = 0; i < written_count; i++)
        bits |= bit_of(number_of(written[i]));
    return bits;
}

/* Only the ways in which a prologue or an epilogue sets the stack pointer are understood. */
static void describe_sp_write(const cs_insn *decoded, struct effect *effect)
{
    const cs_x86_op *to = decoded->detail->x86.operands, *from = to + 1;
    uint8_t base = NO_REGISTER;
    int64_t addend = 0;

    if ((decoded->id == X86_INS_ADD || decoded->id == X86_INS_SUB) && from->type == X86_OP_IMM) {
        base = DWARF_SP;
        addend = decoded->id == X86_INS_ADD ? from->imm : -from->imm;
    } else if (decoded->id == X86_INS_LEA && from->mem.index == X86_REG_INVALID &&
               (from->mem.base == X86_REG_RBP || from->mem.base == X86_REG_RSP)) {
        base = number_of(from->mem.base);
        addend = from->mem.disp;
    } else if (decoded->id == X86_INS_MOV && register_in(from) == DWARF_BP) {
        base = DWARF_BP;
    }
    effect->sp_addend = (int32_t)addend;
    effect->sp_register =
        register_in(to) == DWARF_SP && to->size == 8 && addend == effect->sp_addend ? base
                                                                                    : NO_REGISTER;
}

static void describe_stack(const struct decoder *decoder, const cs_insn *decoded,
                           struct effect *effect)
{
    switch (decoded->id) {
    case X86_INS_NOP:
        break;
    case X86_INS_PUSH:
        effect->pushed = register_in(decoded->detail->x86.operands);
        effect->sp_addend = -8;
        break;
    case X86_INS_POP:
    case X86_INS_LEAVE:
        effect->popped = effect->written;
        effect->sp_addend = 8;
        if (decoded->id == X86_INS_LEAVE)
            effect->sp_register = DWARF_BP;
        else if (effect->popped == DWARF_SP)
            effect->sp_register = NO_REGISTER;
        break;
    default:
        effect->clobbered |= registers_written(decoder, decoded);
        if (effect->clobbered & bit_of(DWARF_SP))
            describe_sp_write(decoded, effect);
    }
}

/* Returns whether the write to the first operand is understood. */
static bool describe_write(const cs_insn *decoded, struct effect *effect)
{
    const cs_x86_op *to = decoded->detail->x86.operands, *from = to + 1;
    bool moves = decoded->id == X86_INS_MOV && to->size >= 4;

    effect->written = register_in(to);
    if (effect->written == DWARF_SP)
        return true;
    if (decoded->id == X86_INS_POP)
        return effect->written != NO_REGISTER && to->size == 8;
    effect->gives_zero = (moves && from->type == X86_OP_IMM && !from->imm) ||
                         (decoded->id == X86_INS_XOR && to->size >= 4 && to->type == X86_OP_REG &&
                          from->type == X86_OP_REG && from->reg == to->reg);
    if (to->type == X86_OP_MEM) {
        effect->stored = to->size;
        return to->size;
    }
    if (moves) {
        effect->copied = register_in(from);
        effect->only_low_half = to->size == 4;
    }
    return effect->written != NO_REGISTER || (to->reg >= X86_REG_XMM0 && to->reg <= X86_REG_YMM31);
}

static void describe_effect(const struct decoder *decoder, const cs_insn *decoded,
                            struct instruction *out)
{
    const cs_x86_op *operands = decoded->detail->x86.operands;
    struct effect *effect = &out->effect;
    enum writes writes = writes_of(decoded);

    effect->is_known = writes == WRITES_NOTHING ||
                       (writes == WRITES_FIRST_OPERAND && describe_write(decoded, effect));
    if (decoded->id == X86_INS_LEAVE) {
        effect->is_known = decoded->size == 1;
        effect->written = DWARF_BP;
    }
    effect->clobbered = bit_of(effect->written);
    describe_stack(decoder, decoded, effect);
    effect->is_known &= effect->sp_register != NO_REGISTER;
    out->plain = effect->is_known && !effect->stored && !effect->sp_addend &&
                 (effect->written == NO_REGISTER || register_is_scratch(effect->written));
    out->is_nop = decoded->id == X86_INS_NOP;
    out->indexes_table = decoded->id == X86_INS_ADD && operands[0].type == X86_OP_REG &&
                         operands[1].type == X86_OP_REG;
}

static void describe_operands(const cs_insn *decoded, struct instruction *out)
{
    const cs_x86 *x86 = &decoded->detail->x86;

    for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
         operand++) {
        if (operand->type == X86_OP_IMM)
            out->immediate = (uint32_t)operand->imm;
        if (operand->type != X86_OP_MEM)
            continue;
        out->displacement = (uint32_t)operand->mem.disp;
        if (operand->mem.base != X86_REG_RIP)
            continue;
        out->target = out->address + out->size + (uint64_t)operand->mem.disp;
        out->loads_target = decoded->id == X86_INS_MOV && operand != x86->operands;
        out->takes_target = decoded->id == X86_INS_LEA;
    }
}

static bool in_group(const cs_insn *decoded, uint8_t group)
{
    return memchr(decoded->detail->groups, group, decoded->detail->groups_count) != NULL;
}

static void describe_jump(const cs_insn *decoded, struct instruction *out)
{
    const cs_x86_op *operand = &decoded->detail->x86.operands[0];
    if (operand->type == X86_OP_IMM) {
        out->flow = FLOW_JUMP;
        out->target = (uint64_t)operand->imm;
    } else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP) {
        out->flow = FLOW_SLOT;
        out->target = out->address + out->size + (uint64_t)operand->mem.disp;
    } else {
        out->flow = FLOW_INDIRECT;
        out->indexes_table = operand->type == X86_OP_MEM && operand->mem.scale == 8 &&
                             operand->mem.base == X86_REG_INVALID;
    }
}

static void describe_flow(const cs_insn *decoded, struct instruction *out)
{
    const cs_x86_op *operand = &decoded->detail->x86.operands[0];
    switch (decoded->id) {
    case X86_INS_JMP:
        describe_jump(decoded, out);
        break;
    case X86_INS_CALL:
        out->flow = FLOW_CALL;
        out->target = operand->type == X86_OP_IMM ? (uint64_t)operand->imm : 0;
        break;
    case X86_INS_RET:
        out->flow = FLOW_RETURN;
        break;
    case X86_INS_UD2:
    case X86_INS_HLT:
    case X86_INS_INT3:
    case X86_INS_LJMP:
    case X86_INS_LCALL:
        out->flow = FLOW_STOP;
        break;
    default:
        if (in_group(decoded, CS_GRP_BRANCH_RELATIVE) && operand->type == X86_OP_IMM) {
            const uint8_t *opcode = decoded->bytes + (decoded->bytes[0] == BND_PREFIX);

            out->flow = FLOW_BRANCH;
            out->condition = opcode[opcode[0] == 0x0f] & 0xf;
            out->target = (uint64_t)operand->imm;
        } else if (in_group(decoded, CS_GRP_RET) || in_group(decoded, CS_GRP_IRET)) {
            out->flow = FLOW_STOP;
        }
    }
}

/* Linux 6.1 and 6.12 single-step the multi-byte nops that later kernels emulate. */
static bool is_emulated(const uint8_t *bytes, size_t size)
{
    if (bytes[0] == 0x41)
        return size == 2 && (bytes[1] & 0xf8) == 0x50; /* push r8 to r15 */
    if ((bytes[0] & 0xf8) == 0x50 || bytes[0] == 0x90)
        return true;
    if (bytes[0] == BND_PREFIX)
        bytes++;
    return bytes[0] == 0xe8 || bytes[0] == 0xe9 || bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70 ||
           (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
}

static bool is_prefix(uint8_t byte)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                     0x66, 0x67, 0xf0, 0xf2, 0xf3};
    return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

static enum probing probing_of(const cs_insn *decoded, const struct instruction *instruction)
{
    static const uint8_t bad_prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0xf0};
    /* Port I/O, interrupts, hlt, cli, sti and moves to segment registers are rejected. Vector
     * prefixes and xchg with r8 are accepted, but can be mistaken for a branch or a nop. */
    static const uint8_t bad_opcodes[] = {0x62, 0x6c, 0x6d, 0x6e, 0x6f, 0x8e, 0x8f, 0x90, 0xc4,
                                          0xc5, 0xcc, 0xcd, 0xce, 0xcf, 0xe4, 0xe5, 0xe6, 0xe7,
                                          0xec, 0xed, 0xee, 0xef, 0xf1, 0xf4, 0xfa, 0xfb};
    const uint8_t *bytes = decoded->bytes;
    size_t at = 0;
    for (; at + 1 < decoded->size && is_prefix(bytes[at]); at++) {
        if (memchr(bad_prefixes, bytes[at], sizeof(bad_prefixes)))
            return PROBING_REFUSED;
        if (bytes[at] == 0x66 && instruction->flow != FLOW_NEXT)
            return PROBING_REFUSED;
    }
    /* Newer kernels turn a probe on these into a call of a trampoline that makes a system call,
     * which is fatal under syscall user dispatch. */
    if (instruction->is_nop && (decoded->size == 5 || decoded->size == 10))
        return PROBING_REFUSED;
    if (is_emulated(bytes, decoded->size))
        return PROBING_EMULATED;
    if (bytes[at] == 0x90 && decoded->id == X86_INS_NOP)
        return PROBING_STEPPED;
    if (instruction->flow == FLOW_STOP || in_group(decoded, CS_GRP_INT) ||
        in_group(decoded, CS_GRP_PRIVILEGE) || memchr(bad_opcodes, bytes[at], sizeof(bad_opcodes)))
        return PROBING_REFUSED;
    return PROBING_STEPPED;
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *out)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};

    *out = (struct instruction){
        .address = address,
        .effect = NO_EFFECT,
        .starts_sigreturn =
            size >= sizeof(sigreturn) && !memcmp(bytes, sigreturn, sizeof(sigreturn)),
    };
    if (size >= sizeof(endbr64) && memcmp(bytes, endbr64, sizeof(endbr64)) == 0) {
        out->size = sizeof(endbr64);
        out->probing = PROBING_STEPPED;
        out->effect.is_known = out->plain = out->landing_mark = true;
        return true;
    }
    if (size > INSTRUCTION_MAX_SIZE)
        size = INSTRUCTION_MAX_SIZE;
    if (!decoder->cs->disasm_iter(decoder->handle, &bytes, &size, &address, decoder->decoded))
        return false;
    out->size = (uint8_t)decoder->decoded->size;
    out->is_locked = decoder->decoded->bytes[0] == LOCK_PREFIX;
    out->starts_with_zero = !decoder->decoded->bytes[0];
    describe_flow(decoder->decoded, out);
    if (out->flow == FLOW_NEXT) {
        describe_effect(decoder, decoder->decoded, out);
        describe_operands(decoder->decoded, out);
    }
    out->probing = probing_of(decoder->decoded, out);
    out->has_condition = out->flow == FLOW_BRANCH && out->probing == PROBING_EMULATED;
    return true;
}

bool decoder_decode_all(struct decoder *decoder, const uint8_t *bytes, size_t size,
                        uint64_t address, instruction_list *out)
{
    struct instruction next;

    for (size_t at = 0; at < size; at += next.size) {
        if (!decoder_decode(decoder, bytes + at, size - at, address + at, &next))
            return false;
        *array_add(out) = next;
    }
    return true;
}

bool instruction_is_call(const uint8_t *bytes, size_t size)
{
    size_t at = 0;

    while (at < size && is_prefix(bytes[at]))
        at++;
    if (at < size && bytes[at] == 0xe8)
        return true;
    /* The middle bits of the byte after this opcode are 2 for a near call and 3 for a far one. */
    return at + 1 < size && bytes[at] == 0xff && (bytes[at + 1] & 0x30) == 0x10;
}

uint64_t direct_call_target(const uint8_t bytes[DIRECT_CALL_BYTES], uint64_t return_address)
{
    int32_t distance;

    memcpy(&distance, bytes + 1, sizeof(distance));
    return bytes[0] == 0xe8 ? return_address + (uint64_t)(int64_t)distance : UINT64_MAX;
}

bool far_branch_find(const uint8_t *bytes, size_t size, uint64_t address, struct far_branch *out)
{
    int32_t distance;

    for (size_t at = 0; at + 1 + sizeof(distance) <= size; at++) {
        bool is_conditional = bytes[at] == 0x0f && (bytes[at + 1] & 0xf0) == 0x80;
        size_t end = at + 1 + is_conditional + sizeof(distance);

        if ((!is_conditional && bytes[at] != 0xe8 && bytes[at] != 0xe9) || end > size)
            continue;
        memcpy(&distance, bytes + end - sizeof(distance), sizeof(distance));
        *out = (struct far_branch){address + at, address + end + (uint64_t)(int64_t)distance};
        return true;
    }
    return false;
}
