/* Cuts a report to a number of rows. The report is printed as usual, but into memory and in pieces
 * that each have a rank. The pieces that matter most are then printed, in their order. */
#pragma once

#include "base/base.h"

#include <stdio.h>

/* The lowest come first. Each further piece of a list comes RANK_STEP later than the one before. */
enum rank {
    RANK_SUBJECT = 0,
    RANK_WARNING = 1,
    RANK_SUSPECTS = 2,
    RANK_TOTALS = 3, /* the cost and RSS */
    RANK_ASKED = 4,  /* what is recorded only with an option */
    RANK_MEMORY = 5,
    RANK_ACTIVITY = 8,
    RANK_DETAIL = 14,
    RANK_STEP = 4,
};

struct excerpt_piece {
    size_t start; /* in the text */
    size_t rank;
    bool follows; /* it makes no sense without the piece before */
    bool is_warning;
    bool is_chosen;
};

/* It must not move once it is open. */
struct excerpt {
    FILE *out;
    char *text;
    size_t size;
    ARRAY(struct excerpt_piece) pieces;
};

/* False if there is no memory for it. */
bool excerpt_open(struct excerpt *excerpt);
/* What is printed from here on is one piece, in whole lines. `place` is its index in a list, whose
 * first piece has the heading too. */
void excerpt_start_piece(struct excerpt *excerpt, enum rank rank, size_t place);
/* Prints what fits, and frees the excerpt. Gives the number of warnings that did not fit. */
size_t excerpt_close(struct excerpt *excerpt, FILE *out, size_t rows);
