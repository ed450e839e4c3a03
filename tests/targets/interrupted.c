/* Programs that a return probe would kill. */
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "lives.h"

#define STACK_BYTES (1 << 20)
#define ROUND_SIGNALS 3
#define NESTED_CALLS 50

static void *volatile sink;
static volatile sig_atomic_t was_signalled;

static void *map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(memory != MAP_FAILED);
    return memory;
}

static void mask_timer(int how)
{
    sigset_t timer;

    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    REQUIRE(!pthread_sigmask(how, &timer, NULL));
}

#define SS_AUTODISARM (1U << 31)

static void (*thread_work)(void);

static void *run_thread(void *signal_stack)
{
    stack_t stack = {signal_stack, getenv("AUTODISARM") ? (int)SS_AUTODISARM : 0, STACK_BYTES};

    REQUIRE(!sigaltstack(&stack, NULL));
    mask_timer(SIG_UNBLOCK);
    thread_work();
    return NULL;
}

/* Runs `work` on a thread whose signal stack lies above its own. */
static void run_under_signal_stack(void (*work)(void), void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART};
    char *stacks = map(2 * (size_t)STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;

    thread_work = work;
    mask_timer(SIG_BLOCK);
    REQUIRE(!sigaction(SIGALRM, &action, NULL));
    REQUIRE(!pthread_attr_init(&attributes));
    REQUIRE(!pthread_attr_setstack(&attributes, stacks, STACK_BYTES));
    REQUIRE(!pthread_create(&thread, &attributes, run_thread, stacks + STACK_BYTES));
    REQUIRE(!pthread_join(thread, NULL));
}

/* Most of a traced loop's time goes on its traps, so most signals arrive within a probed call. */
static void until_signalled(void (*step)(void))
{
    for (int i = 0; i < ROUND_SIGNALS; i++) {
        was_signalled = false;
        REQUIRE(!setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 500}, NULL));
        while (!was_signalled)
            step();
    }
}

/* A request that fails at once touches none of the allocator's state, so it is safe at any time. */
SITE void map_briefly(void)
{
    static volatile size_t too_much = SIZE_MAX;

    REQUIRE(!malloc(too_much));
    REQUIRE(!munmap(map(STACK_BYTES), STACK_BYTES));
}

SITE void allocate_briefly(void)
{
    free(forget(NOTE(malloc(64), 64)));
}

ALLOCATING_SITE(kept, 100)

/* ---- The handler maps memory while the thread allocates ---- */

static void mapping_handler(int signal)
{
    (void)signal;
    map_briefly();
    was_signalled = true;
}

SITE void allocating_round(void)
{
    kept();
    until_signalled(allocate_briefly);
}

SITE void allocating_thread(void)
{
    repeat(allocating_round);
}

SITE void handler_maps(void)
{
    run_under_signal_stack(allocating_thread, mapping_handler);
}

/* ---- The handler allocates while the thread maps memory ---- */

static void allocating_handler(int signal)
{
    (void)signal;
    allocate_briefly();
    was_signalled = true;
}

SITE void mapping_round(void)
{
    kept();
    until_signalled(map_briefly);
}

SITE void mapping_thread(void)
{
    repeat(mapping_round);
}

SITE void handler_allocates(void)
{
    run_under_signal_stack(mapping_thread, allocating_handler);
}

/* ---- Both call a pool, the handler from within the thread's call ---- */

SITE void *pool_take(size_t size, bool is_interrupted)
{
    static char pool[4096];
    static size_t used;

    if (is_interrupted)
        REQUIRE(!raise(SIGALRM));
    used += size;
    return pool + used - size;
}

SITE void taking_handler(int signal)
{
    (void)signal;
    sink = pool_take(7, false);
}

SITE void taking_thread(void)
{
    for (int i = 0; i < NESTED_CALLS; i++)
        sink = pool_take(30, true);
}

SITE void handler_takes(void)
{
    run_under_signal_stack(taking_thread, taking_handler);
}

/* ---- Only the C library may make system calls, as under Wine ---- */

static int allow_only_libc(struct dl_phdr_info *file, size_t size, void *selector)
{
    (void)size;
    for (int i = 0; strstr(file->dlpi_name, "/libc.so") && i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            return !prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON,
                          file->dlpi_addr + segment->p_vaddr, segment->p_memsz, selector);
    }
    return 0;
}

SITE void dispatched_round(void)
{
    kept();
    map_briefly();
}

SITE void dispatch(void)
{
    static char selector = SYSCALL_DISPATCH_FILTER_BLOCK;

    REQUIRE(dl_iterate_phdr(allow_only_libc, &selector));
    repeat(dispatched_round);
    selector = SYSCALL_DISPATCH_FILTER_ALLOW;
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(handler_maps),  SCENARIO(handler_allocates),
        SCENARIO(handler_takes), SCENARIO(dispatch),
        END_OF_SCENARIOS,
    };

    (void)count;
    return play(arguments, scenarios);
}
