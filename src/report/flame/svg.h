/* The flame graph of one profile, as an SVG file. */
#pragma once

#include "analysis/report_input.h"

void svg_write(FILE *out, const struct report_input *input);
/* For a profile of another period than the selected one. */
void svg_write_period(FILE *out, const struct report_input *input, enum period period);
