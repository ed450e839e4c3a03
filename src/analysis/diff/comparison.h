/* The stacks of two profiles, matched by name. */
#pragma once

#include "report/flame/flame_tree.h"

enum side {
    OLD,
    NEW,
    SIDE_COUNT
};

/* id, name in JSON */
#define FATES(X)             \
    X(FATE_GREW, "grew")     \
    X(FATE_SHRANK, "shrank") \
    X(FATE_NEW, "new")       \
    X(FATE_GONE, "gone")     \
    X(FATE_SAME, "same")

enum fate {
    FATES(AS_ENUM) FATE_COUNT
};

extern const char *const fate_names[FATE_COUNT];

struct verdict {
    int64_t values[SIDE_COUNT]; /* by the weight */
    struct range ranges[SIDE_COUNT];
    bool estimates[SIDE_COUNT];
    bool vague[SIDE_COUNT]; /* only the range is worth showing */
    int64_t difference;
    enum fate fate;
    bool within_range; /* the ranges overlap, so there may be no difference at all */
};

/* All the stacks, of either side, that read the same. */
struct change {
    struct flame_frame *frames; /* root first */
    size_t depth;
    size_t labels; /* so many of them name a process or a thread */
    struct flame_sides sides;
    bool estimates[SIDE_COUNT];
    bool loose; /* some frames differ in a way that another build explains */
    /* One of the stacks, for its source lines: the heaviest, of the new side if there is one. */
    const struct profile_entry *example;
    enum side example_side;
    struct verdict verdict;
};

struct caveat {
    char *text;
    bool warning;
};

struct comparison {
    const char *texts[SIDE_COUNT]; /* printable */
    struct answer answers[SIDE_COUNT];
    struct catalog names; /* only of the frames */
    bool other_build;
    ARRAY(struct change) changes; /* the largest difference first */
    struct flame_sides totals;
    struct verdict total;
    ARRAY(struct caveat) caveats;
};

/* Fills in all that follows `answers`, which are of one view and weight and must outlive it. */
void comparison_make(struct comparison *comparison);
void comparison_free(struct comparison *comparison);

/* Whether a stack that this side lacks may have been there all the same. */
static inline bool side_may_lack(const struct comparison *comparison, enum side side)
{
    const struct profile *profile = comparison->answers[side].profile;

    return profile->incomplete || profile_lacks_verdict(profile);
}

static inline bool comparison_is_incomplete(const struct comparison *comparison)
{
    return comparison->answers[OLD].profile->incomplete ||
           comparison->answers[NEW].profile->incomplete;
}

/* verdict.c. `estimates` is NULL where only the amounts can say. */
struct verdict verdict_of(const struct comparison *comparison, const struct flame_sides *sides,
                          const bool *estimates);
