/* The functions that show a thread to leave its calls without returning. */
#pragma once

#include "trace/trigger/files.h"

/* Adds them to the wanted entries. */
void escapes_want(struct searched_files *files);
