/* Tells what a runtime keeps once from what a program has made it keep again and again. */
#ifndef MEMTRACE_SUPPRESS_KEPT_H
#define MEMTRACE_SUPPRESS_KEPT_H

#include "ledger.h"
#include "runtime.h"

/* Of the processes for which `leaks_are_counted`. The ledger must not change meanwhile. */
struct kept {
    const struct ledger *ledger;
    struct table paths;   /* a hash of a process and its calls to private state */
    struct table threads; /* process id to the struct quantity of the stacks that it has mapped */
    struct table running; /* process id to the number of threads that ran at its exit */
    struct table excused; /* a set of the `alike` of stacks */
};

void kept_init(struct kept *kept, const struct ledger *ledger);
void kept_free(struct kept *kept);
/* Whether the stack's live blocks are a runtime's, and no more than it keeps once. */
bool kept_excuses(const struct kept *kept, const struct stack *stack);
/* Whether the sizes of the threads' stacks were recorded, rather than taken to be the default. */
bool kept_knows_threads(const struct kept *kept);

#endif
