/* The rules for probing follow arch/x86/kernel/uprobes.c. */
#include "instruction.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#define DWARF_R10 (DWARF_R9 + 1)
#define DWARF_R11 (DWARF_R9 + 2)
#define ARGUMENT_REGISTERS 6

struct decoder {
    csh handle;
    cs_insn *decoded;
};

/* The registers that a function may overwrite without saving them; the whole register first. */
static const struct {
    uint8_t number;
    x86_reg parts[5];
} scratch_registers[] = {
    {DWARF_AX, {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH}},
    {DWARF_DX, {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH}},
    {DWARF_CX, {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH}},
    {DWARF_SI, {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL}},
    {DWARF_DI, {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL}},
    {DWARF_R8, {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B}},
    {DWARF_R9, {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B}},
    {DWARF_R10, {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B}},
    {DWARF_R11, {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B}},
};

struct decoder *decoder_open(void)
{
    csh handle;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return NULL;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    struct decoder *decoder = memory_new(1, sizeof(*decoder));
    decoder->handle = handle;
    decoder->decoded = cs_malloc(handle);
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
        cs_free(decoder->decoded, 1);
    cs_close(&decoder->handle);
    free(decoder);
}

static uint8_t scratch_register(const cs_x86_op *operand)
{
    if (operand->type != X86_OP_REG || operand->reg == X86_REG_INVALID)
        return NO_REGISTER;
    for (size_t i = 0; i < COUNT_OF(scratch_registers); i++)
        for (size_t part = 0; part < COUNT_OF(scratch_registers[i].parts); part++)
            if (scratch_registers[i].parts[part] == operand->reg)
                return scratch_registers[i].number;
    return NO_REGISTER;
}

/* A short list of understood instructions, since Capstone's account of the registers that an
 * instruction writes has holes. */
static void describe_effect(const cs_insn *decoded, struct instruction *out)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    switch (decoded->id) {
    case X86_INS_NOP:
    case X86_INS_CMP:
    case X86_INS_TEST:
    case X86_INS_BT:
        out->plain = true;
        out->is_nop = decoded->id == X86_INS_NOP;
        return;
    case X86_INS_MOV:
        if (x86->operands[0].size == 8 && x86->operands[1].size == 8)
            out->copied = scratch_register(&x86->operands[1]);
        break;
    case X86_INS_ADD:
        out->indexes_table =
            x86->operands[0].type == X86_OP_REG && x86->operands[1].type == X86_OP_REG;
        break;
    case X86_INS_MOVABS:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_LEA:
    case X86_INS_SUB:
    case X86_INS_AND:
    case X86_INS_OR:
    case X86_INS_XOR:
    case X86_INS_SHL:
    case X86_INS_SHR:
    case X86_INS_SAR:
    case X86_INS_NEG:
    case X86_INS_NOT:
    case X86_INS_INC:
    case X86_INS_DEC:
        break;
    default:
        return;
    }
    out->written = scratch_register(&x86->operands[0]);
    out->plain = out->written != NO_REGISTER;
}

static void describe_constants(const cs_x86 *x86, struct instruction *out)
{
    for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
         operand++) {
        if (operand->type == X86_OP_IMM)
            out->immediate = (uint32_t)operand->imm;
        else if (operand->type == X86_OP_MEM)
            out->displacement = (uint32_t)operand->mem.disp;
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
            out->flow = FLOW_BRANCH;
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
    if (bytes[0] == 0xf2) /* bnd, which the kernel ignores on a branch */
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
    *out = (struct instruction){.address = address, .written = NO_REGISTER, .copied = NO_REGISTER};
    if (size >= sizeof(endbr64) && memcmp(bytes, endbr64, sizeof(endbr64)) == 0) {
        out->size = sizeof(endbr64);
        out->probing = PROBING_STEPPED;
        out->plain = out->landing_mark = true;
        return true;
    }
    if (size > INSTRUCTION_MAX_SIZE)
        size = INSTRUCTION_MAX_SIZE;
    if (!cs_disasm_iter(decoder->handle, &bytes, &size, &address, decoder->decoded))
        return false;
    out->size = (uint8_t)decoder->decoded->size;
    describe_flow(decoder->decoded, out);
    if (out->flow == FLOW_NEXT) {
        describe_effect(decoder->decoded, out);
        describe_constants(&decoder->decoded->detail->x86, out);
    }
    out->probing = probing_of(decoder->decoded, out);
    return true;
}

