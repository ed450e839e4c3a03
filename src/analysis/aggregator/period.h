/* The runs of epochs over which the aggregator sums. */
#pragma once

#include "base/base.h"

enum period {
    PERIOD_RUN,      /* since the recording's start */
    PERIOD_SELECTED, /* the filter's epochs */
    PERIOD_INTERVAL, /* the interval of the latest epoch */
    PERIOD_COUNT
};

/* Where the epoch that is being added lies. */
struct current_epoch {
    uint32_t number;
    uint32_t interval;
    bool is_selected;
};
