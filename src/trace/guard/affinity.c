#include "trace/guard/affinity.h"

#include <string.h>
#include <unistd.h>

void affinity_pin(pid_t thread, int cpu)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(thread, sizeof(one), &one);
}

void affinity_allow_all_cpus(pid_t thread)
{
    cpu_set_t all;

    memset(&all, 0xff, sizeof(all));
    sched_setaffinity(thread, sizeof(all), &all);
}

static bool is_among(const struct pids *threads, pid_t wanted)
{
    array_each (thread, &threads->list)
        if (*thread == wanted)
            return true;
    return false;
}

void affinity_unpin_all(const struct pids *staying)
{
    struct pids threads = {0};

    proc_threads(getpid(), &threads);
    array_each (thread, &threads.list)
        if (!is_among(staying, *thread))
            affinity_allow_all_cpus(*thread);
    array_free(&threads.list);
}

static void move(pid_t thread, int cpu, struct moved_threads *moved)
{
    cpu_set_t before, others;

    if (sched_getaffinity(thread, sizeof(before), &before) || !CPU_ISSET(cpu, &before))
        return;
    others = before;
    CPU_CLR(cpu, &others);
    if (!CPU_COUNT(&others))
        CPU_SET(sched_getcpu(), &others);
    if (!sched_setaffinity(thread, sizeof(others), &others))
        *array_add(&moved->list) = (struct moved_thread){thread, before, others};
}

struct moved_threads affinity_avoid_cpu(int cpu, pid_t memtrace, const struct pids *staying)
{
    struct moved_threads moved = {0};
    struct pids threads = {0};

    proc_threads(getpid(), &threads);
    proc_threads(memtrace, &threads);
    array_each (thread, &threads.list)
        if (!is_among(staying, *thread))
            move(*thread, cpu, &moved);
    array_free(&threads.list);
    return moved;
}

void affinity_restore(struct moved_threads *moved)
{
    array_each (thread, &moved->list) {
        cpu_set_t now;

        /* It may have been pinned for a request, and have undone that itself. */
        if (!sched_getaffinity(thread->id, sizeof(now), &now) && CPU_EQUAL(&now, &thread->given))
            sched_setaffinity(thread->id, sizeof(thread->cpus), &thread->cpus);
    }
    array_free(&moved->list);
}
