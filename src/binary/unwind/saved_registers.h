/* Where a frame has saved each register. The rows of cfi.h have only those that unwinding needs. */
#pragma once

#include "binary/elf/object.h"
#include "shared.h"

struct frame_saves {
    uint8_t cfa_register; /* the canonical frame address is its value plus the offset */
    int64_t cfa_offset;
    bool returns_by_register; /* the return address is still in the link register */
    bool is_outermost;
    int64_t return_slot;            /* from that address, as the next */
    int64_t slots[DWARF_REGISTERS]; /* 0 for a register that is not saved */
};

/* One belongs to one thread. */
struct saves_reader;

/* Never fails. The object must outlive it. */
struct saves_reader *saves_reader_open(const struct object *object);
void saves_reader_close(struct saves_reader *reader);
/* At a link-time address. Returns false if there is no rule, or one that needs an expression. */
bool saves_reader_at(struct saves_reader *reader, uint64_t address, struct frame_saves *out);
