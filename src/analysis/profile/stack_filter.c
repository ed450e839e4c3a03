#include "analysis/suppress/suppressions.h"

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

void stack_filter_init(struct stack_filter *stack_filter, const struct catalog *catalog,
                       const struct profile_request *request)
{
    *stack_filter = (struct stack_filter){
        .catalog = catalog,
        .request = request,
        .thread = thread_number(request->thread),
        .verdicts = memory_new(request->focus ? catalog->names.count + 1 : 1, 1),
        .suppressor = memory_new(1, sizeof(*stack_filter->suppressor)),
    };
    suppressor_init(stack_filter->suppressor,
                    view_is_of_heap(request->view) ? request->suppressions : NULL, catalog);
}

void stack_filter_free(struct stack_filter *stack_filter)
{
    array_free(&stack_filter->calls.list);
    free(stack_filter->verdicts);
    suppressor_free(stack_filter->suppressor);
    free(stack_filter->suppressor);
}

bool stack_filter_admits(const struct stack_filter *stack_filter, const struct stack *stack)
{
    const struct profile_request *request = stack_filter->request;
    const struct catalog *catalog = stack_filter->catalog;

    return (!request->pid || catalog_process(catalog, stack->process)->pid == request->pid) &&
           (!request->thread || is_thread(catalog, stack, stack_filter->thread, request->thread)) &&
           (!request->scope || catalog_scope_is(catalog, stack->scope, request->scope));
}

bool stack_filter_focuses(struct stack_filter *stack_filter, const struct stack *stack)
{
    if (!stack_filter->request->focus)
        return true;
    catalog_calls(stack_filter->catalog, stack, &stack_filter->calls);
    array_each (call, &stack_filter->calls.list) {
        const char *name = catalog_name(stack_filter->catalog, call->source.function);
        signed char *verdict = &stack_filter->verdicts[call->source.function];

        if (!*verdict)
            *verdict = regexec(stack_filter->request->focus, name, 0, NULL, 0) ? -1 : 1;
        if (*verdict > 0)
            return true;
    }
    return false;
}

bool stack_filter_suppresses(struct stack_filter *stack_filter, const struct stack *stack)
{
    return suppressor_match(stack_filter->suppressor, stack);
}
