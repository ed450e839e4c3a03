#include "binary/unwind/saved_registers.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

struct saves_reader {
    Elf *elf;
    Dwarf_CFI *cfi; /* or NULL */
};

struct saves_reader *saves_reader_open(const struct object *object)
{
    struct saves_reader *reader = memory_new(1, sizeof(*reader));

    reader->elf = object_elf(object);
    reader->cfi = reader->elf ? dwarf_getcfi_elf(reader->elf) : NULL;
    return reader;
}

void saves_reader_close(struct saves_reader *reader)
{
    dwarf_cfi_end(reader->cfi);
    elf_end(reader->elf);
    free(reader);
}

/* Leaves 0 for a register that keeps its value, or has none. */
static bool find_slot(Dwarf_Frame *frame, int number, int64_t *slot)
{
    Dwarf_Op room[3], *steps;
    size_t count;

    if (dwarf_frame_register(frame, number, room, &steps, &count))
        return false;
    if (count != 2 || steps[0].atom != DW_OP_call_frame_cfa || steps[1].atom != DW_OP_plus_uconst)
        return !count;
    *slot = (int64_t)steps[1].number;
    return true;
}

static bool describe(Dwarf_Frame *frame, struct frame_saves *out)
{
    Dwarf_Op *steps;
    size_t count;

    if (dwarf_frame_cfa(frame, &steps, &count) || count != 1 || steps[0].atom != DW_OP_bregx ||
        steps[0].number >= DWARF_REGISTERS)
        return false;
    *out = (struct frame_saves){.cfa_register = (uint8_t)steps[0].number,
                                .cfa_offset = (int64_t)steps[0].number2};
    for (int number = 0; number < DWARF_REGISTERS; number++)
        if (number != REGISTER_SP && !find_slot(frame, number, &out->slots[number]))
            return false;

    int return_register = dwarf_frame_info(frame, NULL, NULL, NULL);
    Dwarf_Op room[3];
    if (!find_slot(frame, return_register, &out->return_slot) ||
        dwarf_frame_register(frame, return_register, room, &steps, &count))
        return false;
    /* libdw gives no steps for a register that keeps its value, and none in `room` for one without.
     */
    out->returns_by_register = !out->return_slot && !steps && return_register < DWARF_REGISTERS;
    out->is_outermost = !out->return_slot && !out->returns_by_register;
    return true;
}

bool saves_reader_at(struct saves_reader *reader, uint64_t address, struct frame_saves *out)
{
    Dwarf_Frame *frame;

    if (!reader->cfi || dwarf_cfi_addrframe(reader->cfi, address, &frame))
        return false;

    bool is_known = describe(frame, out);
    free(frame);
    return is_known;
}
