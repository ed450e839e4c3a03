/* The flame graph of one profile, as an SVG file. */
#pragma once

#include "analysis/answer.h"

void svg_write(FILE *out, const struct answer *answer);
/* For a profile of another period than the selected one. */
void svg_write_period(FILE *out, const struct answer *answer, enum period period);
