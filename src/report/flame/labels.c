#include "report/flame/labels.h"

#include <stdlib.h>

struct labels labels_of(const struct answer *answer, const struct stack *stack)
{
    const struct catalog *catalog = answer->profile->catalog;
    const struct process_definition *process = catalog_process(catalog, stack->process);
    bool whole_machine = answer->aggregator->sampling.whole_machine;
    struct labels labels = {0};

    if (answer->aggregator->all.processes > 1 || whole_machine)
        labels.texts[labels.count++] = text_format("%s (%d)", process->name, process->pid);
    if (whole_machine && *process->cgroup) {
        struct container container = container_of_cgroup(process->cgroup);

        labels.texts[labels.count++] = text_format("[cgroup %s]", process->cgroup);
        if (*container.id)
            labels.texts[labels.count++] = text_format("[container %.12s]", container.id);
    }
    if (answer->profile->split_threads && stack->thread)
        labels.texts[labels.count++] =
            text_format("[thread %s (%d)]", catalog_thread_name(catalog, stack), stack->thread);
    return labels;
}

void labels_free(struct labels *labels)
{
    while (labels->count)
        free(labels->texts[--labels->count]);
}

const char *label_of_root(const struct stack *stack)
{
    if (stack->is_part && !stack->depth && stack->ending == STACK_WHOLE)
        return NO_COMMON_FRAME;
    return stack->ending != STACK_WHOLE || !stack->depth ? "[truncated]" : NULL;
}
