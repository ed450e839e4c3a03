/* How a figure differs between the two sides of a comparison. */
#pragma once

#include "analysis/report_input.h"

enum side {
    OLD,
    NEW,
    SIDE_COUNT
};

/* id, name in JSON */
#define CHANGE_KINDS(X)        \
    X(CHANGE_GREW, "grew")     \
    X(CHANGE_SHRANK, "shrank") \
    X(CHANGE_NEW, "new")       \
    X(CHANGE_GONE, "gone")     \
    X(CHANGE_SAME, "same")

enum change_kind {
    CHANGE_KINDS(AS_ENUM) CHANGE_KIND_COUNT
};

extern const char *const change_names[CHANGE_KIND_COUNT];

struct difference {
    int64_t values[SIDE_COUNT]; /* by the weight */
    struct range ranges[SIDE_COUNT];
    bool estimates[SIDE_COUNT];
    bool vague[SIDE_COUNT]; /* only the range is worth showing */
    int64_t delta;
    enum change_kind kind;
    bool within_range; /* the ranges overlap, so there may be no difference at all */
};

/* What a frame held on the old and the new side of a comparison. */
struct side_amounts {
    struct quantity amounts[SIDE_COUNT];
};

/* `estimates` is NULL where only the amounts can say. */
struct difference difference_of(const struct report_input inputs[SIDE_COUNT],
                                const struct side_amounts *sides, const bool *estimates);
