/* Keeps our own threads off the CPUs of a target. */
#pragma once

#include "process/proc.h"

#include <sched.h>

struct moved_thread {
    pid_t id;
    cpu_set_t cpus;
    cpu_set_t given;
};

struct moved_threads {
    ARRAY(struct moved_thread) list;
};

/* A real-time thread wakes on the CPU that it last had, or on any other if a second one is there.
 * Either way it displaces the target, even beside an idle CPU. So threads that take turns are kept
 * on one CPU. `thread` is 0 for the caller. */
void affinity_pin(pid_t thread, int cpu);
void affinity_allow_all_cpus(pid_t thread);
/* Unpins this process's threads, but for `staying`. */
void affinity_unpin_all(const struct pids *staying);

/* For a target's thread that is held. It spins and may not be preemptible. One of ours that was
 * given its address-space lock on that CPU would keep it until the hold runs out, and the restore
 * would wait behind it. Moves the threads of the guard and of memtrace, but for `staying`. */
struct moved_threads affinity_avoid_cpu(int cpu, pid_t memtrace, const struct pids *staying);
/* Gives them their CPUs back, and frees the list. */
void affinity_restore(struct moved_threads *moved);
