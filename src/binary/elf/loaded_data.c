#include "binary/elf/loaded_data.h"

#include "binary/arch/instruction.h"

#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MAX_POINTERS (4U << 20)

static int compare_pointers(const void *a, const void *b)
{
    uint64_t first = ((const struct pointer *)a)->address;
    uint64_t second = ((const struct pointer *)b)->address;

    return (first > second) - (first < second);
}

/* Returns false unless the relocation stores an address in its own file. */
static bool read_value(const GElf_Rela *relocation, Elf_Data *symbols, uint64_t *value)
{
    uint32_t type = GELF_R_TYPE(relocation->r_info);
    GElf_Sym symbol;

    *value = (uint64_t)relocation->r_addend;
    if (relocation_is_relative(type))
        return true;
    if (!relocation_adds_symbol(type) || !symbols || GELF_R_SYM(relocation->r_info) > INT_MAX ||
        !gelf_getsym(symbols, (int)GELF_R_SYM(relocation->r_info), &symbol))
        return false;
    *value += symbol.st_value;
    return symbol.st_shndx != SHN_UNDEF;
}

/* Packed relocations, and a program with fixed addresses, have their values in place. */
struct image image_open(const struct object *object)
{
    struct image image = {.object = object};
    Elf *elf = object_elf(object);
    Elf_Data *data = elf_getdata(object_section(elf, ".rela.dyn"), NULL);
    Elf_Data *symbols = elf_getdata(object_section(elf, ".dynsym"), NULL);
    GElf_Rela relocation;
    uint64_t last = 0, value;
    bool sorted = true;

    for (int i = 0; data && i < (int)MAX_POINTERS && gelf_getrela(data, i, &relocation); i++) {
        if (!read_value(&relocation, symbols, &value))
            continue;
        *array_add(&image.pointers) = (struct pointer){relocation.r_offset, value};
        sorted &= relocation.r_offset >= last;
        last = relocation.r_offset;
    }
    elf_end(elf);
    if (!sorted)
        qsort(image.pointers.items, image.pointers.count, sizeof(struct pointer), compare_pointers);
    return image;
}

void image_close(struct image *image)
{
    array_free(&image->pointers);
}

/* Gives how many bytes it read, which are fewer at the end of a segment. */
static size_t read_bytes(const struct image *image, uint64_t address, void *bytes, size_t size)
{
    const Elf64_Phdr *segment = object_segment_at(image->object, address);
    if (!segment)
        return 0;

    uint64_t within = address - segment->p_vaddr;

    if (size > segment->p_filesz - within)
        size = segment->p_filesz - within;
    return object_read(image->object, segment->p_offset + within, bytes, size) ? size : 0;
}

bool image_read_words(const struct image *image, uint64_t address, uint64_t *words, size_t count)
{
    if (read_bytes(image, address, words, count * sizeof(*words)) != count * sizeof(*words))
        return false;
    for (size_t i = 0; image->pointers.count && i < count; i++) {
        const struct pointer key = {.address = address + i * sizeof(*words)};
        const struct pointer *pointer = bsearch(&key, image->pointers.items, image->pointers.count,
                                                sizeof(key), compare_pointers);

        if (pointer)
            words[i] = pointer->value;
    }
    return true;
}

bool image_read_text(const struct image *image, uint64_t address, char *text, size_t size)
{
    return memchr(text, '\0', read_bytes(image, address, text, size));
}
