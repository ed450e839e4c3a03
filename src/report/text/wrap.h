/* Breaks lines of text between words, and counts the rows that they take on a terminal. */
#pragma once

#include "base/base.h"

#include <stdio.h>

/* Of the terminal, within what is easy to read; for any other stream, of a classic terminal. */
size_t wrap_width(FILE *out);
/* The most that printable text can take. Colours take none. */
size_t wrap_columns(const char *text);
/* `text` is whole lines. A further row of a line starts below the line's text, after any label. */
size_t wrap_rows(const char *text, size_t width);
void wrap_print_at(FILE *out, const char *text, size_t width);
/* Breaks the lines only on a terminal, so that a search of a log finds whole sentences. */
void wrap_print(FILE *out, const char *text);
