/* Turns the rows that libdw computes from .eh_frame into the unwinder's own. */
#include "binary/unwind/cfi.h"

#include "binary/arch/cfi_idioms.h"
#include "binary/unwind/eh_frame.h"
#include "binary/unwind/missing_rows.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <sys/param.h>

/* libdw keeps each FDE and expression that it has seen, so it is restarted after so many rows. */
#define ROWS_PER_READER 4096

struct cfi {
    struct eh_frame frames;
    struct derived_rows derived;
    struct code_range plt;
    uint8_t plt_head[PLT_HEAD_BYTES];
    Dwarf_CFI *reader;
    unsigned rows;
};

struct saved {
    enum saved_kind kind;
    int16_t offset;
};

static void find_plt(const struct object *object, struct cfi *cfi)
{
    Elf *elf = object_elf(object);
    GElf_Shdr header;

    if (gelf_getshdr(section_named(elf, ".plt"), &header) &&
        object_read(object, header.sh_offset, cfi->plt_head, sizeof(cfi->plt_head)))
        cfi->plt = (struct code_range){header.sh_addr, header.sh_addr + header.sh_size};
    elf_end(elf);
}

struct cfi *cfi_open(struct object *object)
{
    struct cfi *cfi = memory_new(1, sizeof(*cfi));

    eh_frame_read(object, &cfi->frames);
    derive_missing_rows(object, &cfi->frames, &cfi->derived);
    find_plt(object, cfi);
    return cfi;
}

void cfi_close(struct cfi *cfi)
{
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->reader);
    eh_frame_free(&cfi->frames);
    array_free(&cfi->derived.list);
    free(cfi);
}

bool cfi_has_data(const struct cfi *cfi)
{
    return cfi->frames.fdes.count > 0 || cfi->derived.list.count > 0;
}

bool cfi_is_slow_to_open(const struct cfi *cfi)
{
    return cfi->derived.list.count > 0;
}

/* The first FDE that ends after `address`, or NULL. */
static const struct fde *fde_from(const struct cfi *cfi, uint64_t address)
{
    size_t first = array_count_while(fde, &cfi->frames.fdes, fde->start + fde->size <= address);

    return first < cfi->frames.fdes.count ? &cfi->frames.fdes.items[first] : NULL;
}

/* The first derived row that ends after `address`, or NULL. */
static const struct derived_row *derived_from(const struct cfi *cfi, uint64_t address)
{
    size_t first = array_count_while(range, &cfi->derived.list, range->end <= address);

    return first < cfi->derived.list.count ? &cfi->derived.list.items[first] : NULL;
}

/* For an address in no FDE. `limit` is the start of the next. */
static uint64_t derived_row_at(const struct cfi *cfi, uint64_t address, uint64_t limit,
                               struct unwind_row *row)
{
    const struct derived_row *range = derived_from(cfi, address);
    bool inside = range && address >= range->start;
    uint64_t end = inside ? range->end : range ? range->start : limit;

    *row = inside ? range->row : (struct unwind_row){.kind = ROW_NONE};
    if (!inside && address >= cfi->plt.start && address < cfi->plt.end) {
        uint64_t length = plt_row_at(cfi->plt_head, address - cfi->plt.start, row);

        end = MIN(end, cfi->plt.start + MIN(length, cfi->plt.end - cfi->plt.start));
    } else if (!inside && address < cfi->plt.start) {
        end = MIN(end, cfi->plt.start);
    }
    return MIN(end, limit);
}

struct code_range cfi_function_at(struct cfi *cfi, uint64_t address)
{
    const struct fde *fde = fde_from(cfi, address);
    if (fde && address >= fde->start)
        return (struct code_range){fde->start, fde->start + fde->size};

    const struct derived_row *range = derived_from(cfi, address);
    if (!range || address < range->start || !range->function)
        return (struct code_range){0};
    return (struct code_range){range->function, range->function_end};
}

static bool read_register_offset(const Dwarf_Op *op, struct unwind_row *row)
{
    uint64_t number = op->atom == DW_OP_bregx ? op->number : (uint64_t)op->atom - DW_OP_breg0;
    int64_t offset = (int64_t)(op->atom == DW_OP_bregx ? op->number2 : op->number);

    if (number >= DWARF_REGISTERS || offset != (int32_t)offset)
        return false;
    row->cfa_register = number;
    row->cfa_offset = (int32_t)offset;
    return true;
}

static enum unwind_row_kind read_cfa(Dwarf_Frame *frame, struct unwind_row *row)
{
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) || !count || !read_register_offset(ops, row))
        return ROW_UNSUPPORTED;
    if (count == 1)
        return ROW_OFFSET;
    if (count == 2 && ops[1].atom == DW_OP_deref)
        return ROW_DEREF;
    if (count == 3 && ops[1].atom == DW_OP_deref && ops[2].atom == DW_OP_plus_uconst &&
        ops[2].number <= INT16_MAX) {
        row->cfa_addend = (int16_t)ops[2].number;
        return ROW_DEREF;
    }
    return cfi_read_plt(ops, count, row) ? ROW_PLT : ROW_UNSUPPORTED;
}

