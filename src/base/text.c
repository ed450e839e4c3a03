#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *text_copy(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}

char *text_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    size_t size = length > 0 ? (size_t)length + 1 : 1;
    char *text = memory_new(size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

static bool is_displayable(uint32_t point)
{
    bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool no_character = (point >= 0xd800 && point <= 0xdfff) || point == 0xfffe || point == 0xffff;

    return !control && !reorders && !no_character && point <= 0x10ffff;
}

/* The length of the displayable UTF-8 character at `text`, or 0. */
static size_t displayable_length(const unsigned char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

    if (text[0] < 0x80)
        return is_displayable(text[0]);
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;

    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    uint32_t point = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3f);
    }
    return point >= smallest[length] && is_displayable(point) ? length : 0;
}

char *text_printable(const char *text)
{
    char *printable = memory_new(strlen(text) + 1, 4);
    char *out = printable;

    for (const unsigned char *in = (const unsigned char *)text; *in;) {
        size_t length = displayable_length(in);

        if (length) {
            out = mempcpy(out, in, length);
            in += length;
        } else {
            out += snprintf(out, 5, "\\x%02x", *in++);
        }
    }
    return memory_resize(printable, (size_t)(out - printable) + 1, 1);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

char *text_shell_word(const char *text)
{
    const char *const plain =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:=+,@%-";
    char *printable = text_printable(text);

    if (*text && !text[strspn(text, plain)])
        return printable;

    /* Only $'...' knows the escapes of a printable text. */
    bool has_escapes = strcmp(printable, text) != 0;
    char *word = memory_new(strlen(text) + 1, 4 + sizeof("$''"));
    char *out = stpcpy(word, has_escapes ? "$'" : "'");
    for (const unsigned char *in = (const unsigned char *)text; *in; in++) {
        if (has_escapes && !strchr(plain, *in))
            out += snprintf(out, 5, "\\x%02x", *in);
        else if (*in == '\'')
            out = stpcpy(out, "'\\''");
        else
            *out++ = (char)*in;
    }
    *out = '\'';
    free(printable);
    return word;
}
