/* The report as one page, described in docs/reference/viewers.md. */
#pragma once

#include "analysis/replay.h"

#include <stdio.h>

/* Runs a replay that has just been opened, and writes nothing unless that succeeds. */
int html_write(FILE *out, struct replay *replay, struct error *error);
