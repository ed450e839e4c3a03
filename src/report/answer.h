/* Reports for people. Write errors stay in the stream, for the caller to find when it flushes. */
#pragma once

#include "analysis/profile/profile.h"
#include "model/recording_facts.h"

#include <stdio.h>

/* What a recording has to say about a selection. */
struct answer {
    const struct aggregator *aggregator;
    const struct profile *profile;
    const struct selection *selection;
    struct recording_facts facts;
    unsigned top; /* stacks to show, 0 for all */
};

/* A scope was selected and no view, so a report shows all its `scope_views`. */
bool answer_is_of_whole_scope(const struct answer *answer);
/* The caller frees them. */
void answer_scope_profiles(const struct answer *answer, struct profile out[SCOPE_VIEW_COUNT]);
/* Without --from, the marks before a reset are listed too. */
enum period answer_marks_period(const struct answer *answer);

#define SNAPSHOT_IS_MERGED \
    "the snapshot is merged: there was no room for a cut, so it holds later calls too"
#define SNAPSHOT_IS_ESTIMATE "the snapshot is an estimate; --heap exact gives exact ones"

struct report_style {
    unsigned top;                            /* stacks to show, 0 for all */
    const struct suppressions *suppressions; /* or NULL */
};

/* Of the interval that the aggregator's latest epoch ended. */
void report_interval(FILE *out, const struct aggregator *aggregator, uint64_t start_unix_ns,
                     struct report_style style);
/* `recording` is its path, or NULL. */
void report_summary(FILE *out, const struct aggregator *aggregator, const char *recording,
                    struct report_style style);
void report_answer(FILE *out, const struct answer *answer);
/* The losses and the deaths, on stderr, where no report would say them. */
void report_losses(const struct aggregator *aggregator);
