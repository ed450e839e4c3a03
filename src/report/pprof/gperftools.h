/* The CPU profile of gperftools: native 64-bit words, then the maps as text. */
#pragma once

#include "analysis/report_input.h"

int gperftools_check(const struct report_input *input, struct error *error);
void gperftools_write(FILE *out, const struct report_input *input);
