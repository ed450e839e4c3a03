/* How memtrace takes signals. */
#pragma once

#include "trace/capture/capture.h"

/* Makes a closed pipe and a file size limit errors, so that they leave a readable recording. */
void signals_ignore_write_failures(void);

/* Makes SIGUSR1 wait until there is a capture to take its snapshot. */
void signals_defer_snapshots(void);
/* From now on SIGINT, SIGTERM and SIGHUP ask for a stop, and SIGUSR1 for a snapshot. */
void signals_catch(void);
/* Whether one of those signals has asked for a stop. */
bool signals_ask_to_stop(void);
/* Names the capture to stop, at once if a signal has come already. After it returns, no handler
 * uses the one named before. */
void signals_set_capture(struct capture *capture);
/* From now on those signals end memtrace. */
void signals_release(void);
