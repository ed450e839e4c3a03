#include "model/scan.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST_NOTE 768

void scan_add_note(struct scan_summary *summary, enum scan_note_kind kind, const char *format, ...)
{
    char text[LONGEST_NOTE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    *array_add(&summary->notes) = (struct scan_note){kind, text_copy(text)};
}

void scan_summary_clear(struct scan_summary *summary)
{
    array_each (note, &summary->notes)
        free(note->text);
    array_free(&summary->notes);
    *summary = (struct scan_summary){0};
}

void scan_clear(struct scan *scan)
{
    scan_summary_clear(&scan->summary);
    array_each (label, &scan->labels)
        free(*label);
    array_free(&scan->labels);
    array_free(&scan->steps);
    array_free(&scan->sums);
}
