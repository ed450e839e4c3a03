/* Decides when windows open and close, so that the slowdown stays within the budget. A policy says
 * who gets them and whose budget pays: see policies.h. */
#pragma once

#include "trace/schedule/window.h"

/* It is the first member of a policy's own state, and `free` frees both. */
struct window_policy {
    /* These do the work of the scheduler's functions of the same names. The first two bring the
     * budgets up to date, and call `scheduler_step` for each series. */
    uint64_t (*tick)(struct window_policy *policy);
    void (*before_cut)(struct window_policy *policy);
    void (*after_cut)(struct window_policy *policy); /* may be NULL */
    /* Opens a series' next window, and gives its process; or NULL if there is none to have it. */
    struct traced_process *(*open)(struct window_policy *policy, struct traced_process *latest);
    /* Closes it, and charges for it. */
    void (*close)(struct window_policy *policy, struct traced_process *process);
    struct windows *windows;
    struct budget *budget; /* that all processes share, or NULL if each has its own */
    void (*note_shared_work)(struct window_policy *policy, uint64_t since_cpu_ns); /* may be NULL */
};

/* What a series of windows may spend. */
struct series_funds {
    struct budget *budget;
    const double *capacity; /* the work that earns credit in a second, in seconds */
    uint64_t allowance_ns;  /* of the next window */
};

/* Moves a series on by one step: a window, its detach, and a pause that pays for both. `latest` had
 * its latest window, or is NULL. Returns when the next step is due. */
uint64_t scheduler_step(struct window_policy *policy, struct window_series *series,
                        struct series_funds funds, struct traced_process *latest, bool must_close);

/* It starts as all zeroes. */
struct scheduler {
    struct windows windows;
    struct window_policy *policy; /* NULL if the heap is not traced */
};

/* Gives the named processes their first modes, and attaches what those need. */
int scheduler_prepare(struct scheduler *scheduler, struct event_reader *events,
                      struct error *error);
/* Counting starts, as of the context's `start_ns`. */
void scheduler_start(struct scheduler *scheduler,
                     struct window_policy *(*new_policy)(struct windows *windows));
/* Does what is due. Returns when it wants to run again. */
uint64_t scheduler_tick(struct scheduler *scheduler);
/* No window spans the end of an epoch. */
void scheduler_before_cut(struct scheduler *scheduler);
/* Once the epoch is drained, makes the changes of mode that were requested. */
void scheduler_after_cut(struct scheduler *scheduler);
/* This thread's CPU time since then has gone to every process alike. */
void scheduler_note_shared_work(struct scheduler *scheduler, uint64_t since_cpu_ns);
/* Closes the window of a process that has exited, if it has one. */
void scheduler_note_exit(struct scheduler *scheduler, struct traced_process *process);
/* States the cost of a scan of the program, and takes it from what the windows may spend. */
void scheduler_charge_scan(struct scheduler *scheduler, struct traced_program *program,
                           uint64_t cost_ns);
void scheduler_free(struct scheduler *scheduler);
