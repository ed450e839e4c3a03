#include "report/text/diagnosis.h"
#include "report/text/wrap.h"

#include <stdlib.h>

#define NEXT_INDENT "    "

static char *paragraph_of(FILE *out, const struct diagnosis *diagnosis)
{
    const struct palette *palette = palette_for(out);

    return text_format("\n%s%s%s\n", palette->heading, diagnosis->summary, palette->plain);
}

void diagnosis_print(FILE *out, const struct diagnosis *diagnosis)
{
    if (!diagnosis->summary)
        return;

    char *paragraph = paragraph_of(out, diagnosis);
    wrap_print(out, paragraph);
    free(paragraph);
    if (!diagnosis->next)
        return;

    /* A break would spoil it for pasting. */
    char *next = text_printable(diagnosis->next);
    fprintf(out, NEXT_INDENT "%s\n", next);
    free(next);
}

size_t diagnosis_rows(FILE *out, const struct diagnosis *diagnosis)
{
    if (!diagnosis->summary)
        return 0;

    char *paragraph = paragraph_of(out, diagnosis);
    size_t width = wrap_width(out), rows = wrap_rows(paragraph, width);
    free(paragraph);
    if (diagnosis->next)
        rows += (wrap_columns(NEXT_INDENT) + wrap_columns(diagnosis->next) + width - 1) / width;
    return rows;
}

void diagnosis_log(const struct diagnosis *diagnosis)
{
    if (diagnosis->summary)
        log_line("%s", diagnosis->summary);
    if (diagnosis->summary && diagnosis->next)
        log_line("%s", diagnosis->next);
}
