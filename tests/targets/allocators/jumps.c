/* Leaves a scope by each kind of longjmp, jumps within another, and yields from a third. */
#include <setjmp.h>
#include <ucontext.h>

#include "../target.h"

enum way {
    PLAIN,
    BARE,
    WITH_SIGNALS
};

static void *volatile sink;
static sigjmp_buf landing;

SITE void make_inside(void)
{
    sink = malloc(100);
}

SITE void bail_out(enum way way)
{
    make_inside();
    if (way == PLAIN)
        longjmp(landing, 1);
    if (way == BARE)
        _longjmp(landing, 1);
    siglongjmp(landing, 1);
}

/* The paddings keep what comes after the jump from overwriting the scope's return address. */
SITE void enter_deeply(enum way way)
{
    volatile char padding[16384];

    padding[0] = 0;
    bail_out(way);
    padding[1] = padding[0];
}

SITE void allocate_deeply(void)
{
    volatile char padding[65536];

    padding[0] = 0;
    sink = malloc(1 + padding[0]);
}

SITE void recover(enum way way)
{
    if (way != WITH_SIGNALS) {
        if (!_setjmp(landing))
            enter_deeply(way);
    } else if (!sigsetjmp(landing, 1)) {
        enter_deeply(way);
    }
    allocate_deeply();
}

SITE void jumps(void)
{
    for (enum way way = PLAIN; way <= WITH_SIGNALS; way++)
        recover(way);
}

#ifdef __GLIBC__
static jmp_buf yielded;

SITE void job(void)
{
    make_inside();
    if (!_setjmp(yielded))
        _longjmp(landing, 1);
    make_inside();
}

/* The job's stack lies below the one that it yields to. */
SITE void coroutine(void)
{
    static char stack[65536];
    static ucontext_t own, other;

    REQUIRE(!getcontext(&other));
    other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    other.uc_link = &own;
    makecontext(&other, job, 0);
    if (_setjmp(landing))
        _longjmp(yielded, 1);
    REQUIRE(!swapcontext(&own, &other));
}
#endif

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(jumps),
#ifdef __GLIBC__
        SCENARIO(coroutine),
#endif
        END_OF_SCENARIOS,
    };

    (void)count;
    return play(arguments, scenarios);
}
