/* The tables of scopes and of their worst calls. */
#pragma once

#include "report/text/printer.h"

/* `scope` is NULL for all. */
void scopes_print_totals(const struct report *report, const char *scope);
void scopes_print_worst(const struct report *report, const char *scope);
