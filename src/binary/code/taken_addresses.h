/* Finds out whether a function can be called through a pointer. */
#pragma once

#include "binary/arch/decoder.h"
#include "binary/elf/object.h"

/* Whether the file exports the address, has it in its data, or forms it in its code. True if the
 * file is too large to search. */
bool address_may_be_taken(const struct object *object, struct decoder *decoder, uint64_t address);
