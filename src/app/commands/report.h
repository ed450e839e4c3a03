/* `memtrace report`, and the leak check that it shares with tracing. */
#pragma once

#include "analysis/leak_check/leak_check.h"
#include "analysis/report_input.h"
#include "app/cli/arguments.h"

#define EXIT_LEAKED 23
#define EXIT_DOUBTED 24

/* Returns a negative errno, or what `leak_exit_status` gives. The caller ignores SIGPIPE and
 * SIGXFSZ. */
int report_run(const struct arguments *arguments, FILE *out, struct error *error);
/* As text or as JSON, and with as many entries as the arguments say. */
int report_print(const struct arguments *arguments, struct report_input input, FILE *out,
                 struct error *error);
int leak_exit_status(const struct arguments *arguments, enum leak_outcome outcome);
