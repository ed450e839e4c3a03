/* Folded stacks, the input of other flame graph tools. */
#pragma once

#include "analysis/answer.h"

void folded_write(FILE *out, const struct answer *answer);
