#include "trace/trigger/trigger.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A long SYM must leave room for the reason. */
#define MAX_SHOWN_BYTES 160

static const char *const options[] = {
    [TRIGGER_EVENT_END] = "--event-end", [TRIGGER_STOP] = "--stop-on",
    [TRIGGER_START] = "--start-on",      [TRIGGER_EVENT] = "--event",
    [TRIGGER_SCOPE] = "--scope",
};

bool triggers_have(const struct triggers *triggers, enum trigger_action action)
{
    array_each (trigger, &triggers->list) {
        if (trigger->spec.action == action)
            return true;
    }
    return false;
}

bool trigger_ends_at_return(const struct triggers *triggers, const struct trigger *trigger)
{
    return trigger->spec.action == TRIGGER_SCOPE ||
           (trigger->spec.action == TRIGGER_EVENT && !triggers_have(triggers, TRIGGER_EVENT_END));
}

bool trigger_names_file(const struct trigger *trigger, const struct object *object)
{
    if (!trigger->file)
        return false;
    if (object_is_called(object, trigger->file))
        return true;

    /* A process knows its files by their real paths. */
    char *path = strchr(trigger->file, '/') ? realpath(trigger->file, NULL) : NULL;
    bool same = path && strcmp(path, object_name(object)) == 0;

    free(path);
    return same;
}

uint32_t trigger_arguments(const struct trigger *trigger)
{
    const struct trigger_spec *spec = &trigger->spec;

    return (spec->match.type ? 1U << spec->match.argument : 0) |
           (spec->split.type ? 1U << spec->split.argument : 0);
}

void trigger_free(struct trigger *trigger)
{
    free(trigger->label);
    free(trigger->file);
    free(trigger->provider);
    free(trigger->name);
}

void triggers_free(struct triggers *triggers)
{
    array_each (trigger, &triggers->list)
        trigger_free(trigger);
    array_free(&triggers->list);
}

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

void trigger_log(const struct trigger *trigger, const char *format, ...)
{
    struct error message;
    va_list arguments;

    va_start(arguments, format);
    describe(trigger, &message, format, arguments);
    va_end(arguments);
    log_line("%s", message.cause);
}
