/* The formats of other profilers, described in docs/profilers.md. Write errors stay in the stream.
 */
#ifndef MEMTRACE_FOREIGN_H
#define MEMTRACE_FOREIGN_H

#include "live.h"
#include "view.h"

/* A `check` refuses what its format cannot hold, before anything is written. */
int jeprof_check(const struct answer *answer, struct error *error);
void jeprof_write(FILE *out, const struct answer *answer);
int gperftools_check(const struct answer *answer, struct error *error);
void gperftools_write(FILE *out, const struct answer *answer);
void pprof_write(FILE *out, const struct answer *answer);

/* --dump-dir: writes a file for jeprof at each snapshot. */
int dumps_open(const char *directory, struct watcher **out, struct error *error);

#endif
