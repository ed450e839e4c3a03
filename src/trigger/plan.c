#include "trigger.h"

#include <errno.h>

int trigger_plan_process(struct object *const *objects, size_t count,
                         const struct trigger_search *search, struct trigger_plans *out,
                         struct error *error)
{
    (void)objects, (void)count, (void)search, (void)out, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}

bool trigger_names_file(const struct trigger *trigger, const struct object *object)
{
    (void)trigger, (void)object;
    return 0; /* PLACEHOLDER */
}

void trigger_plans_free(struct trigger_plans *plans)
{
    (void)plans;
    /* PLACEHOLDER */
}

char *mib_name(const struct mib_names *names, const uint64_t *mib, size_t length)
{
    (void)names, (void)mib, (void)length;
    return 0; /* PLACEHOLDER */
}
