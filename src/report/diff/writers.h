/* The forms of a comparison, one in each source file of this folder. */
#pragma once

#include "report/diff/words.h"

void diff_write_text(FILE *out, const struct comparison *comparison, unsigned top);
void diff_write_svg(FILE *out, const struct comparison *comparison, unsigned top);
void diff_write_folded(FILE *out, const struct comparison *comparison, unsigned top);
void diff_write_json(FILE *out, const struct comparison *comparison, unsigned top);
