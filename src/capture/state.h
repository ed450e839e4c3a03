/* What the parts of capture share. After capture_start, all of it belongs to the capture thread. */
#ifndef MEMTRACE_CAPTURE_STATE_H
#define MEMTRACE_CAPTURE_STATE_H

#include "capture.h"
#include "kernel.h"
#include "unwinder.h"

#include <pthread.h>

/* A pid, through all its execs. */
struct process {
    uint32_t slot;
    int pidfd;
    struct target target;
    struct process_state *state;
    struct descriptors log_events;
    uint32_t image; /* the current one; 0 before a launched command's exec */
    bool exited;

    struct probe_plans plans;
    struct descriptors links;
    struct module_list expected; /* held until the launched command has mapped them */
    uint64_t replan_until_ns;    /* after an exec, new libraries may bring another allocator */
    uint64_t free_children_ns;   /* when to take the breakpoints out of new children, or 0 */

    bool maps_wanted;
    uint64_t maps_debt_ns; /* reading /proc/PID/maps is paid off by this time */
};

/* One program that a process runs. It is what the recording calls a process. */
struct image {
    uint32_t id;
    struct process *process;
    uint32_t first_epoch;
    uint32_t last_epoch; /* 0 while it runs */
    int64_t live_blocks;
    int64_t live_actual;
    size_t position; /* in the processes of the epoch that is being drained, plus one */
    struct epoch_totals totals;
};

/* A stack id of the kernel's. */
struct known_stack {
    uint32_t stack;
    uint32_t image;
    int64_t live_blocks;
    uint32_t last_drain; /* in which it was used */
    bool withdrawn;      /* from the kernel's list of sent stacks */
};

struct stacks {
    struct table known;      /* struct known_stack by the kernel's id */
    struct table by_content; /* the recording's id by a hash of the definition */
    struct table copies;     /* struct stack_copy by provisional id */
    struct stack_event *unfinished;
    uint32_t last_id;
    size_t new_since_drain;
};

/* Closed epochs on their way to the main thread. */
struct handover {
    pthread_mutex_t lock;
    pthread_cond_t ready;
    ARRAY(struct epoch) epochs;
    bool done;
    int result;
};

struct capture {
    struct capture_options options;
    struct kernel kernel;
    struct ring_buffer *ring;
    struct maplog *maplog;
    struct modules modules;
    struct unwind_tables *tables;
    struct stacks stacks;
    int epoll_fd;
    int stop_fd;

    ARRAY(struct process *) processes;
    struct process *by_slot[MAX_PROCESSES];
    struct table by_pid; /* struct process *, while it runs */
    struct table images; /* struct image by id */
    uint32_t last_list;
    ARRAY(uint64_t) stale_lists; /* as process_state.mappings; deleted once no program reads them */

    struct epoch open; /* collects definitions and losses until it is closed */
    ARRAY(struct counter_event) spilled;
    ARRAY(struct block_event) gone;
    uint64_t reported_losses[LOSS_COUNT];
    uint64_t counts_lost_before_rebase;
    int64_t dead_blocks; /* of ended programs, still in the block table */
    uint32_t drains;
    uint32_t last_drained;
    uint64_t start_ns;
    uint64_t last_cut_ns;
    uint64_t log_read_ns;
    uint64_t preload_until_ns;
    uint64_t read_until_ns;

    pthread_t thread;
    bool started;
    struct handover handover;
};

/* processes.c */
int process_add(struct capture *capture, pid_t pid, struct process **out, struct error *error);
struct image *image_find(const struct capture *capture, uint32_t id);
/* Makes the process's current program known, from `epoch` on. `name` may be NULL. */
void image_begin(struct capture *capture, struct process *process, uint32_t id, uint32_t epoch,
                 const char *name);
void process_note_exec(struct capture *capture, struct process *process,
                       const struct process_event *event);
void process_note_exit(struct capture *capture, struct process *process);
/* Forgets the images whose last epoch is drained, and the processes that have none left. */
void processes_sweep(struct capture *capture);
void processes_free(struct capture *capture);

/* mappings.c */
void mappings_read_log(struct capture *capture);
/* Reads /proc/PID/maps unless that has lately cost too much. Returns whether it did. */
bool mappings_reread(struct capture *capture, struct process *process);
/* Gives the kernel what has changed. Returns whether anything had. */
bool mappings_publish(struct capture *capture, struct process *process);
void mappings_delete_stale(struct capture *capture);
struct unwind_tables *mappings_new_tables(struct capture *capture);
/* Loads unwind tables ahead of their use, and reorders the list. */
void mappings_preload(struct capture *capture, struct module_list *modules);

/* probes.c */
/* Adds plans for the allocators among `modules` that the process has no plan for. */
int probes_plan(struct capture *capture, struct process *process, const struct module_list *modules,
                struct error *error);
int probes_attach(struct capture *capture, struct process *process, struct error *error);
void probes_detach(struct capture *capture, struct process *process);
/* Follows new libraries and children. Returns when it wants to run again, or UINT64_MAX. */
uint64_t probes_tend(struct capture *capture, struct process *process, bool mappings_changed);
/* The allocators' names, which the caller frees. */
char *probes_describe(const struct process *process);

/* stacks.c */
void stacks_init(struct stacks *stacks);
void stacks_free(struct stacks *stacks);
void stacks_take_page(struct capture *capture, const struct stack_page_event *page);
void stacks_take(struct capture *capture, struct process *process, const struct stack_event *event,
                 size_t size);
/* NULL for an id that the kernel never defined. Valid until the next call into stacks.c. */
struct known_stack *stacks_use(struct capture *capture, uint64_t id);
void stacks_sweep(struct capture *capture);

/* events.c */
int events_open(struct capture *capture);
/* Handles the events that are in the ring now, and brings the kernel's mappings up to date.
 * Returns when it wants to run again at the latest. */
uint64_t events_handle(struct capture *capture);
/* Also waits for the events of the programs that are running now. */
void events_handle_all(struct capture *capture);

/* drain.c */
/* Closes the open epoch and moves all that belongs to it into `out`. */
int drain_epoch(struct capture *capture, struct epoch *out);

#endif
