#include "report/text/wrap.h"
#include "base/terminal.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define CLASSIC_WIDTH 80
#define LEAST_WIDTH 30
#define MOST_WIDTH 120
#define LONGEST_LABEL 12

size_t wrap_width(FILE *out)
{
    size_t columns = terminal_columns(out);

    return columns ? MIN(MAX(columns, LEAST_WIDTH), MOST_WIDTH) : CLASSIC_WIDTH;
}

/* The bytes of the character or colour that starts the text. Only characters of three bytes or
 * more can be wide, and all of those count as wide. */
static size_t step(const char *text, size_t *columns)
{
    size_t length = 1;

    if (*text == '\033') {
        length = strcspn(text, "m\n");
        return length + (text[length] == 'm');
    }
    while ((text[length] & 0xc0) == 0x80)
        length++;
    *columns += length < 3 ? 1 : 2;
    return length;
}

size_t wrap_columns(const char *text)
{
    size_t columns = 0;

    while (*text)
        text += step(text, &columns);
    return columns;
}

/* A label is a short word that has spaces before it, and at least two after it. */
static size_t indent_of(const char *line)
{
    size_t margin = strspn(line, " "), columns = margin, spaces = 0;

    for (line += margin; *line && *line != '\n' && columns <= LONGEST_LABEL;
         line += step(line, &columns)) {
        if (*line == '\033')
            continue;
        if (*line != ' ' && spaces > 1)
            return columns;
        spaces = *line == ' ' ? spaces + 1 : 0;
    }
    return MIN(margin, LONGEST_LABEL);
}

/* The bytes of the line that go into so many columns. If it can, it keeps a number with its unit,
 * and a command in backquotes whole. */
static size_t row_length(const char *line, size_t room)
{
    size_t columns = 0, length = 0, words = 0;
    bool is_quoted = false;

    while (line[length] && line[length] != '\n') {
        is_quoted ^= line[length] == '`';
        if (line[length] == ' ' && columns > LONGEST_LABEL && !is_quoted &&
            !isdigit((unsigned char)line[length - 1]))
            words = length;

        size_t size = step(line + length, &columns);
        if (columns > room)
            return words ?: length;
        length += size;
    }
    return length;
}

/* `out` may be NULL. */
static size_t wrap(FILE *out, const char *text, size_t width)
{
    size_t rows = 0;

    while (*text) {
        size_t indent = indent_of(text), margin = 0;

        do {
            size_t length = row_length(text, width - margin);

            if (out)
                fprintf(out, "%*s%.*s\n", (int)margin, "", (int)length, text);
            text += length + strspn(text + length, " ");
            margin = indent;
            rows++;
        } while (*text && *text != '\n');
        text += *text == '\n';
    }
    return rows;
}

size_t wrap_rows(const char *text, size_t width)
{
    return wrap(NULL, text, width);
}

void wrap_print_at(FILE *out, const char *text, size_t width)
{
    wrap(out, text, width);
}

void wrap_print(FILE *out, const char *text)
{
    if (terminal_columns(out))
        wrap_print_at(out, text, wrap_width(out));
    else
        fputs(text, out);
}
