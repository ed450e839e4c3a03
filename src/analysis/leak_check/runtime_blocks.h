/* Tells what a runtime keeps once from what a program has made it keep again and again. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/leak_check/runtime_stacks.h"

/* Whether blocks are exempt from the leak check, from the weakest answer. */
enum exemption {
    EXEMPTION_NONE,
    EXEMPTION_POSSIBLE, /* they are of threads, and only mappings could tell if those leaked */
    EXEMPTION_CERTAIN
};

/* Of the processes for which `process_is_counted_for_life`. The aggregator must not change
 * meanwhile. */
struct runtime_blocks {
    const struct aggregator *aggregator;
    struct table paths;   /* a hash of a process and its calls to private state */
    struct table threads; /* process id to the struct quantity of the stacks that it has mapped */
    struct table running; /* process id to the number of threads that ran at its exit */
    struct table exemptions; /* the `alike` of a stack to its enum exemption */
};

void runtime_blocks_init(struct runtime_blocks *runtime, const struct aggregator *aggregator);
void runtime_blocks_free(struct runtime_blocks *runtime);
/* Whether the stack's live blocks are a runtime's, and no more than it keeps once. */
enum exemption runtime_blocks_exemption(const struct runtime_blocks *runtime,
                                        const struct stack *stack);
