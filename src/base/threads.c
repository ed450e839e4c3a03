#include "base/threads.h"

#include <string.h>
#include <time.h>

sigset_t threads_block_signals(void)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

void threads_restore_signals(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *error)
{
    sigset_t before = threads_block_signals();
    int code = pthread_create(thread, NULL, run, context);

    threads_restore_signals(&before);
    return code ? error_set(error, -code, "cannot start a thread: %s", strerror(code)) : 0;
}

void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t time_ns)
{
    struct timespec until = {(time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S)};

    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}
