/* What the formats are written from. */
#pragma once

#include "analysis/profile/profile.h"
#include "model/recording_facts.h"

#include <stdio.h>

/* What a recording has to say about a selection. */
struct report_input {
    const struct aggregator *aggregator;
    const struct profile *profile;
    const struct selection *selection;
    struct recording_facts facts;
    unsigned top; /* stacks to show, 0 for all */
};

/* A scope was selected and no view, so a report shows all its `scope_views`. */
bool input_is_of_whole_scope(const struct report_input *input);
/* The caller frees them. */
void input_scope_profiles(const struct report_input *input, struct profile out[SCOPE_VIEW_COUNT]);
/* Of the selected time and processes, whatever the view. The caller ends with `diagnosis_clear`. */
struct diagnosis input_diagnosis(const struct report_input *input);
/* Whether a format that has no place for a range gives shares instead of the profile's sizes. */
bool input_gives_shares(const struct report_input *input, const struct profile *profile);
/* A share in parts per million, which is how such formats give it. */
int64_t share_in_ppm(double part, double whole);
/* Without --from, the marks before a reset are listed too. */
enum period input_marks_period(const struct report_input *input);

/* One interval of one pid, or of all processes. */
struct interval_row {
    const struct aggregator *aggregator;
    const struct process_totals *totals;
    uint64_t start_unix_ns;
    unsigned top;                            /* stacks in each list, 0 for all */
    const struct suppressions *suppressions; /* or NULL */
    bool is_short;                           /* text is cut to about a screen */
};
