/* The page's figures are cells, each of one time bucket. This says what kinds there are, and how
 * each view is summed from them. */
#pragma once

#include "model/quantity.h"
#include "model/view.h"

#define CELL_VALUES 8

/* The kinds below METRIC_COUNT are the metrics. Their row is a stack's, and they are defined as
 * STACK_CELL. Those that are by birth have as their detail the bucket in which the blocks were
 * born; births.h explains `guesses`. Some metrics are not simply the sum of their counts:
 *   METRIC_MAPPED and METRIC_SURVIVOR are the change of what is live, by birth;
 *   METRIC_AT_PEAK leads from the bucket's start to its process's highest moment in it;
 *   METRIC_CHURN is by the calls that both stacks have in common;
 *   METRIC_CALL_PEAK is of the bucket's highest call, and its detail is the scope. */
#define QUANTITY_FIELDS "blocks requested actual samples below above variance"
#define STACK_CELL QUANTITY_FIELDS " guesses", "++++++++"

/* id, name in the page, the names of its values, and how each merges: `+` adds, `^` keeps the
 * highest and `=` the latest. */
#define DERIVED_CELLS(X)                                                                     \
    /* The change of the running sum, by birth. */                                           \
    X(CELL_LIVE, "live", STACK_CELL)                                                         \
    /* METRIC_FREED_BY by birth, at the common calls and at the allocation. */               \
    X(CELL_FREED_COMMON, "freed_common", STACK_CELL)                                         \
    X(CELL_FREED_ORIGIN, "freed_origin", STACK_CELL)                                         \
    /* METRIC_CHURN at the allocation. */                                                    \
    X(CELL_CHURN_ORIGIN, "churn_origin", STACK_CELL)                                         \
    /* The memory that a stack's live blocks must fit in, or zeroes. */                      \
    X(CELL_ROOM, "room", "resident data", "==")                                              \
    /* The row is a process's id. */                                                         \
    X(CELL_HEIGHT, "height", "peak", "^")                                                    \
    /* The row is a pid, or 0 for all. The detail of sizes is their class. */                \
    X(CELL_ALLOCATED, "allocated", QUANTITY_FIELDS, "+++++++")                               \
    X(CELL_GAPS, "gaps", "stopped unmeasured left", "+==")                                   \
    X(CELL_HELD, "held", QUANTITY_FIELDS " ceiling", "========")                             \
    X(CELL_STATE, "state", "peak sampleBytes exact sampled windowed lost rss", "^^^^^^=")    \
    X(CELL_WORK, "work", "cost work windows cpu cpuSamples events failed whole", "++++++++") \
    X(CELL_SIZES, "sizes", "requestedBlocks requestedBytes actualBlocks actualBytes", "++++")

enum {
    CELL_LAST_METRIC = METRIC_COUNT - 1,
    DERIVED_CELLS(AS_ENUM) CELL_KIND_COUNT
};

struct cell_definition {
    const char *name;
    const char *fields;
    const char *rules;
};

struct cell_definition cell_definition_of(unsigned kind);
bool cell_is_by_birth(unsigned kind);

struct cell_key {
    unsigned kind;
    uint32_t process; /* of a stack's cell */
    uint32_t row;
    uint32_t detail;
};

/* The page's numbers are doubles, which no recording can make overflow. */
struct cell {
    struct cell_key key;
    double values[CELL_VALUES];
};

/* Where a quantity's fields lie among a cell's values. */
enum {
    VALUE_BLOCKS,
    VALUE_REQUESTED,
    VALUE_ACTUAL,
    VALUE_SAMPLES,
    VALUE_EXTRA = CELL_VALUES - 1
};

struct cell cell_of(struct cell_key key, struct quantity amount, double extra);

/* id, name in the page: which buckets' cells go into a view. */
#define CELL_SUMS(X)                                                                      \
    X(SUM_SELECTED, "selected")                                                           \
    /* The selected ones, and of those cells only the blocks that were born in them. */   \
    X(SUM_BORN, "born")                                                                   \
    /* The same, but a selection that has no --from takes in all earlier births. */       \
    X(SUM_HELD, "held")                                                                   \
    /* For each process, those before the selected one with its highest CELL_HEIGHT. */   \
    X(SUM_BEFORE_HIGHEST, "beforeHighest")                                                \
    /* That one itself. */                                                                \
    X(SUM_HIGHEST, "highest")                                                             \
    /* The selected one with the highest call, and only that call's process and scope. */ \
    X(SUM_HIGHEST_CALL, "highestCall")

enum cell_sum {
    CELL_SUMS(AS_ENUM) CELL_SUM_COUNT
};

extern const char *const cell_sum_names[CELL_SUM_COUNT];

struct cell_term {
    unsigned kind;
    enum cell_sum sum;
};

struct cell_terms {
    struct cell_term items[2];
    size_t count;
};

/* What adds up to a view. It has no terms if it cannot be summed. */
struct cell_terms cell_terms_of(enum view view, bool scoped);
