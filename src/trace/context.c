#include "trace/context.h"

void context_boost_priority(struct trace_context *context, int change)
{
    context->boosts += change;

    struct sched_param priority = {.sched_priority = context->boosts > 0};
    sched_setscheduler(0, context->boosts ? SCHED_FIFO : SCHED_OTHER, &priority);
}

void context_leave_cpu(const struct trace_context *context, int cpu)
{
    cpu_set_t others = context->own_cpus;

    if (cpu < 0 || sched_getcpu() != cpu)
        return;
    CPU_CLR(cpu, &others);
    sched_setaffinity(0, sizeof(others), &others);
    sched_setaffinity(0, sizeof(context->own_cpus), &context->own_cpus);
}
