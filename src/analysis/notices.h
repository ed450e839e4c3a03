/* Works out the notices of a run, or of an input from a recording. Each of these appends. */
#pragma once

#include "analysis/report_input.h"
#include "model/notice.h"

/* All that holds for an input's profile in a period. */
void notices_add_all(struct notices *out, const struct report_input *input, enum period period);
/* The same for another profiler's format, which can hold more than the input's profile. `estimate`
 * is whether any of its figures is one. */
void notices_add_for_profiler(struct notices *out, struct report_input input, bool estimate);

/* The parts of these. What bears only on the heap is left out unless `of_heap`. */
void notices_add_run(struct notices *out, const struct aggregator *aggregator, enum period period,
                     bool of_heap);
/* Needs no profile. */
void notices_add_selection(struct notices *out, const struct report_input *input);
void notices_add_profile(struct notices *out, const struct report_input *input);
