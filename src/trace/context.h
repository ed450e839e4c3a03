/* What every layer of tracing works with: the options, the kernel, the guard and the open epoch.
 * After capture_start, this and all the layers belong to the capture thread. */
#pragma once

#include "trace/guard/client.h"
#include "trace/options.h"

struct trace_context {
    struct capture_options options;
    bool lacks_cycles; /* they were asked for */
    struct kernel kernel;
    struct guard *guard; /* NULL if nothing is probed */
    int epoll_fd;        /* on which the capture thread waits */
    unsigned cpus;       /* that are online */
    bool has_cpu_quota;
    clockid_t main_clock; /* of the CPU time of the thread that names and stores */
    uint64_t switch_ns;   /* what the CPU sampler adds to a thread's turn on a CPU */
    uint64_t random;
    int boosts;
    uint64_t watch_trap_ns; /* what a watchpoint's trap costs; 0 until one is needed */

    struct epoch open; /* collects definitions and losses until it is closed */
    bool wants_cut;    /* it is to be closed at once */
    uint64_t start_ns;
    uint64_t last_cut_ns;
    uint32_t last_drained; /* the epoch that was closed then */
    uint32_t drains;
};

/* While the changes add up to more than 0, the capture thread has real-time priority.
 * Where that is refused, it only answers a little later. */
void context_boost_priority(struct trace_context *context, int change);
