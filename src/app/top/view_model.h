/* A copy of what an aggregator says in one view. It refers to nothing else, so it can be sorted,
 * searched and drawn without a lock. */
#pragma once

#include "analysis/notices.h"
#include "analysis/profile/profile.h"
#include "base/units.h"

#define NO_CALLER "[no caller]"

struct view_function {
    char *name;
    char *place; /* the source file or module of one of its calls, or "" */
};

/* What stacks add up to. */
struct stack_sum {
    struct quantity amount;
    double rate; /* of the leaks, in actual bytes a second */
    bool estimate;
    unsigned evidence; /* a bit for each enum evidence */
};

struct view_stack {
    struct stack_sum sum;
    int32_t pid;
    size_t first; /* in `calls`, where the leaf comes first */
    size_t depth;
};

/* One pid, or with pid 0 all of them. */
struct view_process {
    int32_t pid;
    char *name;
    char *command_line;
    char *container;
    bool ended;
    struct period_figures figures; /* of the view model's `span` */
    struct quantity live;
    struct quantity peak;
    bool has_peak;
    uint64_t rss;
    double overhead;
    /* Of the last scan, if `parts` is not "". */
    struct words parts;
    struct words lost;
    uint64_t scan_ns;
    bool has_lost;
};

struct view_model {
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
    struct view_process all;
    ARRAY(struct view_process) processes;

    struct error refusal; /* why there are no stacks, if its cause is set */
    enum view view;
    bool estimate;
    bool incomplete;
    bool vague;     /* only the shares are known */
    double ceiling; /* of the whole, and so of any part */
    struct leak_search search;
    size_t suppressed_stacks;
    ARRAY(struct view_function) functions;
    ARRAY(uint32_t) calls; /* indexes in `functions` */
    ARRAY(struct view_stack) stacks;
};

/* Replaces what the view model held. `live` says that the run is going on. */
void view_model_take_summary(struct view_model *model, const struct aggregator *aggregator,
                             const struct profile_request *request, bool live);
/* Adds the stacks, or a refusal. The request's weight and split of threads do not count. */
void view_model_take_stacks(struct view_model *model, const struct aggregator *aggregator,
                            struct profile_request request);
/* NULL if it has none. */
const struct view_process *view_model_process(const struct view_model *model, int32_t pid);
void view_model_clear(struct view_model *model);
