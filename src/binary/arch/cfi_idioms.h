/* What the CPU's ABI adds to the call frame information of DWARF. */
#pragma once

#include "base/base.h"
#include "shared.h"

#include <elfutils/libdw.h>

/* The column that holds the return address, unless a function names another. */
extern const int cfi_return_column;

/* Whether a CFA expression is the one that linkers write for the PLT. If so, this sets the addend
 * that ROW_PLT needs. */
bool cfi_read_plt(const Dwarf_Op *ops, size_t count, struct unwind_row *row);
/* Whether the row finds its CFA in the context that the kernel saves for a signal handler. */
bool row_reads_signal_context(const struct unwind_row *row);

#define PLT_HEAD_BYTES 8
/* The row at `offset` in a PLT that has no unwind data, and the offset at which that row ends. */
uint64_t plt_row_at(const uint8_t head[PLT_HEAD_BYTES], uint64_t offset, struct unwind_row *row);
