/* The formats of `memtrace export`: see docs/reference/formats.md. */
#pragma once

#include "analysis/replay.h"

/* A format is written row by row during the replay, from the profile after it, or as a page that
 * runs the replay itself. Write errors stay in the stream, for the caller to find as it flushes. */
struct format {
    const char *name;
    void (*begin)(FILE *out);
    void (*row)(FILE *out, const struct interval_row *row);
    /* Refuses what the format cannot hold, before anything is written. */
    int (*check)(const struct report_input *input, struct error *error);
    void (*end)(FILE *out, const struct report_input *input);
    int (*page)(FILE *out, struct replay *replay, struct error *error);
    bool shows_notices;      /* to people; otherwise they go to stderr too */
    bool shows_diagnosis;    /* whatever the view */
    bool has_only_addresses; /* unless it is asked to embed the names */
    enum view default_view;  /* if it is not the first that was recorded */
};

/* id, name on the command line, the rest of its struct format */
#define FORMATS(X)                                                                         \
    X(FORMAT_FOLDED, "folded", .end = folded_write)                                        \
    X(FORMAT_SVG, "svg", .end = svg_write, .shows_notices = true)                          \
    X(FORMAT_CSV, "csv", .begin = csv_write_header, .row = csv_write_row)                  \
    X(FORMAT_JSON, "json", .end = json_write_report, .shows_notices = true,                \
      .shows_diagnosis = true)                                                             \
    X(FORMAT_HTML, "html", .page = html_write)                                             \
    X(FORMAT_PPROF, "pprof", .end = pprof_write)                                           \
    X(FORMAT_JEPROF, "jeprof", .check = jeprof_check, .end = jeprof_write,                 \
      .has_only_addresses = true)                                                          \
    X(FORMAT_GPERFTOOLS, "gperftools", .check = gperftools_check, .end = gperftools_write, \
      .default_view = VIEW_CPU, .has_only_addresses = true)

enum format_id {
    FORMATS(AS_ENUM) FORMAT_COUNT
};

extern const struct format formats[FORMAT_COUNT];
