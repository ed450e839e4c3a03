/* --dump-dir: writes a file for jeprof at each snapshot. */
#pragma once

#include "app/session/watcher.h"

int dumps_open(const char *directory, struct watcher **out, struct error *error);
