/* The lists of a scan's report: lost blocks, holders, and types and sizes. Each is a section, which
 * is left out if it would be empty. */
#pragma once

#include "analysis/scan_findings.h"
#include "report/text/printer.h"

void scan_lists_print_lost(const struct report *report, const struct scan_findings *findings);
void scan_lists_print_holders(const struct report *report, const struct scan_findings *findings);
void scan_lists_print_types(const struct report *report, const struct scan_findings *findings);