static struct saved saved_at(enum saved_kind kind, uint64_t offset)
{
    if ((int64_t)offset != (int16_t)offset)
        return (struct saved){SAVED_LOST, 0};
    return (struct saved){kind, (int16_t)offset};
}

static struct saved saved_from_cfa(uint64_t offset, const struct unwind_row *row)
{
    struct saved saved = saved_at(SAVED_AT_CFA, offset);

    return saved.kind == SAVED_LOST && !FRAME_RECORD_IS_AT_TOP && row->kind == ROW_OFFSET
               ? saved_at(SAVED_AT_BASE, offset + (uint64_t)(int64_t)row->cfa_offset)
               : saved;
}

/* An undefined register comes out as SAVED_SAME, which is how the C++ runtime treats it too. libdw
 * calls some callee-saved ones undefined wherever the CFI does not mention them. */
static struct saved read_saved(Dwarf_Frame *frame, int number, const struct unwind_row *row)
{
    const struct saved lost = {SAVED_LOST, 0};
    Dwarf_Op space[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, number, space, &ops, &count))
        return lost;
    if (!count)
        return (struct saved){SAVED_SAME, 0};
    if (count == 1 && ops[0].atom == DW_OP_regx && ops[0].number < DWARF_REGISTERS)
        return saved_at(SAVED_IN_REGISTER, ops[0].number);
    if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
        return lost;
    if (count == 1)
        return saved_at(SAVED_AT_CFA, 0);
    if (ops[1].atom == DW_OP_plus_uconst)
        return saved_from_cfa(ops[1].number, row);
    if (ops[1].atom == DW_OP_breg0 + REGISTER_FP)
        return saved_at(SAVED_AT_FP, ops[1].number);
    if (row->kind == ROW_OFFSET && ops[1].atom == DW_OP_breg0 + row->cfa_register)
        return saved_at(SAVED_AT_CFA, ops[1].number - (uint64_t)(int64_t)row->cfa_offset);
    return lost;
}

static bool is_undefined(Dwarf_Frame *frame, int number)
{
    Dwarf_Op space[3], *ops;
    size_t count;

    return dwarf_frame_register(frame, number, space, &ops, &count) == 0 && !count && ops;
}

/* False in longjmp and setcontext, where the CFA is the address of the saved registers. */
static bool cfa_is_stack_pointer(Dwarf_Frame *frame)
{
    Dwarf_Op space[3], *ops;
    size_t count;

    return dwarf_frame_register(frame, REGISTER_SP, space, &ops, &count) == 0 &&
           (!count || (count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
                       ops[1].atom == DW_OP_stack_value));
}

static struct unwind_row read_row(Dwarf_Frame *frame)
{
    bool is_signal;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    struct unwind_row row = {0};
    struct saved returns, fp, extra;

    if (return_register == cfi_return_column && is_undefined(frame, return_register))
        return (struct unwind_row){.kind = ROW_ROOT};
    row.kind = read_cfa(frame, &row);
    if (is_signal && row_reads_signal_context(&row))
        return (struct unwind_row){.kind = ROW_SIGNAL};
    returns = read_saved(frame, return_register, &row);
    if (returns.kind == SAVED_SAME && return_register < DWARF_REGISTERS)
        returns = saved_at(SAVED_IN_REGISTER, return_register);
    if (row.kind == ROW_UNSUPPORTED || returns.kind == SAVED_SAME || returns.kind == SAVED_LOST ||
        !cfa_is_stack_pointer(frame))
        return (struct unwind_row){.kind = ROW_UNSUPPORTED};

    fp = read_saved(frame, REGISTER_FP, &row);
    extra = read_saved(frame, REGISTER_EXTRA, &row);
    row.return_saved = returns.kind;
    row.return_offset = returns.offset;
    row.fp_saved = fp.kind;
    row.fp_offset = fp.offset;
    row.extra_saved = extra.kind;
    row.extra_offset = extra.offset;
    return row;
}

static Dwarf_CFI *reader_of(struct cfi *cfi)
{
    if (cfi->rows++ % ROWS_PER_READER == 0) {
        dwarf_cfi_end(cfi->reader);
        cfi->reader = dwarf_getcfi_elf(cfi->frames.elf);
    }
    return cfi->reader;
}

uint64_t cfi_row_at(struct cfi *cfi, uint64_t address, struct unwind_row *row)
{
    const struct fde *fde = fde_from(cfi, address);
    Dwarf_Addr end, row_end;
    Dwarf_Frame *frame;

    if (!fde || address < fde->start)
        return derived_row_at(cfi, address, fde ? fde->start : UINT64_MAX, row);
    end = fde->start + fde->size;
    if (!fde->safe || dwarf_cfi_addrframe(reader_of(cfi), address, &frame)) {
        *row = (struct unwind_row){.kind = ROW_UNSUPPORTED};
        return end;
    }
    *row = read_row(frame);
    dwarf_frame_info(frame, NULL, &row_end, NULL);
    free(frame);
    return row_end > address && row_end < end ? row_end : end;
}
