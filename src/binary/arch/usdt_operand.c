#include "binary/arch/usdt_operand.h"

#include "binary/arch/usdt_place.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SYMBOL_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

/* Returns false unless the text is a sum of numbers and at most one symbol. */
static bool parse_sum(const char *at, const char *end, uint64_t *sum, char **symbol)
{
    for (bool first = true; at < end; first = false) {
        bool negative = *at == '-', has_sign = negative || *at == '+';
        size_t length = strspn(at += has_sign, SYMBOL_LETTERS);
        char *after;

        if (!length || (!first && !has_sign))
            return false;
        if (isdigit((unsigned char)*at)) {
            uint64_t number = strtoull(at, &after, 0);

            if (after != at + length)
                return false;
            *sum += negative ? -number : number;
        } else if (negative || *symbol) {
            return false;
        } else {
            *symbol = text_format("%.*s", (int)length, at);
        }
        at += length;
    }
    return true;
}

struct operand usdt_operand_parse(const char *text, char **symbol)
{
    struct operand operand = {.size = 8};
    const char *size = text + (*text == '-');
    uint64_t sum = 0;

    *symbol = NULL;
    /* Old versions of sys/sdt.h give no size. */
    if (*size && strchr("1248", *size) && size[1] == '@') {
        operand.size = *size - '0';
        operand.is_signed = size != text;
        text = size + 2;
    }

    struct usdt_place place = usdt_place_parse(text);
    if (place.kind == OPERAND_UNKNOWN ||
        !parse_sum(place.sum, place.sum + place.sum_length, &sum, symbol) ||
        (place.base == BASE_SITE) != (*symbol != NULL)) {
        free(*symbol);
        *symbol = NULL;
        return (struct operand){0};
    }
    operand.kind = place.kind;
    operand.base = place.base;
    operand.value = (int64_t)sum;
    return operand;
}

size_t usdt_operand_length(const char *list)
{
    bool is_in_brackets = false;
    size_t length = 0;

    for (; list[length] && (list[length] != ' ' || is_in_brackets); length++)
        is_in_brackets = list[length] == '[' || (is_in_brackets && list[length] != ']');
    return length;
}
