/* What the CPU's ABI adds to ELF: its machine type, its relocations and the stubs of its PLT. */
#pragma once

#include "binary/arch/decoder.h"

/* The e_machine of the files that can be traced. */
extern const uint16_t native_elf_machine;

/* What the dynamic loader stores at a relocation's address. */
enum relocation_kind {
    RELOCATION_OTHER,
    RELOCATION_RELATIVE, /* the addend, as an address in the same file */
    RELOCATION_POINTER,  /* the symbol's address plus the addend */
    RELOCATION_GOT,      /* the symbol's address, in a GOT slot */
    RELOCATION_PLT,      /* the same, but perhaps only at the first call through the slot */
    RELOCATION_RESOLVED, /* what the resolver at the addend returns */
};

enum relocation_kind relocation_kind_of(uint32_t type);

#define PLT_STUB_MAX_SIZE 32

/* The size of the stub with which `bytes` begin, in a section of the PLT with that sh_entsize. */
size_t plt_stub_size(uint64_t entry_size, const uint8_t *bytes, size_t size);
/* The GOT slot that the code in `bytes` jumps through, if it does nothing else; or 0. */
uint64_t plt_stub_slot(struct decoder *decoder, const uint8_t *bytes, size_t size,
                       uint64_t address);
