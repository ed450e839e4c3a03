/* What the instructions that are no branches do to the registers and to memory. */
#pragma once

#include "binary/arch/decoder.h"

/* Sets the effect and the constants, and refuses a probe where the kernel would. */
void describe_effect(uint32_t word, struct instruction *out);

/* The register to which the instruction adds its `displacement` or `immediate` to get an address,
 * or NO_REGISTER. */
uint8_t address_base(uint32_t word, const struct instruction *instruction, int32_t *addend);
bool loads_general_register(uint32_t word);
