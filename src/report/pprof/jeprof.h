/* jemalloc's heap profile, which jeprof reads. */
#pragma once

#include "analysis/answer.h"

int jeprof_check(const struct answer *answer, struct error *error);
void jeprof_write(FILE *out, const struct answer *answer);
/* The same with or without its messages on stderr. */
void jeprof_write_profile(FILE *out, const struct answer *answer, bool warns);
