#include "binary/arch/usdt_place.h"

#include "binary/arch/decoder.h"

#include <stdio.h>
#include <string.h>

#define LOW_BITS_OF ":lo12:"

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && memcmp(text, word, length) == 0;
}

/* The DWARF number of a register, or of its low half; or NO_REGISTER. */
static uint8_t register_named(const char *name, size_t length)
{
    char digits[4];

    if (is_word(name, length, "sp"))
        return DWARF_SP;
    for (uint8_t number = 0; length && strchr("xw", *name) && number <= DWARF_LR; number++) {
        snprintf(digits, sizeof(digits), "%u", number);
        if (is_word(name + 1, length - 1, digits))
            return number;
    }
    return NO_REGISTER;
}

/* What stands between the brackets: a register, and perhaps a comma and an offset. An offset that
 * is the low bits of a symbol's address completes a register that holds the rest of it. */
static struct usdt_place parse_address(const char *at, const char *end)
{
    size_t name_length = strcspn(at, ",]");
    uint8_t base = register_named(at, name_length);

    if (base == NO_REGISTER || *at == 'w')
        return (struct usdt_place){0};
    at += name_length;
    if (*at == ',') {
        at += 1 + strspn(at + 1, " ");
        at += *at == '#';
        if (strncmp(at, LOW_BITS_OF, strlen(LOW_BITS_OF)) == 0) {
            at += strlen(LOW_BITS_OF);
            base = BASE_SITE;
        }
        if (at == end)
            return (struct usdt_place){0};
    }
    return (struct usdt_place){OPERAND_MEMORY, base, at, end - at};
}

struct usdt_place usdt_place_parse(const char *text)
{
    size_t length = strlen(text);
    uint8_t base = register_named(text, length);

    if (base != NO_REGISTER)
        return (struct usdt_place){OPERAND_REGISTER, base, "", 0};
    if (strcmp(text, "xzr") == 0 || strcmp(text, "wzr") == 0)
        return (struct usdt_place){OPERAND_CONSTANT, 0, "", 0};
    if (*text == '[' && text[length - 1] == ']')
        return parse_address(text + 1, text + length - 1);
    text += *text == '#';
    return (struct usdt_place){*text ? OPERAND_CONSTANT : OPERAND_UNKNOWN, 0, text, strlen(text)};
}
