#include "binary/code/constants.h"

bool function_uses(const struct decoded_function *function, int32_t constant)
{
    if (!function)
        return false;
    array_each (instruction, &function->instructions)
        if (instruction->immediate == (uint32_t)constant ||
            instruction->displacement == (uint32_t)constant)
            return true;
    return false;
}

bool function_uses_all(const struct decoded_function *function, const int32_t *constants)
{
    while (*constants && function_uses(function, *constants))
        constants++;
    return !*constants;
}

bool function_uses_any(const struct decoded_function *function, const int32_t *constants)
{
    while (*constants && !function_uses(function, *constants))
        constants++;
    return *constants;
}

static bool is_listed(uint32_t value, const int32_t *constants)
{
    while (*constants && (uint32_t)*constants != value)
        constants++;
    return (uint32_t)*constants == value || !value;
}

bool function_uses_only(const struct object *object, const struct decoded_function *function,
                        const int32_t *constants)
{
    if (!function)
        return false;
    array_each (instruction, &function->instructions) {
        if (instruction->flow != FLOW_NEXT || instruction->is_nop)
            continue;
        if (!is_listed(instruction->immediate, constants) ||
            (!is_listed(instruction->displacement, constants) &&
             !instruction_variable(object, instruction)))
            return false;
    }
    return true;
}

/* Variables lie after the code. Those that start as zeroes are in no segment's contents. */
uint64_t instruction_variable(const struct object *object, const struct instruction *instruction)
{
    uint64_t address = instruction->target;
    uint64_t code_start, code_end;

    object_code_range(object, &code_start, &code_end);
    if (instruction->flow != FLOW_NEXT || address < code_end)
        return 0;

    const Elf64_Phdr *segment = object_segment_at(object, address);
    return !segment || segment->p_flags & PF_W ? address : 0;
}

uint64_t function_only_variable(const struct object *object,
                                const struct decoded_function *function)
{
    uint64_t only = 0;

    if (!function)
        return 0;
    array_each (instruction, &function->instructions) {
        uint64_t variable = instruction_variable(object, instruction);

        if (variable && only && variable != only)
            return 0;
        only = variable ? variable : only;
    }
    return only;
}

uint8_t variable_initial_byte(const struct object *object, uint64_t variable)
{
    uint8_t byte;

    return object_read_at(object, variable, &byte, 1) ? byte : 0;
}

bool rodata_holds(const struct object *object, const char *const *texts)
{
    Elf *elf = object_elf(object);
    GElf_Shdr header;
    bool found = gelf_getshdr(section_named(elf, ".rodata"), &header) &&
                 header.sh_size <= OBJECT_MAX_TABLE_BYTES &&
                 object_holds_text(object, &header, texts);

    elf_end(elf);
    return found;
}
