/* The words for what is recorded beside the heap: time, faults, mappings and whole processes. */
#pragma once

#include "report/text/printer.h"

/* Starts a line of a report's overview. */
#define LABEL "  %-8s"

/* Whole lines of the overview, for what is on. */
void activity_print_overview(const struct report *report);
/* Part of a line, for any metric but the heap. */
void activity_print_amount(FILE *out, enum metric metric, struct quantity amount);
/* " in NAME (pid PID, container ID)" */
void activity_print_process(FILE *out, const struct aggregator *aggregator, uint32_t id);
/* The sections that rank processes. `top` is 0 for all. */
void activity_print_rankings(const struct report *report, unsigned top);
