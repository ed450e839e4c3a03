/* The sections that list snapshots, other marks and large requests. */
#pragma once

#include "report/text/printer.h"

/* Prints nothing if there are none. */
void marks_print(struct report *report, enum period period);
/* What a snapshot was taken for. */
void marks_print_cause(FILE *out, const struct mark *mark);
