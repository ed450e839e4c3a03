/* Questions to a recording: `memtrace report` and `memtrace export`. */
#pragma once

#include "base/base.h"

#include <stdio.h>

enum view {
    VIEW_LIVE,
    VIEW_ALLOC,
    VIEW_PEAK,
    VIEW_TEMPORARY,
    VIEW_LEAKS,
    VIEW_FREED,
    VIEW_CHURN,
    VIEW_CHURN_ALLOC,
    VIEW_CPU,
    VIEW_WALL,
    VIEW_FAULTS,
    VIEW_MMAP,
    VIEW_COUNT
};

enum weight {
    WEIGHT_ACTUAL,
    WEIGHT_REQUESTED,
    WEIGHT_BLOCKS, /* "count" */
    WEIGHT_COUNT
};

enum format {
    FORMAT_FOLDED,
    FORMAT_SVG,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_HTML,
    FORMAT_PPROF,
    FORMAT_JEPROF,
    FORMAT_GPERFTOOLS,
    FORMAT_COUNT
};

enum moment_kind {
    MOMENT_UNSET,
    MOMENT_RELATIVE, /* since the recording's start */
    MOMENT_ABSOLUTE, /* since 1970 */
};

struct moment {
    enum moment_kind kind;
    uint64_t ns;
};

/* All zeroes selects the actual bytes that are live at the end, in every process. */
struct selection {
    enum view view;
    enum weight weight;
    struct moment from;
    struct moment to;
    uint64_t older_ns;                       /* 0 for any age */
    const char *focus;                       /* a POSIX extended regular expression, or NULL */
    int32_t pid;                             /* 0 for all */
    const struct debug_search *debug_search; /* for names that the recording lacks, or NULL */
    const char *thread;                      /* an id or a name, or NULL for all */
    bool split_threads;
    uint32_t snapshot;                       /* which ends the selection; 0 for none */
    const char *scope;                       /* NULL for all stacks, inside scopes and outside */
    const struct suppressions *suppressions; /* or NULL */
    bool any_view;   /* `view` gives way to the first that was recorded, if it was not */
    bool any_weight; /* `weight` gives way to the view's own */
};

/* Names on the command line. */
const char *view_name(enum view view);
const char *weight_name(enum weight weight);
const char *format_name(enum format format);

/* Finds what is wrong with a selection whatever the recording, which is wrong usage: a bad
 * expression, --from after --to, --older with a view that has no ages. Returns 0 or -EINVAL. */
int selection_check(const struct selection *selection, struct error *error);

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
    enum format format;
    const char *output; /* "-" for stdout */
};

#define QUERY_LEAKED 1
#define QUERY_DOUBTED 2

/* Both return 0 or a negative errno, and a report QUERY_LEAKED if its limit was passed, or
 * QUERY_DOUBTED. The caller ignores SIGPIPE and SIGXFSZ, so that a closed pipe or a size limit is
 * an error like any other. */
int query_report(const struct report_options *options, struct error *error);
int query_export(const struct export_options *options, struct error *error);
