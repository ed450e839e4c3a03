/* Adds up a recording's epochs in an aggregator, as far as a selection reaches. */
#pragma once

#include "analysis/report_input.h"

/* It must not move once it is open. */
struct replay {
    const char *path;
    struct selection selection; /* with the view that the recording allows, and its weight */
    struct catalog catalog;
    struct recording_facts facts;
    struct store_reader *reader;
    struct aggregator aggregator;
    struct epoch_range births; /* as selected; the aggregator follows them only if it must */
    unsigned metrics;          /* a bit for each enum metric that is read */
    bool shows_progress;       /* on stderr, if that is a terminal; set it before the run */
    unsigned modes; /* that traced the selected epochs, or HEAP_OFF if none ever did; as bits */
    unsigned scan_depths;     /* of the selected scans, likewise */
    bool takes_earlier_scans; /* those that --keep has left of the dropped time are selected */
    regex_t focus;
    bool has_focus;
};

/* Refuses a view that the recording cannot give. The caller closes it whatever the result. */
int replay_open(struct replay *replay, const char *path, const struct selection *selection,
                struct error *error);
/* A replay leaves out what its own view does not need, unless this comes before the run. Without
 * it, only the last scans in the selection have their sums. */
void replay_keep_all_views(struct replay *replay);
/* Likewise for VIEW_LEAKS alone, which has the diagnosis. */
void replay_keep_diagnosis(struct replay *replay);
/* `each` may be NULL. It runs after the aggregator has taken an epoch, selected or earlier. */
int replay_run(struct replay *replay, void (*each)(void *context, const struct epoch *epoch),
               void *context, struct error *error);
/* Whether the selected epochs have what a view needs, as `aggregator_has_view` after the run. */
bool replay_has_view(const struct replay *replay, enum view view);
/* For the selection's view. */
struct profile_request replay_request(const struct replay *replay);
/* After the run. It builds `profile` for the selection's view, and the caller frees that. */
struct report_input replay_input(const struct replay *replay, struct profile *profile);
void replay_close(struct replay *replay);
