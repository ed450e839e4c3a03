#include "report/json/writer.h"

#include <math.h>
#include <stdlib.h>

static void begin_value(struct scribe *scribe, const char *key)
{
    if (scribe->needs_comma)
        putc_unlocked(',', scribe->out);
    if (key)
        fprintf(scribe->out, "\"%s\":", key);
    scribe->needs_comma = true;
}

void scribe_open(struct scribe *scribe, const char *key, char bracket)
{
    begin_value(scribe, key);
    putc_unlocked(bracket, scribe->out);
    scribe->needs_comma = false;
}

void scribe_close(struct scribe *scribe, char bracket)
{
    putc_unlocked(bracket, scribe->out);
    scribe->needs_comma = true;
}

/* There are millions of whole numbers, and printf would take most of the export's time. */
void scribe_number(struct scribe *scribe, const char *key, double number)
{
    char digits[24];
    size_t length = 0;

    begin_value(scribe, key);
    if (!isfinite(number))
        number = 0;
    if (fabs(number) >= 0x1p53 || number != trunc(number)) {
        fprintf(scribe->out, "%.10g", number);
        return;
    }
    for (uint64_t rest = (uint64_t)fabs(number); rest || !length; rest /= 10)
        digits[length++] = (char)('0' + rest % 10);
    if (number < 0)
        digits[length++] = '-';
    while (length)
        putc_unlocked(digits[--length], scribe->out);
}

void scribe_flag(struct scribe *scribe, const char *key, bool flag)
{
    begin_value(scribe, key);
    fputs(flag ? "true" : "false", scribe->out);
}

void scribe_text(struct scribe *scribe, const char *key, const char *text)
{
    char *printable = text_printable(text ? text : "");

    begin_value(scribe, key);
    putc_unlocked('"', scribe->out);
    for (const char *next = printable; *next; next++) {
        if (*next == '"' || *next == '\\')
            putc_unlocked('\\', scribe->out);
        putc_unlocked(*next, scribe->out);
    }
    putc_unlocked('"', scribe->out);
    free(printable);
}

void scribe_quantity(struct scribe *scribe, const char *key, struct quantity quantity)
{
    scribe_open(scribe, key, '{');
    scribe_number(scribe, "blocks", (double)quantity.blocks);
    scribe_number(scribe, "requested", (double)quantity.requested);
    scribe_number(scribe, "actual", (double)quantity.actual);
    scribe_number(scribe, "samples", (double)quantity.samples);
    scribe_number(scribe, "below", quantity.below);
    scribe_number(scribe, "above", quantity.above);
    scribe_number(scribe, "variance", quantity.variance);
    scribe_number(scribe, "ceiling", quantity.ceiling);
    scribe_close(scribe, '}');
}
