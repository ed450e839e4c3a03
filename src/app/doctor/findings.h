/* Prints what the checks find, and counts the failures. */
#pragma once

#include "app/cli/arguments.h"
#include "trace/kernel/kernel.h"

enum grade {
    GRADE_OK,
    GRADE_NOTE, /* tracing works, with a gap */
    GRADE_FAIL,
};

struct findings {
    const struct arguments *arguments;
    unsigned failures;
    bool knows_features;
    struct features features;
};

void findings_heading(const char *format, ...) PRINTF_LIKE(1, 2);
void findings_add(struct findings *findings, enum grade grade, const char *subject,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* What to do about the last finding. */
void findings_advise(const char *format, ...) PRINTF_LIKE(1, 2);
void findings_fail(struct findings *findings, const char *subject, const struct error *error);
