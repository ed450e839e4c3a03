/* What the thread that scans and the capture thread tell each other. They share no lock, so a scan
 * that is preempted never holds up the capture. */
#pragma once

#include "trace/schedule/scheduler.h"

#include <stdatomic.h>

/* In bytes a second. An average of the growth never quite falls back to 0. */
#define LEAST_GROWTH_RATE 1024

struct scan_link {
    struct event_reader *events;
    struct scheduler *scheduler;
    int wake_fd; /* of the capture thread */

    _Atomic(struct scan_request *) request; /* that waits for the capture thread */
    _Atomic uint64_t cost_ns;               /* that it has not taken yet */
    _Atomic uint64_t closed_ns;             /* or 0 */

    /* The capture thread sets these while the other waits. */
    uint32_t program;    /* that is being scanned, or 0 */
    uint32_t last_epoch; /* that ended before its scan began */
};

/* ---- For the capture ---- */

void scan_link_init(struct scan_link *link, struct event_reader *events,
                    struct scheduler *scheduler, int wake_fd);
/* Takes the cost so far, and answers the request if there is one. Never within a drain. */
void scan_link_serve(struct scan_link *link);
/* Comes before the last cut. All requests fail from then on. It may come again. */
void scan_link_close(struct scan_link *link);

/* ---- For any thread, once the capture has started ---- */

bool scan_link_is_closed(const struct scan_link *link);
/* The time since the recording's start. It stands still once the link is closed. */
uint64_t scan_link_time(const struct scan_link *link);

/* ---- For the thread that scans. Those that give a bool wait for the capture thread. ---- */

struct scan_candidate {
    uint32_t process; /* its id in the recording */
    pid_t pid;
    uint64_t memory;    /* anonymous, with swap, at the latest cut; 0 before the first */
    double growth_rate; /* in bytes a second */
};

struct scan_candidates {
    ARRAY(struct scan_candidate) list;
};

/* Of a whole machine, only the processes that grow are candidates. */
bool scan_link_list(struct scan_link *link, struct scan_candidates *out);
/* Fails if the process has exited or run another program by now. */
bool scan_link_begin(struct scan_link *link, uint32_t process);
/* For the scan that has begun. */
void scan_link_charge(struct scan_link *link, uint64_t cost_ns);
/* Ids of stacks that the scan was given stay defined up to the first epoch that ends after this. */
bool scan_link_end(struct scan_link *link);

/* Runs `answer` on the capture thread. Returns false if the link is closed. */
bool scan_link_ask(struct scan_link *link, void (*answer)(struct scan_link *link, void *context),
                   void *context);
