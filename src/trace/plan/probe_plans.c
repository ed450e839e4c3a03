#include "trace/plan/probe_plans.h"

#include <string.h>

struct probe_plan *probe_plans_put(struct probe_plans *plans, struct object *object,
                                   const char *allocator)
{
    array_each (plan, &plans->list)
        if (plan->object == object && strcmp(plan->allocator, allocator) == 0)
            return plan;

    struct probe_plan *plan = array_add(&plans->list);
    *plan = (struct probe_plan){.object = object_hold(object), .allocator = allocator};
    return plan;
}

struct probe_site *probe_plan_put(struct probe_plan *plan, uint64_t address, struct probe_site site)
{
    if (!object_offset_of(plan->object, address, &site.offset))
        return NULL;
    array_each (known, &plan->sites) {
        if (known->offset == site.offset) {
            known->hot |= site.hot;
            return known;
        }
    }

    struct probe_site *added = array_add(&plan->sites);
    *added = site;
    return added;
}

void probe_plans_copy(struct probe_plans *to, const struct probe_plans *from)
{
    array_each (plan, &from->list) {
        struct probe_plan *copy = array_add(&to->list);

        *copy = *plan;
        object_hold(copy->object);
        array_unshare(&copy->sites);
        array_unshare(&copy->functions);
    }
}

void probe_plans_free(struct probe_plans *plans)
{
    array_each (plan, &plans->list) {
        object_release(plan->object);
        array_free(&plan->sites);
        array_free(&plan->functions);
    }
    array_free(&plans->list);
    array_free(&plans->gaps);
}
