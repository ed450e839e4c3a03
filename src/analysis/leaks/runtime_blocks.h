/* Tells what a runtime keeps once from what a program has made it keep again and again. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/leaks/runtime_stacks.h"

/* From the weakest. */
enum excuse {
    EXCUSE_NONE,
    EXCUSE_POSSIBLE, /* the blocks are of threads, and only mappings could tell whether they leaked
                      */
    EXCUSE_CERTAIN
};

/* Of the processes for which `leaks_are_counted`. The aggregator must not change meanwhile. */
struct kept {
    const struct aggregator *aggregator;
    struct table paths;   /* a hash of a process and its calls to private state */
    struct table threads; /* process id to the struct quantity of the stacks that it has mapped */
    struct table running; /* process id to the number of threads that ran at its exit */
    struct table excuses; /* the `alike` of a stack to its enum excuse */
};

void kept_init(struct kept *kept, const struct aggregator *aggregator);
void kept_free(struct kept *kept);
/* Whether the stack's live blocks are a runtime's, and no more than it keeps once. */
enum excuse kept_excuse(const struct kept *kept, const struct stack *stack);
