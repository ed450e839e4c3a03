/* `memtrace top`: a view on the terminal, of a run or a recording. */
#pragma once

#include "app/session/watcher.h"
#include "model/selection.h"

/* There can be one at a time. */
struct top;

/* Refuses without a terminal. It comes before a launch: until `top_watcher`, a child inherits
 * standard streams that keep it off the terminal. The selection gives what is shown first, and
 * must outlive the result. */
int top_open(const struct selection *selection, struct top **out, struct error *error);
/* From here on, messages are kept until the screen is left. */
struct watcher *top_watcher(struct top *top);
/* Comes after the watcher's close and before the recorder's. With `await_quit`, the last figures
 * stay on the screen until the user quits. This and the next do nothing with NULL. */
void top_leave(struct top *top, bool await_quit);
/* Comes after a launched command has ended, whose output is passed on until then. */
void top_close(struct top *top);

int top_show_recording(const char *path, const struct selection *selection, struct error *error);
