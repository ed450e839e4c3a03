/* Draws a flame tree under a heading: a whole picture as it stands, which svg.js makes interactive.
 * What the colours and figures mean is up to the caller. */
#pragma once

#include "model/notice.h"
#include "report/flame/flame_tree.h"

struct colour {
    int hue, saturation, lightness;
};

struct paint {
    const char *class;
    struct colour colour;
    char figures[400]; /* one line, for the tooltip */
};

typedef void painter(const void *context, const struct flame *flame, struct paint *out);

/* It must not move once it is open. */
struct canvas {
    const char *title;
    const struct flame_tree *tree;
    painter *paint;
    const void *context; /* for `paint` */
    FILE *heading;       /* kept in memory, since the picture's height comes first */
    char *markup;
    size_t size;
    int y;        /* of the next line of the heading */
    size_t key_x; /* of the next key of the legend */
};

/* Borrows its arguments. The title is printable. */
void canvas_open(struct canvas *canvas, const char *title, const struct flame_tree *tree,
                 painter *paint, const void *context);
/* The notes and notices come before the keys. */
void canvas_note(struct canvas *canvas, const char *format, ...) PRINTF_LIKE(2, 3);
/* Also says how many frames the tree has merged, if any. */
void canvas_notices(struct canvas *canvas, const struct notices *notices);
void canvas_key(struct canvas *canvas, struct colour colour, const char *words);
/* Also closes it. */
void canvas_write(struct canvas *canvas, FILE *out);
