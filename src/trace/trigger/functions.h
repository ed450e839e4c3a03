/* Decides which copies of a function stand for its calls, and whether they can be probed safely. */
#pragma once

#include "trace/trigger/files.h"

/* Adds to the wanted entries of the file that has the trigger's function. */
int functions_want(struct searched_files *files, const struct trigger *trigger,
                   struct error *error);
