/* The lines that open every report. */
#pragma once

#include "analysis/notices.h"
#include "report/text/printer.h"

/* Ends the heading that the caller began, and goes on with whole lines. */
void overview_print(const struct report *report);
/* " in 3 blocks", or as much of it as an estimate supports. */
void overview_print_blocks(FILE *out, struct quantity amount, const char *noun);
/* As further lines of the overview. It frees them. */
void overview_print_notices(const struct report *report, struct notices *notices);
