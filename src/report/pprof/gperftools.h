/* The CPU profile of gperftools: native 64-bit words, then the maps as text. */
#pragma once

#include "analysis/answer.h"

int gperftools_check(const struct answer *answer, struct error *error);
void gperftools_write(FILE *out, const struct answer *answer);
