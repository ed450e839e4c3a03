/* Names for a few of the functions that a stripped glibc does not export. Each is reached by a tail
 * call, so no frame of a stack has the name that the program called, and the leak check needs one.
 */
#pragma once

#include "binary/arch/decoder.h"
#include "binary/elf/symbols.h"
#include "binary/unwind/cfi.h"

/* The name of the function that this exported one ends in, or NULL. */
const char *glibc_inner_name(const char *exported);
/* Finds the function that the exported one jumps to. False unless there is exactly one. */
bool glibc_inner_find(const struct object *object, struct cfi *cfi, struct decoder *decoder,
                      const struct elf_symbol *exported, struct code_range *out);
