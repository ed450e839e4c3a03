/* jemalloc's heap profile, which jeprof reads. */
#pragma once

#include "analysis/report_input.h"

int jeprof_check(const struct report_input *input, struct error *error);
void jeprof_write(FILE *out, const struct report_input *input);
/* The same with or without its messages on stderr. */
void jeprof_write_profile(FILE *out, const struct report_input *input, bool warns);
