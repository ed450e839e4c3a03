/* What scans found, as a report of its own and as lines in the reports of a trace. */
#pragma once

#include "report/text/printer.h"

/* About a screen for each process. */
void scans_print_report(const struct report *report, uint64_t start_unix_ns);
/* A section of a trace's summary. */
void scans_print_summary(const struct report *report);
/* The lines of the overview that follow RSS. */
void scans_print_overview(const struct report *report);
/* A line on lost blocks, if there are any: a leak can be too rare to make a suspect. `pid` is 0 for
 * all. */
void scans_print_beside_suspects(const struct report *report, int32_t pid);
