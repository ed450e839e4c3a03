#include "trace/trigger/messages.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A long SYM must leave room for the reason. */
#define MAX_SHOWN_BYTES 160

static const char *const options[] = {
    [TRIGGER_EVENT_END] = "--event-end", [TRIGGER_STOP] = "--stop-on",
    [TRIGGER_START] = "--start-on",      [TRIGGER_EVENT] = "--event",
    [TRIGGER_SCOPE] = "--scope",
};

PRINTF_LIKE(3, 0)
static void describe(const struct trigger *trigger, struct error *out, const char *format,
                     va_list arguments)
{
    int used = snprintf(out->cause, sizeof(out->cause),
                        "%s %.*s%s: ", options[trigger->spec.action], MAX_SHOWN_BYTES,
                        trigger->text, strlen(trigger->text) > MAX_SHOWN_BYTES ? "..." : "");

    vsnprintf(out->cause + used, sizeof(out->cause) - used, format, arguments);
}

int trigger_refuse(const struct trigger *trigger, struct error *error, int code, const char *remedy,
                   const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    describe(trigger, error, format, arguments);
    va_end(arguments);
    return error_remedy(error, code, "%s", remedy ? remedy : "");
}

void trigger_notice(const struct trigger *trigger, const char *format, ...)
{
    struct error message;
    va_list arguments;

    va_start(arguments, format);
    describe(trigger, &message, format, arguments);
    va_end(arguments);
    notice("%s", message.cause);
}
