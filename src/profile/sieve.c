#include "suppress.h"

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

void sieve_init(struct sieve *sieve, const struct catalog *catalog,
                const struct profile_request *request)
{
    *sieve = (struct sieve){
        .catalog = catalog,
        .request = request,
        .thread = thread_number(request->thread),
        .verdicts = memory_new(request->focus ? catalog->names.count + 1 : 1, 1),
        .suppressor = memory_new(1, sizeof(*sieve->suppressor)),
    };
    suppressor_init(sieve->suppressor,
                    measure_source(request->measure) == SOURCE_HEAP ? request->suppressions : NULL,
                    catalog);
}

void sieve_free(struct sieve *sieve)
{
    array_free(&sieve->calls.list);
    free(sieve->verdicts);
    suppressor_free(sieve->suppressor);
    free(sieve->suppressor);
}

bool sieve_admits(const struct sieve *sieve, const struct stack *stack)
{
    const struct profile_request *request = sieve->request;
    const struct catalog *catalog = sieve->catalog;

    return (!request->pid || catalog_process(catalog, stack->process)->pid == request->pid) &&
           (!request->thread || is_thread(catalog, stack, sieve->thread, request->thread)) &&
           (!request->scope || catalog_scope_is(catalog, stack->scope, request->scope));
}

bool sieve_focuses(struct sieve *sieve, const struct stack *stack)
{
    if (!sieve->request->focus)
        return true;
    catalog_calls(sieve->catalog, stack, &sieve->calls);
    array_each (call, &sieve->calls.list) {
        const char *name = catalog_name(sieve->catalog, call->source.function);
        signed char *verdict = &sieve->verdicts[call->source.function];

        if (!*verdict)
            *verdict = regexec(sieve->request->focus, name, 0, NULL, 0) ? -1 : 1;
        if (*verdict > 0)
            return true;
    }
    return false;
}

bool sieve_suppresses(struct sieve *sieve, const struct stack *stack)
{
    return suppressor_match(sieve->suppressor, stack);
}
