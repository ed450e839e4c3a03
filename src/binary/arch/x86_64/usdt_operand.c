#include "binary/arch/usdt_operand.h"

#include "binary/arch/decoder.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SYMBOL_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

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

/* A sum of numbers and at most one symbol, up to a "(" or the end. Gives NULL if it is not. */
static const char *parse_sum(const char *at, uint64_t *sum, char **symbol)
{
    for (bool first = true; *at && *at != '('; first = false) {
        bool negative = *at == '-', has_sign = negative || *at == '+';
        size_t length = strspn(at += has_sign, SYMBOL_LETTERS);
        char *end;

        if (!length || (!first && !has_sign))
            return NULL;
        if (isdigit((unsigned char)*at)) {
            uint64_t number = strtoull(at, &end, 0);

            if (end != at + length)
                return NULL;
            *sum += negative ? -number : number;
        } else if (negative || *symbol) {
            return NULL;
        } else {
            *symbol = text_format("%.*s", (int)length, at);
        }
        at += length;
    }
    return at;
}

static enum operand_kind parse_place(const char *at, struct operand *operand, char **symbol)
{
    bool is_constant = *at == '$';
    uint64_t sum = 0;

    if (*at == '%') {
        operand->base = register_named(at + 1, strlen(at + 1));
        return operand->base == NO_REGISTER ? OPERAND_UNKNOWN : OPERAND_REGISTER;
    }
    if (!(at = parse_sum(at + is_constant, &sum, symbol)))
        return OPERAND_UNKNOWN;
    operand->value = (int64_t)sum;
    if (is_constant)
        return *at || *symbol ? OPERAND_UNKNOWN : OPERAND_CONSTANT;
    if (*symbol) {
        operand->base = BASE_SITE;
        return !*at || strcmp(at, "(%rip)") == 0 ? OPERAND_MEMORY : OPERAND_UNKNOWN;
    }
    if (strncmp(at, "(%", 2) != 0 || at[strlen(at) - 1] != ')')
        return OPERAND_UNKNOWN;
    operand->base = register_named(at + 2, strlen(at) - 3);
    return operand->base == NO_REGISTER ? OPERAND_UNKNOWN : OPERAND_MEMORY;
}

struct operand usdt_operand_parse(const char *text, char **symbol)
{
    struct operand operand = {.size = 8};
    const char *size = text + (*text == '-');

    *symbol = NULL;
    /* Old versions of sys/sdt.h give no size. */
    if (*size && strchr("1248", *size) && size[1] == '@') {
        operand.size = *size - '0';
        operand.is_signed = size != text;
        text = size + 2;
    }
    operand.kind = parse_place(text, &operand, symbol);
    if (operand.kind != OPERAND_UNKNOWN)
        return operand;
    free(*symbol);
    *symbol = NULL;
    return (struct operand){0};
}
