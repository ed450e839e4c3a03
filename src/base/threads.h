/* Threads beside the main one, which alone takes signals. */
#pragma once

#include "base/base.h"

#include <pthread.h>
#include <signal.h>

/* Threads that start between these two, and their own threads, block all signals. */
sigset_t threads_block_signals(void);
void threads_restore_signals(const sigset_t *before);

int thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *error);
/* Waits for the condition, or until that time of `clock_now_ns`. It may return early. */
void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t time_ns);
/* From Linux 6.12, a thread that wakes on the caller's CPU then need not wait for its time slice to
 * end. The caller keeps its share of a busy CPU. */
void thread_give_way(void);
