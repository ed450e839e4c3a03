/* Reports and the lines of each interval as JSON. Field names are a contract: add to them, never
 * change them. */
#pragma once

#include "analysis/answer.h"

void json_write_row(FILE *out, const struct interval_row *row);
void json_write_answer(FILE *out, const struct answer *answer);
