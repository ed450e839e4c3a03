#include "binary/arch/cfi_idioms.h"

#include "binary/arch/arm64/encoding.h"

#include <stddef.h>

#define PLT_HEADER_BYTES 32
#define PUSH_X16_AND_LINK 0xa9bf7bf0U

const int cfi_return_column = DWARF_LR;

bool cfi_read_plt(const Dwarf_Op *ops, size_t count, struct unwind_row *row)
{
    (void)ops;
    (void)count;
    (void)row;
    return false;
}

/* The CFA of a trampoline that has unwind data is the frame record above the signal frame, which
 * the kernel leaves in the frame pointer. */
bool row_reads_signal_context(const struct unwind_row *row)
{
    return row->kind == ROW_OFFSET && row->cfa_register == DWARF_FP && !row->cfa_offset;
}

/* Only the header, which leads to the dynamic loader, has a frame. It pushes two words, with its
 * first instruction or the one after a landing mark. */
uint64_t plt_row_at(const uint8_t head[PLT_HEAD_BYTES], uint64_t offset, struct unwind_row *row)
{
    uint64_t pushed = PLT_HEADER_BYTES;

    for (size_t at = 0; at < PLT_HEAD_BYTES; at += WORD_BYTES)
        if (word_at(head + at) == PUSH_X16_AND_LINK)
            pushed = at + WORD_BYTES;
    *row = (struct unwind_row){.kind = ROW_OFFSET,
                               .cfa_register = DWARF_SP,
                               .return_saved = SAVED_IN_REGISTER,
                               .return_offset = DWARF_LR};
    if (offset < pushed)
        return pushed;
    if (offset >= PLT_HEADER_BYTES)
        return UINT64_MAX;
    row->cfa_offset = 16;
    return PLT_HEADER_BYTES;
}
