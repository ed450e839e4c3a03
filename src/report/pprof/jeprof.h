#pragma once

#include "report/pprof/formats.h"

/* `jeprof_write` with or without its messages on stderr. */
void jeprof_write_profile(FILE *out, const struct answer *answer, bool warns);
