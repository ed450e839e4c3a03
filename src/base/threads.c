#include "base/threads.h"

#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Longer than the kernel's own, which is all that counts. */
#define LONG_SLICE_NS (4 * NS_PER_MS)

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

void thread_give_way(void)
{
    /* struct sched_attr, which glibc 2.36 lacks. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {sizeof(attributes), SCHED_BATCH,
                    .nice = getpriority(PRIO_PROCESS, (id_t)gettid()), .runtime_ns = LONG_SLICE_NS};

    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}
