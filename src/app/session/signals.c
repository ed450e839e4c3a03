#include "app/session/signals.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

/* A handler has no other way to its state, and may run on any thread. */
static struct {
    _Atomic(struct capture *) capture;
    atomic_bool requested;
    atomic_int running;
} stop;

static void on_signal(int number)
{
    int saved = errno;
    stop.running++;
    if (number != SIGUSR1)
        stop.requested = true;
    struct capture *capture = stop.capture;
    if (capture && number == SIGUSR1)
        capture_snapshot(capture);
    else if (capture)
        capture_stop(capture);
    stop.running--;
    errno = saved;
}

static void set_handler(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* nohup is obeyed. An ignored SIGINT is not, since a script's shell sets that for every
     * background job, and the script then stops us with it. */
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

void signals_ignore_write_failures(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static void mask_snapshots(int how)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(how, &signals, NULL);
}

void signals_defer_snapshots(void)
{
    mask_snapshots(SIG_BLOCK);
}

void signals_catch(void)
{
    set_handler(on_signal);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

bool signals_ask_to_stop(void)
{
    return stop.requested;
}

void signals_set_capture(struct capture *capture)
{
    stop.capture = capture;
    while (stop.running)
        sched_yield();
    if (capture && stop.requested)
        capture_stop(capture);
    mask_snapshots(capture ? SIG_UNBLOCK : SIG_BLOCK);
}

void signals_release(void)
{
    set_handler(SIG_DFL);
}
