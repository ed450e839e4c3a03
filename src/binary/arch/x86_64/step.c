#include "binary/arch/x86_64/step.h"

#include <capstone/capstone.h>
#include <string.h>

#define MAX_AMOUNT (1 << 24)

static uint8_t kept_bit(unsigned name)
{
    if (name == X86_REG_RBP || name == X86_REG_EBP || name == X86_REG_BP || name == X86_REG_BPL)
        return 1U << KEPT_BP;
    if (name == X86_REG_RBX || name == X86_REG_EBX || name == X86_REG_BX || name == X86_REG_BL ||
        name == X86_REG_BH)
        return 1U << KEPT_BX;
    return 0;
}

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
    return operand->type == X86_OP_REG && operand->reg == name;
}

static void set_effect(struct step *step, enum step_effect effect, int64_t amount)
{
    bool sane = amount > -MAX_AMOUNT && amount < MAX_AMOUNT;

    step->effect = sane ? effect : EFFECT_LOSE_SP;
    step->amount = sane ? (int32_t)amount : 0;
}

static void describe_sp_write(const cs_insn *decoded, struct step *step)
{
    const cs_x86_op *to = decoded->detail->x86.operands, *from = to + 1;
    bool by_offset = decoded->id == X86_INS_LEA && from->mem.index == X86_REG_INVALID;

    step->effect = EFFECT_LOSE_SP;
    if (!is_register(to, X86_REG_RSP))
        return;
    if (decoded->id == X86_INS_SUB && from->type == X86_OP_IMM)
        set_effect(step, EFFECT_GROW, from->imm);
    else if (decoded->id == X86_INS_ADD && from->type == X86_OP_IMM)
        set_effect(step, EFFECT_GROW, -from->imm);
    else if (decoded->id == X86_INS_MOV && is_register(from, X86_REG_RBP))
        set_effect(step, EFFECT_SP_FROM_BP, 0);
    else if (by_offset && from->mem.base == X86_REG_RBP)
        set_effect(step, EFFECT_SP_FROM_BP, from->mem.disp);
    else if (by_offset && from->mem.base == X86_REG_RSP)
        set_effect(step, EFFECT_GROW, -from->mem.disp);
}

static void describe_writes(csh handle, const cs_insn *decoded, struct step *step)
{
    const cs_x86_op *to = decoded->detail->x86.operands, *from = to + 1;
    cs_regs read, written;
    uint8_t read_count, written_count;

    if (cs_regs_access(handle, decoded, read, &read_count, written, &written_count)) {
        step->effect = EFFECT_LOSE_SP;
        return;
    }
    for (uint8_t i = 0; i < written_count; i++) {
        step->written |= kept_bit(written[i]);
        if (written[i] == X86_REG_RSP || written[i] == X86_REG_ESP || written[i] == X86_REG_SP)
            describe_sp_write(decoded, step);
    }
    if (decoded->id == X86_INS_MOV && is_register(to, X86_REG_RBP) &&
        is_register(from, X86_REG_RSP))
        step->effect = EFFECT_SET_BP;
    if (decoded->id == X86_INS_XOR && step->written & 1U << KEPT_BP && is_register(from, to->reg))
        step->effect = EFFECT_ZERO_BP;
    if (decoded->id == X86_INS_LEA && from->mem.base == X86_REG_RIP)
        step->target = step->address + step->size + (uint64_t)from->mem.disp;
}

static struct step describe(csh handle, const cs_insn *decoded)
{
    const cs_x86_op *operand = decoded->detail->x86.operands;
    struct step step = {.address = decoded->address, .size = (uint8_t)decoded->size};
    uint64_t target = operand->type == X86_OP_IMM ? (uint64_t)operand->imm : 0;
    uint8_t kept = operand->type == X86_OP_REG ? kept_bit(operand->reg) : 0;

    switch (decoded->id) {
    case X86_INS_NOP:
        step.flow = STEP_PADDING;
        break;
    case X86_INS_RET:
        step.flow = STEP_RETURN;
        break;
    case X86_INS_HLT:
    case X86_INS_UD2:
    case X86_INS_INT3:
        step.flow = STEP_STOP;
        break;
    case X86_INS_CALL:
    case X86_INS_JMP:
        step.flow = decoded->id == X86_INS_CALL ? STEP_CALL : STEP_JUMP;
        step.target = target;
        break;
    case X86_INS_PUSH:
        set_effect(&step, EFFECT_GROW, 8);
        step.pushed = kept;
        break;
    case X86_INS_POP:
        set_effect(&step, is_register(operand, X86_REG_RSP) ? EFFECT_LOSE_SP : EFFECT_GROW, -8);
        step.popped = step.written = kept;
        break;
    case X86_INS_LEAVE:
        step.effect = EFFECT_LEAVE;
        step.popped = step.written = 1U << KEPT_BP;
        break;
    default:
        if (cs_insn_group(handle, decoded, CS_GRP_BRANCH_RELATIVE)) {
            step.flow = STEP_BRANCH;
            step.target = target;
        } else {
            describe_writes(handle, decoded, &step);
        }
    }
    return step;
}

void steps_decode(const uint8_t *bytes, size_t size, uint64_t address, struct steps *out)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    csh handle;

    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *decoded = cs_malloc(handle);
    while (decoded) {
        bool ends_signal =
            size >= sizeof(sigreturn) && memcmp(bytes, sigreturn, sizeof(sigreturn)) == 0;
        if (!cs_disasm_iter(handle, &bytes, &size, &address, decoded))
            break;

        struct step *step = array_add(&out->list);
        *step = describe(handle, decoded);
        if (ends_signal)
            step->flow = STEP_SIGRETURN;
    }
    if (decoded)
        cs_free(decoded, 1);
    cs_close(&handle);
}
