#include "binary/code/constants.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_CHUNK (256U << 10)
#define LONGEST_TEXT 64

bool evidence_uses(const struct function *function, int32_t constant)
{
    if (!function)
        return false;
    array_each (instruction, &function->instructions)
        if (instruction->immediate == (uint32_t)constant ||
            instruction->displacement == (uint32_t)constant)
            return true;
    return false;
}

bool evidence_uses_all(const struct function *function, const int32_t *constants)
{
    while (*constants && evidence_uses(function, *constants))
        constants++;
    return !*constants;
}

bool evidence_uses_any(const struct function *function, const int32_t *constants)
{
    while (*constants && !evidence_uses(function, *constants))
        constants++;
    return *constants;
}

static bool is_listed(uint32_t value, const int32_t *constants)
{
    while (*constants && (uint32_t)*constants != value)
        constants++;
    return (uint32_t)*constants == value || !value;
}

bool evidence_uses_only(const struct object *object, const struct function *function,
                        const int32_t *constants)
{
    if (!function)
        return false;
    array_each (instruction, &function->instructions) {
        if (instruction->flow != FLOW_NEXT || instruction->is_nop)
            continue;
        if (!is_listed(instruction->immediate, constants) ||
            (!is_listed(instruction->displacement, constants) &&
             !evidence_variable_at(object, instruction)))
            return false;
    }
    return true;
}

/* Variables lie after the code. Those that start as zeroes are in no segment's contents. */
uint64_t evidence_variable_at(const struct object *object, const struct instruction *instruction)
{
    uint64_t address = instruction->address + instruction->size +
                       (uint64_t)(int64_t)(int32_t)instruction->displacement;
    uint64_t code_start, code_end;

    object_code_range(object, &code_start, &code_end);
    if (!instruction->displacement || instruction->flow != FLOW_NEXT || address < code_end)
        return 0;

    const Elf64_Phdr *segment = object_segment_at(object, address);
    return !segment || segment->p_flags & PF_W ? address : 0;
}

uint64_t evidence_only_variable(const struct object *object, const struct function *function)
{
    uint64_t only = 0;

    if (!function)
        return 0;
    array_each (instruction, &function->instructions) {
        uint64_t variable = evidence_variable_at(object, instruction);

        if (variable && only && variable != only)
            return 0;
        only = variable ? variable : only;
    }
    return only;
}

uint8_t evidence_initial_byte(const struct object *object, uint64_t variable)
{
    const Elf64_Phdr *segment = object_segment_at(object, variable);
    uint8_t byte;

    return segment && object_read(object, variable - segment->p_vaddr + segment->p_offset, &byte, 1)
               ? byte
               : 0;
}

bool evidence_text(const struct object *object, const char *const *texts)
{
    Elf *elf = object_elf(object);
    Elf_Scn *section = elf ? object_section(elf, ".rodata") : NULL;
    GElf_Shdr header;
    bool usable = section && gelf_getshdr(section, &header) &&
                  header.sh_size <= OBJECT_MAX_TABLE_BYTES &&
                  object_affords(object, header.sh_size);
    char *chunk = memory_new(TEXT_CHUNK + LONGEST_TEXT, 1);
    bool found = false;

    for (uint64_t at = 0; usable && !found && at < header.sh_size; at += TEXT_CHUNK) {
        uint64_t left = header.sh_size - at;
        size_t size = left < TEXT_CHUNK + LONGEST_TEXT ? left : TEXT_CHUNK + LONGEST_TEXT;

        usable = object_read(object, header.sh_offset + at, chunk, size);
        for (const char *const *text = texts; usable && !found && *text; text++)
            found = memmem(chunk, size, *text, strlen(*text));
    }
    free(chunk);
    elf_end(elf);
    return found;
}
