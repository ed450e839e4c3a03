#include "trace/context.h"

#include <sched.h>

void context_boost_priority(struct trace_context *context, int change)
{
    context->boosts += change;

    struct sched_param priority = {.sched_priority = context->boosts > 0};
    sched_setscheduler(0, context->boosts ? SCHED_FIFO : SCHED_OTHER, &priority);
}
