/* Reports and the lines of each interval as JSON. Field names are a contract: add to them, never
 * change them. */
#pragma once

#include "analysis/report_input.h"

void json_write_row(FILE *out, const struct interval_row *row);
void json_write_report(FILE *out, const struct report_input *input);
