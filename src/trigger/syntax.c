#include "trigger.h"

#include <errno.h>

int triggers_add(struct triggers *triggers, enum trigger_action action, const char *text,
                 struct error *error)
{
    (void)triggers, (void)action;
    return error_set(error, -EINVAL, "cannot parse %s: PLACEHOLDER", text);
}

bool triggers_have(const struct triggers *triggers, enum trigger_action action)
{
    array_each (trigger, &triggers->list) {
        if (trigger->rule.action == action)
            return true;
    }
    return false;
}

void triggers_free(struct triggers *triggers)
{
    array_free(&triggers->list);
}
