/* Stacks that are hard to unwind. */
#include <alloca.h>
#include <math.h>
#include <signal.h>
#include <sys/auxv.h>
#include <time.h>

#include "arch/code.h"
#include "arch/stepping.h"
#include "target.h"

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

SITE void at_the_bottom(void)
{
    NOTE(malloc(100), 100);
}

SITE void descend(int levels, void (*then)(void))
{
    if (levels > 1)
        descend(levels - 1, then);
    else
        then();
}

SITE void deep(void)
{
    descend(300, at_the_bottom);
}

SITE void beyond_reach(void)
{
    REQUIRE(malloc(200));
}

SITE void too_deep(void)
{
    descend(5000, beyond_reach);
}

/* Has no unwind data, and leaves no frame pointer to fall back on. */
void undescribed(void (*then)(void));
ASSEMBLY_FUNCTION(undescribed, UNDESCRIBED_BODY);

SITE void no_unwind_data(void)
{
    undescribed(beyond_reach);
}

/* ---- Frames ---- */

/* An over-aligned local beside alloca makes the compiler keep the frame's address in memory. */
SITE void realigned(size_t room, void (*then)(void))
{
    _Alignas(256) char local[256];
    char *more = alloca(room);

    ESCAPE(local);
    ESCAPE(more);
    then();
}

SITE void large(void)
{
    char local[1 << 20];

    ESCAPE(local);
    NOTE(malloc(300), 300);
    at_the_bottom();
}

SITE void odd_frames(void)
{
    realigned(1000, large);
}

/* ---- Signals ---- */

SITE void on_signal(int number)
{
    NOTE(malloc(400 + number), 400 + number);
}

SITE void signal_on_own_stack(void)
{
    struct sigaction action = {.sa_handler = on_signal};

    REQUIRE(!sigaction(SIGUSR1, &action, NULL));
    REQUIRE(!raise(SIGUSR1));
}

SITE void signal_on_other_stack(void)
{
    static char room[1 << 18];
    stack_t stack = {.ss_sp = room, .ss_size = sizeof(room)};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};

    REQUIRE(!sigaltstack(&stack, NULL));
    REQUIRE(!sigaction(SIGUSR2, &action, NULL));
    REQUIRE(!raise(SIGUSR2));
}

/* There is a signal after each instruction, and the handler allocates. So there is a
 * stack through every instruction of a PLT stub, the lazy binder, a prologue or the vDSO. */
#define VDSO_REACH 0x4000

static volatile int steps_left, steps_taken, steps_in_vdso;
static unsigned long vdso;

SITE void on_step(int number, siginfo_t *info, void *context)
{
    mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
    uintptr_t next = step_arrive(registers);

    (void)number;
    (void)info;
    if (steps_left <= 0) {
        step_off(registers);
        return;
    }
    steps_left--;
    steps_taken++;
    steps_in_vdso += next - vdso < VDSO_REACH;
    NOTE(malloc(16), 16);
    step_on(registers);
}

SITE void step_through(void (*function)(void), int limit)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};

    REQUIRE(!sigaction(SIGTRAP, &action, NULL));
    vdso = getauxval(AT_SYSINFO_EHDR);
    steps_taken = 0;
    steps_left = limit;
    STEP_BEGIN();
    function();
    steps_left = 0;
}

/* The only call of floor, an indirect function: it goes through the binder and the resolver. */
SITE void call_unbound(void)
{
    static volatile double value = 2.5;

    value = floor(value);
}

SITE void stepped_plt(void)
{
    step_through(call_unbound, 5000);
    REQUIRE(steps_taken > 100);
    say("plt-steps %d", steps_taken);
}

SITE void read_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

/* The limit matters: the vDSO starts again whenever the clock has ticked meanwhile. */
SITE void stepped_vdso(void)
{
    read_clock();
    step_through(read_clock, 200);
    REQUIRE(steps_in_vdso > 0);
    say("vdso-steps %d", steps_taken);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(deep),
        SCENARIO(too_deep),
        SCENARIO(no_unwind_data),
        SCENARIO(odd_frames),
        SCENARIO(signal_on_own_stack),
        SCENARIO(signal_on_other_stack),
        SCENARIO(stepped_plt),
        SCENARIO(stepped_vdso),
        END_OF_SCENARIOS,
    };

    (void)count;
    return play(arguments, scenarios);
}
