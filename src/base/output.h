/* Files that memtrace writes, often as root and in directories that others can write to. */
#pragma once

#include "base/safe_path.h"

#include <stdio.h>

/* A stream of text: a file, a pipe or a device. */
struct output {
    FILE *file;
    char *path;
    struct safe_path place;
    struct stat status;
    bool created;
    bool inherited; /* standard output or error */
    off_t whole;    /* the file's size at the last flush that succeeded */
};

/* "-" is standard output. Refuses a recording and its side files, and leaves what a file holds
 * until `output_begin`. */
int output_open(const char *path, struct output *out, struct error *error);
/* Whether the two would overwrite or garble each other. */
bool output_collides(const struct output *one, const struct output *other);
int output_begin(struct output *output, struct error *error);
/* After a failure a file is cut back to the previous flush, so that it ends in a whole row. */
int output_flush(struct output *output, struct error *error);
/* With `discard`, removes the file if `output_open` created it. */
void output_close(struct output *output, bool discard);

/* Flushes any stream, and reports every write that failed since it was opened. */
int stream_flush(FILE *stream, const char *name, struct error *error);
