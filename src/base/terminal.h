/* What text gains on a terminal: colour, and a sign of progress. */
#pragma once

#include "base/base.h"

#include <stdio.h>

/* Each is printed before a piece of text, and `plain` after it. */
struct palette {
    const char *heading;
    const char *figure;
    const char *faint;
    const char *warning;
    const char *more; /* growth */
    const char *less;
    const char *plain;
};

/* All are "" unless the stream is a terminal that has colour and NO_COLOR is unset or empty. */
const struct palette *palette_for(FILE *out);

/* The width of the terminal that a stream goes to, or 0 if it goes to none. */
unsigned terminal_columns(FILE *out);

/* A line on stderr, if that is a terminal, which appears once the work has taken a while. */
struct progress {
    const char *what;
    uint64_t due_ns; /* of the next update; 0 if there is to be none */
    bool shown;
    bool logs; /* each update is a line of its own */
};

struct progress progress_begin(const char *what);
/* The same, but where stderr is no terminal it gets a line now and then. */
struct progress progress_begin_anywhere(const char *what);
void progress_update(struct progress *progress, uint64_t done, uint64_t total);
/* Erases the line. */
void progress_end(struct progress *progress);
