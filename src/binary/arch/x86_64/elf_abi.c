#include "binary/arch/elf_abi.h"

#include <elf.h>

const uint16_t native_elf_machine = EM_X86_64;

enum relocation_kind relocation_kind_of(uint32_t type)
{
    switch (type) {
    case R_X86_64_RELATIVE:
        return RELOCATION_RELATIVE;
    case R_X86_64_64:
        return RELOCATION_POINTER;
    case R_X86_64_GLOB_DAT:
        return RELOCATION_GOT;
    case R_X86_64_JUMP_SLOT:
        return RELOCATION_PLT;
    case R_X86_64_IRELATIVE:
        return RELOCATION_RESOLVED;
    default:
        return RELOCATION_OTHER;
    }
}

size_t plt_stub_size(uint64_t entry_size, const uint8_t *bytes, size_t size)
{
    (void)bytes;
    (void)size;
    return entry_size == 8 ? 8 : 16;
}

/* A stub is `jmp *slot(%rip)`, perhaps after endbr64. */
uint64_t plt_stub_slot(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct instruction jump;

    if (!decoder_decode(decoder, bytes, size, address, &jump) ||
        (jump.landing_mark &&
         !decoder_decode(decoder, bytes + jump.size, size - jump.size, address + jump.size, &jump)))
        return 0;
    return jump.flow == FLOW_SLOT ? jump.target : 0;
}
