/* Whole-heap figures as CSV, a row for each interval. */
#pragma once

#include "analysis/report_input.h"

void csv_write_header(FILE *out);
void csv_write_row(FILE *out, const struct interval_row *row);
