/* A selection: the view, time, processes and stacks that the user asks about. */
#pragma once

#include "base/base.h"
#include "model/view.h"

#include <regex.h>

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
    bool has_debug_directory;                /* in that search */
    const char *thread;                      /* an id or a name, or NULL for all */
    bool split_threads;
    bool interpreter_frames;
    bool embeds_names; /* in a format whose reader would look addresses up itself */
    uint32_t snapshot; /* which ends the selection; 0 for none */
    const char *scope; /* NULL for all stacks, inside scopes and outside */
    const struct suppressions *suppressions; /* or NULL */
    bool any_view;   /* `view` gives way to the first that was recorded, if it was not */
    bool any_weight; /* `weight` gives way to the view's own */
};

/* Finds what is wrong with a selection whatever the recording, which is wrong usage: a bad
 * expression, --from after --to, --older with a view that has no ages. Returns 0 or -EINVAL. */
int selection_check(const struct selection *selection, struct error *error);
/* Compiles --focus. The caller ends it with regfree. */
int focus_compile(const char *pattern, regex_t *out, struct error *error);
