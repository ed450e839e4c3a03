#include "trace/trigger/trigger.h"

#include <stdlib.h>
#include <string.h>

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
