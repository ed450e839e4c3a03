/* Prints what the checks find, and counts the failures. */
#pragma once

#include "binary/symbol/symbolizer.h"
#include "trace/kernel/kernel.h"
#include "trace/plan/plan.h"

#include <stdio.h>

enum grade {
    GRADE_OK,
    GRADE_NOTE, /* tracing works, with a gap */
    GRADE_FAIL,
};

struct findings {
    FILE *out;
    const struct debug_search *debug_search;
    struct named_functions allocator; /* borrowed */
    unsigned failures;
    bool knows_features;
    struct features features;
};

void findings_heading(struct findings *findings, const char *format, ...) PRINTF_LIKE(2, 3);
void findings_add(struct findings *findings, enum grade grade, const char *subject,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* What to do about the last finding. */
void findings_advise(struct findings *findings, const char *remedy);
void findings_fail(struct findings *findings, const char *subject, const struct error *error);

/* The rest of the first line of a file that starts with `label`, or NULL. The caller frees it. */
char *findings_read_line(const char *path, const char *label);
