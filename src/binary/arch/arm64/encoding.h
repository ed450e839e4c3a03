/* The fields of an instruction, which is one little-endian word. */
#pragma once

#include "binary/arch/decoder.h"

#include <string.h>

#define WORD_BYTES 4
/* In a register's field, this stands for the stack pointer or for zero, by the instruction. */
#define SP_OR_ZERO 31

#define NOP 0xd503201fU

static inline uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

static inline bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
    return (word & mask) == value;
}

static inline uint32_t field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static inline int32_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    uint32_t sign = 1U << (width - 1);

    return (int32_t)(field(word, lowest, width) ^ sign) - (int32_t)sign;
}

/* The register that is written, loaded or stored. */
static inline uint8_t first_register(uint32_t word)
{
    return field(word, 0, 5);
}

/* The first source, or the base of an address. */
static inline uint8_t base_register(uint32_t word)
{
    return field(word, 5, 5);
}

/* A register's field where 31 stands for zero. */
static inline uint8_t unless_zero(uint8_t number)
{
    return number == SP_OR_ZERO ? NO_REGISTER : number;
}

static inline bool is_adrp(uint32_t word)
{
    return matches(word, 0x9f000000, 0x90000000);
}

/* What an adr or adrp at `address` gives. */
static inline uint64_t formed_address(uint32_t word, uint64_t address)
{
    uint64_t distance = (uint64_t)((int64_t)signed_field(word, 5, 19) * 4 + field(word, 29, 2));

    return is_adrp(word) ? (address & ~0xfffULL) + (distance << 12) : address + distance;
}

/* Where a branch leads whose distance is in that field. */
static inline uint64_t branch_target(uint32_t word, unsigned lowest, unsigned width,
                                     uint64_t address)
{
    return address + (uint64_t)((int64_t)signed_field(word, lowest, width) * WORD_BYTES);
}
