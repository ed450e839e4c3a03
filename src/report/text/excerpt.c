#include "report/text/excerpt.h"
#include "report/text/wrap.h"

#include <stdlib.h>
#include <sys/param.h>

bool excerpt_open(struct excerpt *excerpt)
{
    *excerpt = (struct excerpt){0};
    excerpt->out = open_memstream(&excerpt->text, &excerpt->size);
    if (excerpt->out)
        excerpt_start_piece(excerpt, RANK_SUBJECT, 0);
    return excerpt->out;
}

void excerpt_start_piece(struct excerpt *excerpt, enum rank rank, size_t place)
{
    fflush(excerpt->out);
    *array_add(&excerpt->pieces) = (struct excerpt_piece){.start = excerpt->size,
                                                          .rank = rank + place * RANK_STEP,
                                                          .follows = place,
                                                          .is_warning = rank == RANK_WARNING};
}

/* The caller frees it. */
static char *text_of(const struct excerpt *excerpt, const struct excerpt_piece *piece)
{
    bool is_last = piece + 1 == excerpt->pieces.items + excerpt->pieces.count;
    size_t end = is_last ? excerpt->size : piece[1].start;

    return text_format("%.*s", (int)(end - piece->start), excerpt->text + piece->start);
}

static void choose(struct excerpt *excerpt, size_t rows, size_t width)
{
    size_t last_rank = 0;

    array_each (piece, &excerpt->pieces)
        last_rank = MAX(last_rank, piece->rank);
    for (size_t rank = 0; rank <= last_rank; rank++) {
        array_each (piece, &excerpt->pieces) {
            if (piece->rank != rank || (piece->follows && !piece[-1].is_chosen))
                continue;

            char *text = text_of(excerpt, piece);
            size_t needed = wrap_rows(text, width);
            piece->is_chosen = needed <= rows || rank == RANK_SUBJECT;
            rows -= piece->is_chosen ? MIN(needed, rows) : 0;
            free(text);
        }
    }
}

size_t excerpt_close(struct excerpt *excerpt, FILE *out, size_t rows)
{
    size_t warnings = 0;

    fclose(excerpt->out);
    choose(excerpt, rows, wrap_width(out));
    array_each (piece, &excerpt->pieces) {
        char *text = text_of(excerpt, piece);

        if (piece->is_chosen)
            wrap_print(out, text);
        warnings += piece->is_warning && !piece->is_chosen;
        free(text);
    }
    array_free(&excerpt->pieces);
    free(excerpt->text);
    return warnings;
}
