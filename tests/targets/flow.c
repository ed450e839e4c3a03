/* Threads and stacks that come and go in unusual ways. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "lives.h"

ALLOCATING_SITE(in_orphan, 100)
ALLOCATING_SITE(in_short_thread, 200)
ALLOCATING_SITE(in_coroutine, 300)
ALLOCATING_SITE(after_jump, 400)

/* ---- The main thread exits first ---- */

static pthread_t main_thread;

SITE void warming_up(void)
{
    memset(malloc(50), 1, 50);
}

SITE void *orphan(void *unused)
{
    REQUIRE(!pthread_join(main_thread, NULL));
    await_test();
    repeat(warming_up);
    repeat(in_orphan);
    close_ledger();
    exit(0);
    return unused;
}

SITE void main_exits(void)
{
    pthread_t thread;

    main_thread = pthread_self();
    REQUIRE(!pthread_create(&thread, NULL, orphan, NULL));
    pthread_exit(NULL);
}

/* ---- All threads exit at once ---- */

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* The main thread goes first, and the others take a while. */
SITE void all_exit(void)
{
    pthread_t thread;

    for (int i = 0; i < 500; i++)
        REQUIRE(!pthread_create(&thread, NULL, sleep_for_ever, NULL));
    await_test();
}

/* ---- Short threads ---- */

SITE void *short_thread(void *unused)
{
    in_short_thread();
    return unused;
}

SITE void ten_threads(void)
{
    pthread_t threads[10];

    for (int i = 0; i < 10; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, short_thread, NULL));
    for (int i = 0; i < 10; i++)
        REQUIRE(!pthread_join(threads[i], NULL));
}

SITE void short_threads(void)
{
    for (int i = 0; i < 300; i++)
        ten_threads();
    repeat(ten_threads);
}

/* ---- Coroutines ---- */

#define COROUTINES 3
#define COROUTINE_STACK (64 << 10)

static ucontext_t scheduler, contexts[COROUTINES];

SITE void coroutine(int self)
{
    for (;;) {
        in_coroutine();
        REQUIRE(!swapcontext(&contexts[self], &scheduler));
    }
}

SITE void resume_each(void)
{
    for (int i = 0; i < COROUTINES; i++)
        REQUIRE(!swapcontext(&scheduler, &contexts[i]));
}

SITE void coroutine_new(int self, void *stack)
{
    REQUIRE(!getcontext(&contexts[self]));
    contexts[self].uc_stack = (stack_t){.ss_sp = stack, .ss_size = COROUTINE_STACK};
    makecontext(&contexts[self], (void (*)(void))coroutine, 1, self);
}

SITE void coroutines(void)
{
    static char in_data[COROUTINE_STACK];
    char on_stack[COROUTINE_STACK];

    coroutine_new(0, in_data);
    coroutine_new(1, on_stack);
    coroutine_new(2, malloc(COROUTINE_STACK));
    repeat(resume_each);
}

/* ---- A jump out of a signal handler, and so out of the allocator ---- */

static sigjmp_buf landing;

static void jump_back(int signal)
{
    siglongjmp(landing, signal);
}

/* The fault comes when the result is stored, after the allocator has released its locks. */
SITE void fault_in_allocator(void)
{
    void **volatile nowhere = (void **)8;

    REQUIRE(!posix_memalign(nowhere, 64, 64));
    abort();
}

/* Its frame covers the abandoned call's return address, and leaves that as it was. */
SITE void over_the_remains(void)
{
    volatile char untouched[256];

    untouched[0] = 0;
    after_jump();
    (void)untouched[0];
}

static void (*after_landing)(void);

SITE void jump_once(void)
{
    if (!sigsetjmp(landing, 1))
        fault_in_allocator();
    after_landing();
}

/* More often than the kernel has room for pending return probes. */
static void jump_often(void (*then)(void))
{
    after_landing = then;
    signal(SIGSEGV, jump_back);
    for (int i = 0; i < 200; i++)
        jump_once();
    repeat(jump_once);
}

SITE void jumps(void)
{
    jump_often(after_jump);
}

SITE void jumps_leaving_remains(void)
{
    jump_often(over_the_remains);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(main_exits), SCENARIO(all_exit), SCENARIO(short_threads),
        SCENARIO(coroutines), SCENARIO(jumps),    SCENARIO(jumps_leaving_remains),
        END_OF_SCENARIOS,
    };

    (void)count;
    return play(arguments, scenarios);
}
