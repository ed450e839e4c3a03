/* Tells which stacks a request keeps. */
#pragma once

#include "analysis/sums/profile_request.h"
#include "analysis/suppress/suppressions.h"

/* It matches each name once, however many stacks hold it. The catalog must not change meanwhile. */
struct stack_filter {
    const struct catalog *catalog;
    const struct profile_request *request;
    int32_t thread;       /* the requested one, if it was given as a number */
    signed char *matches; /* of the focus, by name: 1 for yes, -1 for no, 0 not tried */
    struct calls calls;
    struct suppressor suppressor; /* matches nothing unless the view is of blocks */
};

void stack_filter_init(struct stack_filter *filter, const struct catalog *catalog,
                       const struct profile_request *request);
void stack_filter_free(struct stack_filter *filter);
/* By its pid, thread and scope alone. */
bool stack_filter_admits(const struct stack_filter *filter, const struct stack *stack);
bool stack_filter_focuses(struct stack_filter *filter, const struct stack *stack);

/* Whether some stack is of the thread with this id or name. */
bool catalog_has_thread(const struct catalog *catalog, const char *thread);
