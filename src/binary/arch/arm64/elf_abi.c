#include "binary/arch/elf_abi.h"

#include "binary/arch/arm64/encoding.h"

#include <elf.h>

const uint16_t native_elf_machine = EM_AARCH64;

enum relocation_kind relocation_kind_of(uint32_t type)
{
    switch (type) {
    case R_AARCH64_RELATIVE:
        return RELOCATION_RELATIVE;
    case R_AARCH64_ABS64:
        return RELOCATION_POINTER;
    case R_AARCH64_GLOB_DAT:
        return RELOCATION_GOT;
    case R_AARCH64_JUMP_SLOT:
        return RELOCATION_PLT;
    case R_AARCH64_IRELATIVE:
        return RELOCATION_RESOLVED;
    default:
        return RELOCATION_OTHER;
    }
}

#define BRANCH_TO_X17 0xd61f0220U

/* A landing mark, or a check of the slot's signature, makes the stubs longer than the section
 * says. Each ends with its jump and the padding after that. */
size_t plt_stub_size(uint64_t entry_size, const uint8_t *bytes, size_t size)
{
    size_t at = 0;

    (void)entry_size;
    while (at + WORD_BYTES <= size && word_at(bytes + at) != BRANCH_TO_X17)
        at += WORD_BYTES;
    do
        at += WORD_BYTES;
    while (at + WORD_BYTES <= size && word_at(bytes + at) == NOP);
    return at;
}

/* A stub is `adrp x16, slot; ldr x17, [x16, slot]; add x16, x16, slot; br x17`. */
uint64_t plt_stub_slot(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct instruction first;

    if (!decoder_decode(decoder, bytes, size, address, &first))
        return 0;

    size_t at = first.landing_mark ? WORD_BYTES : 0;
    if (size - at < 3UL * WORD_BYTES)
        return 0;

    uint32_t page = word_at(bytes + at), load = word_at(bytes + at + WORD_BYTES);
    bool is_stub = matches(page, 0x9f00001f, 0x90000010) && matches(load, 0xffc003ff, 0xf9400211) &&
                   matches(word_at(bytes + at + 2UL * WORD_BYTES), 0xffc003ff, 0x91000210);
    return is_stub ? formed_address(page, address + at) + 8ULL * field(load, 10, 12) : 0;
}
