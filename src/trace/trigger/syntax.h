/* Parses the SYM of an option such as --scope. */
#pragma once

#include "trace/trigger/trigger.h"

/* Parses SYM. One that is there already is not added again. Returns 0 or -EINVAL. */
int triggers_add(struct triggers *triggers, enum trigger_action action, const char *text,
                 struct error *error);
