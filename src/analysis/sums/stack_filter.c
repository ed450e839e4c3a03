#include "analysis/sums/stack_filter.h"

#include <stdlib.h>
#include <string.h>

static int32_t thread_number(const char *text)
{
    char *end;
    long number = text ? strtol(text, &end, 10) : 0;

    return number > 0 && number <= INT32_MAX && !*end ? (int32_t)number : 0;
}

static bool is_thread(const struct catalog *catalog, const struct stack *stack, int32_t number,
                      const char *name)
{
    return stack->thread &&
           (stack->thread == number || !strcmp(catalog_thread_name(catalog, stack), name));
}

bool catalog_has_thread(const struct catalog *catalog, const char *thread)
{
    int32_t number = thread_number(thread);

    array_each (stack, &catalog->stacks)
        if (is_thread(catalog, stack, number, thread))
            return true;
    return false;
}

void stack_filter_init(struct stack_filter *filter, const struct catalog *catalog,
                       const struct profile_request *request)
{
    *filter = (struct stack_filter){
        .catalog = catalog,
        .request = request,
        .thread = thread_number(request->thread),
        .matches = memory_new(request->focus ? catalog->names.count + 1 : 1, 1),
    };
    suppressor_init(&filter->suppressor,
                    view_is_of_blocks(request->view) ? request->suppressions : NULL, catalog);
}

void stack_filter_free(struct stack_filter *filter)
{
    array_free(&filter->calls.list);
    free(filter->matches);
    suppressor_free(&filter->suppressor);
}

bool stack_filter_admits(const struct stack_filter *filter, const struct stack *stack)
{
    const struct profile_request *request = filter->request;
    const struct catalog *catalog = filter->catalog;

    return (!request->pid || catalog_process(catalog, stack->process)->pid == request->pid) &&
           (!request->thread || is_thread(catalog, stack, filter->thread, request->thread)) &&
           (!request->scope || catalog_scope_is(catalog, stack->scope, request->scope));
}

bool stack_filter_focuses(struct stack_filter *filter, const struct stack *stack)
{
    if (!filter->request->focus)
        return true;
    catalog_calls(filter->catalog, stack, &filter->calls);
    array_each (call, &filter->calls.list) {
        const char *name = catalog_name(filter->catalog, call->source.function);
        signed char *match = &filter->matches[call->source.function];

        if (!*match)
            *match = regexec(filter->request->focus, name, 0, NULL, 0) ? -1 : 1;
        if (*match > 0)
            return true;
    }
    return false;
}
