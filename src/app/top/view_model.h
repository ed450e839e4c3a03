/* A copy of what an aggregator says in one view. It refers to nothing else, so it can be sorted,
 * searched and drawn without a lock. */
#pragma once

#include "analysis/notices.h"
#include "analysis/profile/profile.h"

#define NO_CALLER "[no caller]"

struct sheet_function {
    char *name;
    char *place; /* the source file or module of one of its calls, or "" */
};

/* What stacks add up to. */
struct sum {
    struct quantity amount;
    double rate; /* of the leaks, in actual bytes a second */
    bool estimate;
    unsigned evidence; /* a bit for each enum evidence */
};

struct sheet_stack {
    struct sum sum;
    int32_t pid;
    size_t first; /* in `calls`, where the leaf comes first */
    size_t depth;
};

/* One pid, or with pid 0 all of them. */
struct sheet_process {
    int32_t pid;
    char *name;
    char *command_line;
    char *container;
    bool ended;
    struct period_figures figures; /* of the sheet's `span` */
    struct quantity live;
    struct quantity peak;
    bool has_peak;
    uint64_t rss;
    double overhead;
};

struct sheet {
    bool taken;
    /* Live, the rates are of the latest interval; otherwise of the whole selection. */
    struct span span;
    struct span covered; /* by the stacks */
    struct sampling sampling;
    bool has_heap;
    bool attached;
    uint64_t losses[LOSS_COUNT];
    bool heap_incomplete;
    struct deaths deaths;
    struct notices notices;
    bool has_view[VIEW_COUNT];
    struct sheet_process all;
    ARRAY(struct sheet_process) processes;

    struct error refusal; /* why there are no stacks, if its cause is set */
    enum metric metric;
    bool estimate;
    bool incomplete;
    bool vague;     /* only the shares are known */
    double ceiling; /* of the whole, and so of any part */
    struct leak_search search;
    size_t suppressed_stacks;
    ARRAY(struct sheet_function) functions;
    ARRAY(uint32_t) calls; /* indexes in `functions` */
    ARRAY(struct sheet_stack) stacks;
};

struct sheet_order {
    enum view view;
    bool recent; /* only the latest interval; see `view_has_recent` */
    bool live;
    struct profile_request request; /* but for its view and weight */
};

/* The first replaces what the sheet held, and the second adds the stacks or a refusal. */
void sheet_take_summary(struct sheet *sheet, const struct aggregator *aggregator,
                        const struct sheet_order *order);
void sheet_take_stacks(struct sheet *sheet, const struct aggregator *aggregator,
                       const struct sheet_order *order);
/* NULL if it has none. */
const struct sheet_process *sheet_process(const struct sheet *sheet, int32_t pid);
void sheet_clear(struct sheet *sheet);
