#include "base/cpu_limit.h"

#include <setjmp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define LIMIT_SIGNAL SIGVTALRM

/* Set while this thread is in a call that has a limit. */
static __thread sigjmp_buf *volatile expired;

static void abandon(int number)
{
    (void)number;
    if (expired)
        siglongjmp(*expired, 1);
}

static bool run_until(timer_t timer, void (*run)(void *context), void *context, uint64_t limit_ns)
{
    const struct itimerspec limit = {
        .it_value = {(time_t)(limit_ns / NS_PER_S), (long)(limit_ns % NS_PER_S)}};
    sigjmp_buf start;

    if (sigsetjmp(start, 0)) {
        expired = NULL;
        return false;
    }
    expired = &start;
    timer_settime(timer, 0, &limit, NULL);
    run(context);
    expired = NULL;
    return true;
}

bool run_with_cpu_limit(void (*run)(void *context), void *context, uint64_t limit_ns)
{
    const struct sigaction action = {.sa_handler = abandon, .sa_flags = SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = LIMIT_SIGNAL};
    sigset_t wanted, before;
    timer_t timer;

    event._sigev_un._tid = gettid();
    if (sigaction(LIMIT_SIGNAL, &action, NULL) ||
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        return false;
    sigemptyset(&wanted);
    sigaddset(&wanted, LIMIT_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &wanted, &before);

    bool has_finished = run_until(timer, run, context, limit_ns);
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_finished;
}
