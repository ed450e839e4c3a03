/* The forms of a comparison: see docs/reference/diff.md. Write errors stay in the stream. */
#pragma once

#include "analysis/diff/comparison.h"
#include "model/words.h"

/* `top` is how many stacks to show of each kind, or 0 for all. */
void diff_write_text(FILE *out, const struct comparison *comparison, unsigned top);
void diff_write_svg(FILE *out, const struct comparison *comparison, unsigned top);
void diff_write_folded(FILE *out, const struct comparison *comparison, unsigned top);
void diff_write_json(FILE *out, const struct comparison *comparison, unsigned top);

/* The words that text and picture share. */
#define WITHIN_RANGE "within the estimates' range"

/* "1.50 MiB", or "about 1.5 MiB (1.2 MiB to 1.9 MiB)" */
struct words words_side(const struct comparison *comparison, const struct verdict *verdict,
                        enum side side);
/* "+1.50 MiB (+12%)" */
struct words words_difference(const struct comparison *comparison, const struct verdict *verdict);
/* The recording, its time, its processes and its mode. The caller frees it. */
char *side_describe(const struct comparison *comparison, enum side side);
const char *comparison_title(const struct comparison *comparison);
