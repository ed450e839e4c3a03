/* The stacks of two profiles, matched by name. */
#pragma once

#include "analysis/diff/frame_match.h"
#include "analysis/notices.h"

struct comparison {
    const char *texts[SIDE_COUNT]; /* printable */
    struct report_input inputs[SIDE_COUNT];
    struct catalog names; /* only of the frames */
    bool other_build;
    struct changes changes; /* the largest difference first */
    struct side_amounts totals;
    struct difference total;
    struct notices notices;
};

/* Fills in all that follows `inputs`, which are of one view and weight and must outlive it. */
void comparison_make(struct comparison *comparison);
void comparison_free(struct comparison *comparison);

/* The scans behind one side of a view of a scan. The caller ends with `scan_summary_clear`. */
static inline void comparison_scans(const struct comparison *comparison, enum side side,
                                    struct scan_total *out)
{
    const struct report_input *input = &comparison->inputs[side];

    aggregator_scan_total(input->aggregator, &input->aggregator->all,
                          views[input->selection->view].scan_depth, out);
}

/* Whether a stack that this side lacks may have been there all the same. */
static inline bool side_may_lack(const struct comparison *comparison, enum side side)
{
    const struct profile *profile = comparison->inputs[side].profile;

    return profile->incomplete || profile_lacks_verdict(profile);
}

static inline bool comparison_is_incomplete(const struct comparison *comparison)
{
    return comparison->inputs[OLD].profile->incomplete ||
           comparison->inputs[NEW].profile->incomplete;
}
