/* The guard's own decisions: when to take probes out without being asked. */
#pragma once

#include "process/proc.h"
#include "trace/guard/copies.h"

#include <pthread.h>

/* An event that memtrace has to answer. */
struct pending_event {
    struct guard_event event;
    uint64_t until_ns;
};

struct watchdog {
    pthread_mutex_t lock; /* for all the rest */
    struct held_groups groups;
    struct probed_sites sites;
    struct expiry *expiry; /* or NULL, if no probes are kept */
    pid_t memtrace;
    struct control *control;
    int after_protect; /* the program */
    struct descriptors after_protect_link;
    uint64_t after_protect_until_ns;
    struct pids threads; /* the threads that stay on one CPU each */
    int ring_fd;
    struct ring_buffer *ring;
    int timer_fd;
    int descendants;      /* the map */
    struct table pending; /* by the event's type, slot and pid */
    /* memtrace cannot answer while it waits for an attach, and needs a moment after it. */
    uint64_t attaching_until_ns;
};

/* Starts the threads that watch. Returns 0 or a negative errno. */
int watchdog_start(struct watchdog *watchdog);
/* Takes the lock and does what is due. */
void watchdog_tick(struct watchdog *watchdog);
/* Closes a process's links if that thread of it is under a debugger. The caller holds the lock. */
void watchdog_check_debugger(struct watchdog *watchdog, uint32_t slot, pid_t thread);
