/* Messages about one trigger, which start with its option and its SYM. */
#pragma once

#include "trace/trigger/trigger.h"

/* Sets the error and returns `code`. `remedy` may be NULL. */
int trigger_refuse(const struct trigger *trigger, struct error *error, int code, const char *remedy,
                   const char *format, ...) PRINTF_LIKE(5, 6);
void trigger_notice(const struct trigger *trigger, const char *format, ...) PRINTF_LIKE(2, 3);
