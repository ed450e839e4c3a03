/* `memtrace top`: a view on the terminal, of a run or a recording. */
#ifndef MEMTRACE_TOP_H
#define MEMTRACE_TOP_H

#include "live.h"
#include "query.h"

/* The selection gives what is shown first, and must outlive the watcher. */
int top_open(const struct selection *selection, struct watcher **out, struct error *error);
int top_show_recording(const char *path, const struct selection *selection, struct error *error);

#endif
