/* Figures by stretch of time, in bounded memory: stretches merge as the recording goes on. */
#pragma once

#include "analysis/profile/profile.h"

#define CELL_VALUES 8
#define QUANTITY_FIELDS "blocks requested actual samples below above variance"

/* id, name in the page, the names of its values, and how each merges: `+` adds, `^` keeps the
 * highest and `=` the latest. Cells without rules never merge. */
#define CELL_KINDS(X)                                                                         \
    /* The row is a stack's. */                                                               \
    X(CELL_ALLOC, "alloc", QUANTITY_FIELDS, "+++++++")                                        \
    X(CELL_TEMPORARY, "temporary", QUANTITY_FIELDS, "+++++++")                                \
    X(CELL_FREED, "freed", QUANTITY_FIELDS, "+++++++")                                        \
    X(CELL_CPU, "cpu", "blocks actual", "++")                                                 \
    X(CELL_OFF_CPU, "offCpu", "blocks actual", "++")                                          \
    X(CELL_FAULTS, "faults", "blocks actual", "++")                                           \
    X(CELL_KEPT, "kept", QUANTITY_FIELDS, "+++++++")                                          \
    X(CELL_CALL_CHURN, "callChurn", QUANTITY_FIELDS, "+++++++")                               \
    X(CELL_CALL_CHURN_ALLOC, "callChurnAlloc", QUANTITY_FIELDS, "+++++++")                    \
    /* The change from the stretch's start to its process's highest moment in it. */          \
    X(CELL_TO_PEAK, "toPeak", QUANTITY_FIELDS, "+++++++")                                     \
    /* As its process last listed them. The detail is the first epoch of their births. */     \
    X(CELL_SURVIVORS, "survivors", QUANTITY_FIELDS " bornLast", "")                           \
    /* Of the call that went highest. The detail is the scope. */                             \
    X(CELL_CALL_PEAK, "callPeak", QUANTITY_FIELDS, "")                                        \
    /* The detail is the stretch in which the blocks were born; see births.h for `doubts`. */ \
    X(CELL_LIVE, "live", QUANTITY_FIELDS " doubts", "++++++++")                               \
    X(CELL_MAPPED, "mapped", QUANTITY_FIELDS " doubts", "++++++++")                           \
    X(CELL_CHURN, "churn", QUANTITY_FIELDS " doubts", "++++++++")                             \
    X(CELL_CHURN_ALLOC, "churnAlloc", QUANTITY_FIELDS " doubts", "++++++++")                  \
    X(CELL_FREED_LATER, "freedLater", QUANTITY_FIELDS " doubts", "++++++++")                  \
    /* * The row is a process's id. */                                                        \
    X(CELL_HEAP, "heap", "peak resident data ended", "^===")                                  \
    /* The row is a pid, or 0 for all. The detail of sizes is their class. */                 \
    X(CELL_ALLOCATED, "allocated", QUANTITY_FIELDS, "+++++++")                                \
    X(CELL_GAPS, "gaps", "stopped unmeasured left", "+==")                                    \
    X(CELL_HELD, "held", QUANTITY_FIELDS " ceiling", "========")                              \
    X(CELL_STATE, "state", "peak sampleBytes exact sampled windowed lost rss", "^^^^^^=")     \
    X(CELL_WORK, "work", "cost work windows cpu cpuSamples events failed whole", "++++++++")  \
    X(CELL_SIZES, "sizes", "requestedBlocks requestedBytes actualBlocks actualBytes", "++++")

enum cell_kind {
    CELL_KINDS(AS_ENUM) CELL_KIND_COUNT
};

struct cell_definition {
    const char *name;
    const char *fields;
    const char *rules;
};

extern const struct cell_definition cell_kinds[CELL_KIND_COUNT];

/* The page's numbers are doubles, which no recording can make overflow. */
struct cell {
    enum cell_kind kind;
    uint32_t process; /* of a stack's cell */
    uint32_t row;
    uint32_t detail;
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

struct stretch {
    struct epoch_range epochs;
    struct span span;
    ARRAY(struct cell) cells; /* once it is closed, by kind, row and detail */
    struct table scopes;      /* process id << 32 | scope id to struct scope_total */
};

/* Stretch 0 is all that came before the selection. The last one is open. */
struct annals {
    ARRAY(struct stretch) stretches;
    size_t most_stretches;
    size_t most_load; /* about the number of cells */
    size_t load;
    /* A stretch is full when its shares of these two come to one, so that neither a long quiet time
     * nor a burst of snapshots takes all the stretches. Both are 0 until the first merge. */
    double grain_ns;
    double grain_epochs;
    struct table places; /* of the open stretch's cells */
};

void annals_init(struct annals *annals, size_t most_stretches, size_t most_load);
void annals_free(struct annals *annals);

struct cell cell_of(enum cell_kind kind, uint32_t process, uint32_t row, struct quantity amount);
bool cell_is_empty(const struct cell *cell);

static inline uint32_t annals_now(const struct annals *annals)
{
    return (uint32_t)annals->stretches.count - 1;
}

/* The stretch that holds an epoch; the open one for a later epoch. */
uint32_t annals_find(const struct annals *annals, uint32_t epoch);
/* Whether the open stretch should be closed before a selected epoch. */
bool annals_is_full(const struct annals *annals);
/* These add to the open stretch. */
void annals_extend(struct annals *annals, const struct epoch *epoch);
void annals_add(struct annals *annals, const struct cell *cell);
void annals_add_scope(struct annals *annals, uint32_t process, const struct scope_total *total);
/* Closes the open stretch, and opens another. If that made stretches merge, it gives the new index
 * of each old one, which the caller frees; otherwise NULL. */
uint32_t *annals_close(struct annals *annals);
