/* --flame-dir: folded stacks and a flame graph of each view, for each interval. */
#pragma once

#include "analysis/report_input.h"

struct flames;

/* Creates the directory if it is missing. `keep_ns` is 0 to keep every file. */
int flames_open(const char *path, uint64_t keep_ns, struct flames **out, struct error *error);
/* Of the interval that the aggregator's latest epoch ended. */
int flames_write(struct flames *flames, const struct interval_row *row, struct error *error);
/* With `discard`, removes the directory if it created it. `flames` may be NULL. */
void flames_close(struct flames *flames, bool discard);
