#include "trace/context.h"

#include "trace/guard/affinity.h"

void context_boost_priority(struct trace_context *context, int change)
{
    context->boosts += change;

    struct sched_param priority = {.sched_priority = context->boosts > 0};
    sched_setscheduler(0, context->boosts ? SCHED_FIFO : SCHED_OTHER, &priority);
}

void context_pin(const struct trace_context *context, int avoided)
{
    if (sched_getcpu() == avoided) {
        cpu_set_t others = context->own_cpus;

        CPU_CLR(avoided, &others);
        sched_setaffinity(0, sizeof(others), &others);
    }
    affinity_pin(0, sched_getcpu());
}

void context_unpin(const struct trace_context *context)
{
    sched_setaffinity(0, sizeof(context->own_cpus), &context->own_cpus);
}
