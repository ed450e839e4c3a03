/* libdebuginfod, which is loaded only when it is asked for: memtrace runs without it. */
#pragma once

#include "base/base.h"

struct debuginfod;

int debuginfod_open(struct debuginfod **out, struct error *error);
void debuginfod_close(struct debuginfod *servers);
/* A descriptor for the debug file of a build id in hexadecimal, or a negative errno. */
int debuginfod_fetch(struct debuginfod *servers, const char *id);
