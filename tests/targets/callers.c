/* One function that allocates for several callers, in two steps. In requested bytes:
 *   first step:   supply < parse < request 600; supply < render < request 300, in three blocks;
 *                 render's own 50; supply < descend < descend < descend 20
 *   second step:  straggler 5,000 */
#include "target.h"

static void *volatile kept;

SITE void supply(size_t size)
{
    kept = malloc(size);
}

SITE void parse(void)
{
    supply(600);
}

SITE void render(void)
{
    for (int i = 0; i < 3; i++)
        supply(100);
    kept = malloc(50);
}

SITE void request(void)
{
    parse();
    render();
}

SITE void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        supply(20);
}

SITE void straggler(void)
{
    kept = malloc(5000);
}

SITE void steps(void)
{
    request();
    descend(2);
    await_test();
    straggler();
    await_test();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(steps), END_OF_SCENARIOS};

    (void)count;
    return play(arguments, scenarios);
}
