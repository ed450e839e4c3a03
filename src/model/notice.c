#include "model/notice.h"

#include "base/format.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define AS_DEFINITION(id, ...) [id] = {__VA_ARGS__},
const struct notice_definition notice_kinds[NOTICE_KIND_COUNT] = {NOTICE_KINDS(AS_DEFINITION)};

void notices_add(struct notices *notices, enum notice_kind kind, const char *remedy,
                 const char *format, ...)
{
    char text[LONGEST_NOTICE];

    if (notices->except & NOTICE_BIT(kind))
        return;
    FORMAT_INTO(text, format);
    *array_add(&notices->list) = (struct notice){kind, text_printable(text), remedy, NULL};
}

void notices_free(struct notices *notices)
{
    array_each (item, &notices->list)
        free(item->text);
    array_free(&notices->list);
}

struct notice_line notice_line(const struct notice *item, bool capital)
{
    const char *heading = notice_kinds[item->kind].heading, *side = item->side;
    const char *joint = heading ? ": " : side ? ", " : "";
    struct notice_line line;

    snprintf(line.text, sizeof(line.text), "%s%s%s%s%s%s%s", heading ? heading : "",
             heading && side ? " " : "", side ? side : "", joint, item->text,
             item->remedy ? "; " : "", item->remedy ? item->remedy : "");
    if (capital)
        *line.text = (char)toupper((unsigned char)*line.text);
    return line;
}

void notices_log(const struct notices *notices)
{
    array_each (item, &notices->list)
        if (notice_kinds[item->kind].level >= LEVEL_CAVEAT)
            log_line("%s", notice_line(item, false).text);
}
