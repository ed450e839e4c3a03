/* Views: the ways to put a figure on each stack. */
#pragma once

#include "model/sampling.h"
#include "model/scan.h"

enum view {
    VIEW_LIVE,
    VIEW_ALLOC,
    VIEW_PEAK,
    VIEW_TEMPORARY,
    VIEW_LEAKS,
    VIEW_FREED,
    VIEW_CHURN,
    VIEW_CHURN_ALLOC,
    VIEW_CPU,
    VIEW_WALL,
    VIEW_FAULTS,
    VIEW_MMAP,
    VIEW_HEAP,
    VIEW_LOST,
    VIEW_HOLDERS,
    VIEW_COUNT
};

enum weight {
    WEIGHT_ACTUAL,
    WEIGHT_REQUESTED,
    WEIGHT_BLOCKS, /* "count" */
    WEIGHT_COUNT
};

/* With a scope, a view is of the stacks that ran in it, unless it has a `scope_title`. */
struct view_definition {
    const char *name; /* on the command line */
    const char *title;
    enum metric metric;      /* it must have been recorded, and it sets the units */
    enum metric also;        /* an activity that is added to that, or 0 */
    enum weight weight;      /* unless another is named */
    const char *scope_title; /* where a scope changes its meaning; or NULL */
    /* Both NULL unless it has a form for one interval. For a view with ages, that is its growth. */
    const char *interval_title;
    const char *interval_key; /* in the interval's line of JSON */
    const char *pprof_type;   /* of its values; NULL for a view of blocks */
    bool at_a_moment;         /* it shows a state, and not a sum over the selected time */
    bool has_ages;            /* it counts live blocks, which can be selected by their births */
    bool needs_every_call;    /* so that windows cannot give it */
    bool needs_free_stacks;
    enum scan_depth scan_depth; /* that a scan must have reached, for a view of a scan */
};

extern const struct view_definition views[VIEW_COUNT];

#define SCOPE_VIEW_COUNT 6
/* The reports of a scope, in their order. */
extern const enum view scope_views[SCOPE_VIEW_COUNT];

const char *view_name(enum view view);
const char *view_title(enum view view, bool scoped);
const char *weight_name(enum weight weight);

/* Of the blocks that the probes saw, and so false for a view of a scan. */
bool view_is_of_heap(enum view view);
bool view_is_of_scan(enum view view);
/* Either of those: it counts the allocator's blocks. */
bool view_is_of_blocks(enum view view);
/* The weight that applies in place of `wanted`: only the heap has requested sizes. */
enum weight view_weight(enum view view, enum weight wanted);
/* What a scope's calls left allocated is counted at their ends, so it has no ages. */
bool view_has_ages(enum view view, bool scoped);
bool view_needs_every_call(enum view view, bool of_interval);
/* Whether epochs can give a view, of a scope or of all stacks. `modes` has a bit for each enum
 * heap_mode that they used. If they cannot, `why` says so, unless it is NULL. A view of a scan is
 * refused, since only `scans_have_view` can tell. */
bool sampling_has_view(const struct sampling *sampling, unsigned modes, enum view view, bool scoped,
                       struct error *why);
/* The same for a view of a scan. `depths` has a bit for the enum scan_depth of each scan. */
bool scans_have_view(const struct sampling *sampling, unsigned depths, enum view view, bool scoped,
                     struct error *why);
