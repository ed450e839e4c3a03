/* Calls each function of forwarder.c. */
#include "../target.h"

#define CALLS 10

static void *volatile sink;

SITE void by_malloc(void)
{
    sink = malloc(100);
}

SITE void by_calloc(void)
{
    sink = calloc(2, 1000);
}

SITE void by_realloc(void)
{
    sink = realloc(sink, 30000);
}

SITE void followed(void)
{
    for (int i = 0; i < CALLS; i++) {
        by_calloc();
        by_malloc();
        by_malloc();
        by_realloc();
    }
}

SITE void escaping(void)
{
    for (int i = 0; i < CALLS; i++)
        sink = valloc(100);
    free(NULL);
    /* No probe follows this one. */
    sink = valloc(100);
    _exit(0);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(followed), SCENARIO(escaping),
                                                END_OF_SCENARIOS};

    (void)count;
    return play(arguments, scenarios);
}
