/* The diagnosis, which ends a report. */
#pragma once

#include "base/terminal.h"
#include "model/diagnosis.h"

/* The summary as a paragraph, and the next command on a line of its own. It prints nothing if there
 * is no summary. */
void diagnosis_print(FILE *out, const struct diagnosis *diagnosis);
/* That it takes on that stream's terminal. */
size_t diagnosis_rows(FILE *out, const struct diagnosis *diagnosis);
/* The same as messages on stderr, for a run that prints no reports. */
void diagnosis_log(const struct diagnosis *diagnosis);
