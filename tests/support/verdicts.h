/* Watches several traces at once until each has come to the right verdict. A verdict takes seconds
 * of the target's time and little of the CPU, so tests that watch their targets together end
 * sooner. */
#pragma once

#include "tests/support/harness.h"

struct verdict {
    const char *name;            /* for messages */
    const char *cause;           /* or several, as in "lost or retained" */
    const char *const *culprits; /* the functions that must be suspects; no other may be */
    struct trace *trace;
    bool needs_stacks; /* it is not right yet while a suspect has none */

    size_t intervals; /* that have been judged */
    size_t held;      /* how many of the last were right */
    json_t *report;   /* of the leaks view, once the trace has been stopped */
};

/* Returns once all have been right for SETTLED_INTERVALS. Fails if an interval gives a false
 * cause or an innocent suspect as likely or certain. */
void verdicts_await(struct verdict *verdicts, size_t count);
/* Stops the traces, whose recordings must then give the right verdicts too. */
void verdicts_confirm(struct verdict *verdicts, size_t count);

/* A field of a document's diagnosis, or "" if it is null. */
const char *diagnosis_text(const json_t *document, const char *field);
