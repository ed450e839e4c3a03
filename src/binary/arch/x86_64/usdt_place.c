#include "binary/arch/usdt_place.h"

#include "binary/arch/decoder.h"

#include <string.h>

/* The DWARF number of a register, or of its low part; or NO_REGISTER. */
static uint8_t register_named(const char *name, size_t length)
{
    static const char *const names[DWARF_REGISTERS][4] = {
        {"rax", "eax", "ax", "al"},      {"rdx", "edx", "dx", "dl"},
        {"rcx", "ecx", "cx", "cl"},      {"rbx", "ebx", "bx", "bl"},
        {"rsi", "esi", "si", "sil"},     {"rdi", "edi", "di", "dil"},
        {"rbp", "ebp", "bp", "bpl"},     {"rsp", "esp", "sp", "spl"},
        {"r8", "r8d", "r8w", "r8b"},     {"r9", "r9d", "r9w", "r9b"},
        {"r10", "r10d", "r10w", "r10b"}, {"r11", "r11d", "r11w", "r11b"},
        {"r12", "r12d", "r12w", "r12b"}, {"r13", "r13d", "r13w", "r13b"},
        {"r14", "r14d", "r14w", "r14b"}, {"r15", "r15d", "r15w", "r15b"},
    };
    for (unsigned number = 0; number < DWARF_REGISTERS; number++)
        for (size_t i = 0; i < COUNT_OF(names[0]); i++)
            if (strlen(names[number][i]) == length && !memcmp(names[number][i], name, length))
                return number;
    return NO_REGISTER;
}

struct usdt_place usdt_place_parse(const char *text)
{
    size_t length = strlen(text), before = strcspn(text, "(");
    struct usdt_place place = {OPERAND_MEMORY, BASE_SITE, text, before};
    const char *base = text + before;

    if (*text == '$')
        return (struct usdt_place){OPERAND_CONSTANT, 0, text + 1, length - 1};
    if (*text == '%')
        place = (struct usdt_place){OPERAND_REGISTER, register_named(text + 1, length - 1), "", 0};
    else if (!*base || strcmp(base, "(%rip)") == 0)
        return place;
    else if (base[1] == '%' && text[length - 1] == ')')
        place.base = register_named(base + 2, length - before - 3);
    else
        place.base = NO_REGISTER;
    return place.base == NO_REGISTER ? (struct usdt_place){0} : place;
}
