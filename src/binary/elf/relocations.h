/* The walk over the relocations that the dynamic loader applies to a file. */
#pragma once

#include "binary/arch/elf_abi.h"
#include "binary/elf/object.h"

struct relocation {
    uint64_t address;
    uint64_t addend;
    uint32_t symbol; /* its index in .dynsym */
    enum relocation_kind kind;
};

typedef void relocation_visitor(const struct relocation *relocation, void *context);

/* Packed relocations are left out, since the file has their values in place. */
void relocations_each(const struct object *object, relocation_visitor *visit, void *context);
