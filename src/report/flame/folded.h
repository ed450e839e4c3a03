/* Folded stacks, the input of other flame graph tools. */
#pragma once

#include "analysis/report_input.h"

void folded_write(FILE *out, const struct report_input *input);
