/* Questions to a recording: `memtrace report` and `memtrace export`. */
#pragma once

#include "report/formats.h"

#include <stdio.h>

struct report_options {
    const char *recording;
    struct selection selection;
    unsigned top; /* stacks to show, 0 for all */
    bool json;
    FILE *out;
    const uint64_t *leak_limit; /* of --fail-on-leak, or NULL */
    bool fails_on_doubt;
};

struct export_options {
    const char *recording;
    struct selection selection;
    enum format_id format;
    const char *output; /* "-" for stdout */
};

#define QUERY_LEAKED 1
#define QUERY_DOUBTED 2

/* Both return 0 or a negative errno, and a report QUERY_LEAKED if its limit was passed, or
 * QUERY_DOUBTED. The caller ignores SIGPIPE and SIGXFSZ, so that a closed pipe or a size limit is
 * an error like any other. */
int query_report(const struct report_options *options, struct error *error);
int query_export(const struct export_options *options, struct error *error);
