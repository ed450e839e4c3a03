/* Scans of the programs that use tests/targets/marks.h, made in the test's own process. */
#pragma once

#include "scan/scanner.h"
#include "tests/support/harness.h"

struct preload {
    const char *name;    /* as a scan's summary has it */
    const char *library; /* for LD_PRELOAD */
};

/* glibc comes first. */
#define PRELOAD_COUNT 4
extern const struct preload preloads[PRELOAD_COUNT];

#define preloads_each(preload)                                                             \
    for (const struct preload *(preload) = preloads; (preload) < preloads + PRELOAD_COUNT; \
         (preload)++)

/* The blocks that the target has marked with one name. */
struct marked {
    char name[40];
    bool is_lost; /* in truth */
    struct block_total total;
    uint64_t requested;
    /* What the scan made of them: */
    uint64_t seen, accused, certain, resident;
};

struct scanned {
    struct test *test;
    int result;
    struct scan scan;
    ARRAY(struct marked) marks;
    /* Of all blocks, also those without a mark: */
    struct block_total truly_lost;
    uint64_t found, falsely_accused, falsely_certain;
};

/* Starts a program of tests/targets, and returns once it waits and all its threads but `running`
 * are asleep. */
struct child *scanned_start(struct test *test, const struct preload *preload,
                            const char *const *command, size_t running);
/* Lets it go on to its next wait. */
void scanned_resume(struct child *target, size_t running);
/* Also checks that the parts and the sums add up. `options` may be NULL for a whole scan. */
struct scanned *scanned_run(struct test *test, struct child *target,
                            const struct scan_options *options);
const struct marked *scanned_marks(const struct scanned *scanned, const char *name);
bool scanned_has_note(const struct scanned *scanned, enum scan_note_kind kind, const char *pattern);
/* The blocks that are not lost, under paths such as "root;step;step". */
struct folded *scanned_holders(const struct scanned *scanned);

/* A failure shows all that the scan found. */
#define assert_scan(scanned, condition) scanned_assert(scanned, condition, #condition, __LINE__)
void scanned_assert(const struct scanned *scanned, bool holds, const char *condition, int line);
/* The scan was whole, and its lost blocks are those that the target has lost. */
void assert_exactly_lost(const struct scanned *scanned);
