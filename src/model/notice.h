/* Notices: what a reader must know beside the figures. Every format renders the same list. */
#pragma once

#include "base/base.h"
#include "shared/losses.h"

enum notice_level {
    LEVEL_SELECTION, /* repeats what the reader asked for */
    LEVEL_CONTEXT,   /* follows from how the run was recorded */
    LEVEL_CAVEAT,    /* changes how the figures are to be read */
    LEVEL_WARNING,   /* something went wrong, or is not known */
};

/* id, name in JSON and /metrics, level, heading or NULL */
#define NOTICE_KINDS(X)                                                    \
    X(NOTICE_STOPPED, "stopped", LEVEL_CAVEAT, NULL)                       \
    X(NOTICE_RESET, "reset", LEVEL_CONTEXT, NULL)                          \
    X(NOTICE_TRIMMED, "trimmed", LEVEL_CONTEXT, NULL)                      \
    X(NOTICE_ATTACHED, "attached", LEVEL_CONTEXT, "left out")              \
    X(NOTICE_WINDOWS, "windows", LEVEL_CONTEXT, "estimates")               \
    X(NOTICE_UNMEASURED, "unmeasured", LEVEL_CAVEAT, NULL)                 \
    X(NOTICE_SIZE_LIMIT, "size-limit", LEVEL_CONTEXT, NULL)                \
    X(NOTICE_INEXACT, "inexact-sizes", LEVEL_CONTEXT, "estimates")         \
    X(NOTICE_RUNTIME, "runtime", LEVEL_CAVEAT, NULL)                       \
    X(NOTICE_LOST, "lost", LEVEL_WARNING, "missed")                        \
    X(NOTICE_KILLED, "killed", LEVEL_WARNING, "killed")                    \
    X(NOTICE_MERGED, "merged-snapshot", LEVEL_WARNING, NULL)               \
    X(NOTICE_ESTIMATED_SNAPSHOT, "estimated-snapshot", LEVEL_CAVEAT, NULL) \
    X(NOTICE_UNFINISHED, "unfinished", LEVEL_WARNING, NULL)                \
    X(NOTICE_FILTER, "filter", LEVEL_SELECTION, NULL)                      \
    X(NOTICE_SUPPRESSED, "suppressed", LEVEL_CAVEAT, "suppressed")         \
    X(NOTICE_SAMPLED_TIME, "sampled-time", LEVEL_CONTEXT, "estimates")     \
    X(NOTICE_ESTIMATES, "estimates", LEVEL_CAVEAT, "estimates")            \
    X(NOTICE_SPLIT_COHORT, "split-cohort", LEVEL_CONTEXT, NULL)            \
    X(NOTICE_SHARES_ONLY, "shares-only", LEVEL_WARNING, NULL)              \
    X(NOTICE_NO_SUSPECT, "no-suspect", LEVEL_CAVEAT, NULL)                 \
    X(NOTICE_NO_VERDICT, "no-verdict", LEVEL_WARNING, NULL)                \
    X(NOTICE_SCAN_TIME, "scan-time", LEVEL_CONTEXT, NULL)                  \
    X(NOTICE_UNSCANNED, "unscanned", LEVEL_WARNING, "left out")            \
    X(NOTICE_SCAN_GAP, "scan-gap", LEVEL_WARNING, "partial scan")          \
    X(NOTICE_SCAN_DOUBT, "scan-doubt", LEVEL_CAVEAT, "doubt")              \
    X(NOTICE_INFERRED, "inferred", LEVEL_CAVEAT, NULL)                     \
    X(NOTICE_ACTUAL_ONLY, "actual-only", LEVEL_CAVEAT, NULL)               \
    X(NOTICE_COMPARISON, "comparison", LEVEL_CONTEXT, NULL)                \
    X(NOTICE_UNLIKE_SIDES, "unlike-sides", LEVEL_WARNING, NULL)

enum notice_kind {
    NOTICE_KINDS(AS_ENUM) NOTICE_KIND_COUNT
};

struct notice_definition {
    const char *name;
    enum notice_level level;
    const char *heading;
};

extern const struct notice_definition notice_kinds[NOTICE_KIND_COUNT];

struct notice {
    enum notice_kind kind;
    char *text;         /* safe to print, in lower case and without a full stop */
    const char *remedy; /* static, or NULL */
    const char *side;   /* of a comparison: "on the old side" and so on; static, or NULL */
};

#define NOTICE_BIT(kind) (1ULL << (kind))
_Static_assert(NOTICE_KIND_COUNT <= 64, "a set of kinds is a uint64_t");

struct notices {
    /* The kinds that a format says in a way of its own, which are left out. It has to name them,
     * so a new kind reaches every format. */
    uint64_t except;
    ARRAY(struct notice) list;
};

#define LONGEST_NOTICE 1024

struct notice_line {
    char text[5 * LONGEST_NOTICE]; /* an escape takes four bytes, and the rest is for the remedy */
};

void notices_add(struct notices *notices, enum notice_kind kind, const char *remedy,
                 const char *format, ...) PRINTF_LIKE(4, 5);
void notices_free(struct notices *notices);
/* For formats that people do not read: prints the caveats and warnings on stderr. */
void notices_log(const struct notices *notices);
/* Its heading, side, text and remedy, as a sentence if `capital`. */
struct notice_line notice_line(const struct notice *item, bool capital);
