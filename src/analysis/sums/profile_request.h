/* What a profile is to show: its view, and which stacks. */
#pragma once

#include "model/selection.h"

struct profile_request {
    enum view view;
    bool of_interval; /* the latest, in place of the selected epochs; see `interval_title` */
    enum weight weight;
    int32_t pid;          /* 0 for all that the aggregator has */
    const regex_t *focus; /* or NULL */
    const char *thread;   /* an id or a name, or NULL for all */
    bool split_threads;
    bool split_addresses; /* stacks that read the same are not merged */
    const char *scope;    /* as in a selection, like the next */
    const struct suppressions *suppressions;
};

/* Whether it asks for the change of a view that has ages. */
static inline bool request_is_growth(const struct profile_request *request)
{
    return request->of_interval && views[request->view].has_ages;
}
