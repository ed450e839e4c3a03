/* The words that the forms of a comparison share. */
#pragma once

#include "analysis/diff/comparison.h"
#include "model/words.h"

#define WITHIN_RANGE "within the estimates' range"

/* "1.50 MiB", or "about 1.5 MiB (1.2 MiB to 1.9 MiB)" */
struct words words_side(const struct comparison *comparison, const struct difference *difference,
                        enum side side);
/* "+1.50 MiB (12.0% more)" */
struct words words_difference(const struct comparison *comparison,
                              const struct difference *difference);
/* The recording, its time, its processes and its mode. The caller frees it. */
char *side_describe(const struct comparison *comparison, enum side side);
const char *comparison_title(const struct comparison *comparison);
