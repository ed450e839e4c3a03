/* Switches the watch on a process's first touches and mappings on, and keeps it to its part of the
 * budget. It places no probe. */
#pragma once

#include "trace/processes/process_table.h"

bool page_watch_is_wanted(const struct capture_options *options);
/* Fills in its part of the settings. */
void page_watch_fill_settings(const struct capture_options *options, struct settings *settings);
/* Starts it if it is wanted. Returns when it next needs a look, or UINT64_MAX. */
uint64_t page_watch_tick(struct traced_process *process);
/* For good. */
void page_watch_end(struct traced_process *process);
