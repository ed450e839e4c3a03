/* What a reader of another profiler's format must be told beside the figures. */
#pragma once

#include "analysis/profile/profile.h"

#define UNFINISHED_NOTE "the recording is unfinished"
#define SUPPRESSED_NOTE "left out: suppressed stacks"

/* Calls `put` with each line: estimates, what was left out, losses and deaths. */
void notes_each(const struct aggregator *aggregator, enum metric metric, bool estimate,
                void (*put)(void *context, const char *note), void *context);
