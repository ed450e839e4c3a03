/* Prometheus's text format. Every name gets the prefix memtrace_. */
#pragma once

#include "model/epoch.h"

#include <stdio.h>

/* The series of one name, which must stand together. */
struct family {
    FILE *out;
    const char *name;
};

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct family family_begin(FILE *out, const char *name, const char *help);
/* `labels` are names and values in turn, or NULL. Values are printable, as a catalog's text is.
 * A `value` of NAN has no series. */
void family_add(struct family family, const char *const *labels, double value);
/* With the labels that name a process, and then `key` and `text` unless `key` is NULL. */
void family_add_process(struct family family, const struct process_definition *process,
                        const char *key, const char *text, double value);
/* A family of one series, or nothing for NAN. */
void family_single(FILE *out, const char *name, const char *help, double value);