bool far_branch_target(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *target)
{
    size_t opcode_size;
    if (size >= 5 && (bytes[0] == 0xe8 || bytes[0] == 0xe9))
        opcode_size = 1;
    else if (size >= 6 && bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80)
        opcode_size = 2;
    else
        return false;
    int32_t distance;
    memcpy(&distance, bytes + opcode_size, sizeof(distance));
    *target = address + opcode_size + sizeof(distance) + (uint64_t)(int64_t)distance;
    return true;
}

uint8_t argument_register(unsigned index)
{
    static const uint8_t order[ARGUMENT_REGISTERS] = {DWARF_DI, DWARF_SI, DWARF_DX,
                                                      DWARF_CX, DWARF_R8, DWARF_R9};
    return index < COUNT_OF(order) ? order[index] : NO_ARGUMENT;
}

uint8_t go_argument_register(unsigned index)
{
    static const uint8_t order[] = {DWARF_AX, DWARF_BX, DWARF_CX,  DWARF_DI, DWARF_SI,
                                    DWARF_R8, DWARF_R9, DWARF_R10, DWARF_R11};
    return index < COUNT_OF(order) ? order[index] : NO_ARGUMENT;
}

struct operand stack_argument(unsigned index)
{
    /* The return address comes first. */
    return (struct operand){.kind = OPERAND_MEMORY,
                            .base = DWARF_SP,
                            .value = 8 * (1 + (int64_t)index - ARGUMENT_REGISTERS),
                            .size = 8};
}

uint8_t register_named(const char *name, size_t length)
{
    static const char *const names[DWARF_REGISTERS][4] = {
        {"rax", "eax", "ax", "al"},      {"rdx", "edx", "dx", "dl"},
        {"rcx", "ecx", "cx", "cl"},      {"rbx", "ebx", "bx", "bl"},
        {"rsi", "esi", "si", "sil"},     {"rdi", "edi", "di", "dil"},
        {"rbp", "ebp", "bp", "bpl"},     {"rsp", "esp", "sp", "spl"},
        {"r8", "r8d", "r8w", "r8b"},     {"r9", "r9d", "r9w", "r9b"},
        {"r10", "r10d", "r10w", "r10b"}, {"r11", "r11d", "r11w", "r11b"},
        {"r12", "r12d", "r12w", "r12b"}, {"r13", "r13d", "r13w", "r13b"},
        {"r14", "r14d", "r14w", "r14b"}, {"r15", "r15d", "r15w", "r15b"},
    };
    for (unsigned number = 0; number < DWARF_REGISTERS; number++)
        for (size_t i = 0; i < COUNT_OF(names[0]); i++)
            if (strlen(names[number][i]) == length && !memcmp(names[number][i], name, length))
                return number;
    return NO_REGISTER;
}

uint8_t result_register(void)
{
    return DWARF_AX;
}

bool rule_has_no_frame(const struct unwind_rule *rule)
{
    return rule->kind == RULE_OFFSET && rule->cfa_register == DWARF_SP && rule->cfa_offset == 8;
}

bool relocation_fills_slot(uint32_t type)
{
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

bool relocation_is_relative(uint32_t type)
{
    return type == R_X86_64_RELATIVE;
}

bool relocation_runs_resolver(uint32_t type)
{
    return type == R_X86_64_IRELATIVE;
}
