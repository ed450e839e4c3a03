#include "model/notice.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define AS_DEFINITION(id, ...) [id] = {__VA_ARGS__},
const struct notice_definition notice_kinds[NOTICE_KIND_COUNT] = {NOTICE_KINDS(AS_DEFINITION)};

void notices_add(struct notices *notices, enum notice_kind kind, const char *remedy,
                 const char *format, ...)
{
    char text[1024];
    va_list arguments;

    if (notices->except & NOTICE_BIT(kind))
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    *array_add(&notices->list) = (struct notice){kind, text_printable(text), remedy, NULL};
}

void notices_free(struct notices *notices)
{
    array_each (item, &notices->list)
        free(item->text);
    array_free(&notices->list);
}

char *notice_line(const struct notice *item, bool capital)
{
    const char *heading = notice_kinds[item->kind].heading, *side = item->side;
    char *line = text_format(
        "%s%s%s%s%s%s%s", heading ? heading : "", heading && side ? " " : "", side ? side : "",
        heading ? ": "
        : side  ? ", "
                : "",
        item->text, item->remedy ? "; " : "", item->remedy ? item->remedy : "");

    if (capital)
        *line = (char)toupper((unsigned char)*line);
    return line;
}

void notices_log(const struct notices *notices)
{
    array_each (item, &notices->list) {
        char *line = notice_line(item, false);

        if (notice_kinds[item->kind].level >= LEVEL_CAVEAT)
            notice("%s", line);
        free(line);
    }
}
