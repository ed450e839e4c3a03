/* Keeps our own threads off the CPU on which a target's thread is held. That thread spins and may
 * not be preemptible. One of ours that was given the target's address-space lock there would keep
 * it until the hold runs out, and the restore would wait behind it. */
#pragma once

#include "process/proc.h"

#include <sched.h>

struct moved_thread {
    pid_t id;
    cpu_set_t cpus;
};

struct moved_threads {
    ARRAY(struct moved_thread) list;
};

/* Moves the threads of the guard and of memtrace, but for those that must stay. */
struct moved_threads affinity_avoid_cpu(int cpu, const struct pids *staying);
/* Gives them their CPUs back, and frees the list. */
void affinity_restore(struct moved_threads *moved);
