#include "binary/arch/cfi_idioms.h"

#include <dwarf.h>
#include <ucontext.h>

const int cfi_return_column = 16;

/* sp + offset + (((ip & 15) >= threshold) << 3), where linkers differ in the threshold. */
bool cfi_read_plt(const Dwarf_Op *ops, size_t count, struct unwind_row *row)
{
    static const uint8_t shape[] = {DW_OP_breg7, DW_OP_breg16, DW_OP_lit15, DW_OP_and, 0,
                                    DW_OP_ge,    DW_OP_lit3,   DW_OP_shl,   DW_OP_plus};

    if (count != COUNT_OF(shape) || ops[1].number != 0 || ops[4].atom < DW_OP_lit0 ||
        ops[4].atom > DW_OP_lit15)
        return false;
    for (size_t i = 0; i < count; i++)
        if (shape[i] && ops[i].atom != shape[i])
            return false;
    row->cfa_addend = (int16_t)(ops[4].atom - DW_OP_lit0);
    return true;
}

bool row_reads_signal_context(const struct unwind_row *row)
{
    return row->kind == ROW_DEREF && row->cfa_register == DWARF_SP &&
           row->cfa_offset == offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]);
}

/* GNU's linkers give it unwind data, and the layouts of the others differ. */
uint64_t plt_row_at(const uint8_t head[PLT_HEAD_BYTES], uint64_t offset, struct unwind_row *row)
{
    (void)head;
    (void)offset;
    *row = (struct unwind_row){.kind = ROW_NONE};
    return UINT64_MAX;
}
