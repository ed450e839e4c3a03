/* Writes JSON as it goes, since the page's data as a tree of values could take gigabytes. `key` is
 * NULL within a list. */
#pragma once

#include "model/quantity.h"

#include <stdio.h>

struct scribe {
    FILE *out;
    bool needs_comma;
};

/* `bracket` is one of `{[` and then of `}]`, or a quote around nothing but numbers. */
void scribe_open(struct scribe *scribe, const char *key, char bracket);
void scribe_close(struct scribe *scribe, char bracket);
/* What is not finite becomes 0. */
void scribe_number(struct scribe *scribe, const char *key, double number);
void scribe_flag(struct scribe *scribe, const char *key, bool flag);
/* Takes any bytes, and writes them as `text_printable` shows them. NULL becomes "". */
void scribe_text(struct scribe *scribe, const char *key, const char *text);
void scribe_quantity(struct scribe *scribe, const char *key, struct quantity quantity);
