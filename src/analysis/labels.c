#include "analysis/labels.h"

#include "model/container.h"

#include <stdlib.h>
#include <string.h>

struct labels labels_of(const struct report_input *input, const struct stack *stack)
{
    const struct catalog *catalog = input->profile->catalog;
    const struct process_definition *process = catalog_process(catalog, stack->process);
    bool whole_machine = input->aggregator->sampling.whole_machine;
    struct labels labels = {0};

    if (input->aggregator->all.processes > 1 || whole_machine)
        labels.texts[labels.count++] = text_format("%s (%d)", process->name, process->pid);
    if (whole_machine && *process->cgroup) {
        struct container container = container_of_cgroup(process->cgroup);

        labels.texts[labels.count++] = text_format("[cgroup %s]", process->cgroup);
        if (*container.id)
            labels.texts[labels.count++] = text_format("[container %.12s]", container.id);
    }
    if (input->profile->split_threads && stack->thread)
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
    return stack->ending != STACK_WHOLE || !stack->depth ? TRUNCATED_FRAME : NULL;
}

enum flame_kind flame_kind_of_root(const struct stack *stack)
{
    return stack->is_part && !stack->depth ? FLAME_MARK : FLAME_TRUNCATED;
}

enum flame_kind flame_kind_of(const struct catalog *catalog, const struct call *call)
{
    const char *name = catalog_name(catalog, call->source.function);

    if (catalog_call_is_label(catalog, call))
        return !strcmp(name, TRUNCATED_FRAME) ? FLAME_TRUNCATED
               : label_is_marker(name)        ? FLAME_MARK
                                              : FLAME_DATA;
    if (!strcmp(name, PROBES_FRAME))
        return FLAME_MARK;
    if (catalog_call_is_kernel(catalog, call))
        return FLAME_KERNEL;
    return call->inlined ? FLAME_INLINED : FLAME_FUNCTION;
}
