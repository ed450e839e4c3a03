/* The traced processes, and the programs that they run. */
#pragma once

#include "process/process_code.h"
#include "process/program_name.h"
#include "trace/context.h"
#include "trace/processes/process_parts.h"

/* A pid, through all its execs. */
struct traced_process {
    struct trace_context *context;
    struct process_table *table;
    uint32_t slot;
    int pidfd;
    struct process_code target;
    struct process_state *state; /* shared with BPF */
    uint32_t program;            /* the current one; 0 before a launched command's exec */
    bool is_named;               /* by -p or as the command */
    bool exited;
    bool awaits_update;
    bool has_forked;
    bool is_paused;                  /* as of the epoch that is being drained */
    bool awaits_start;               /* --late-start keeps its heap probes out until then */
    bool has_unread_blocks;          /* in the open epoch */
    struct module_list expected;     /* held until the launched command has mapped them */
    struct descriptors cpu_samplers; /* unless its children inherit them */

    /* These two change only through attach/modes.h. */
    enum heap_mode mode;      /* of the open epoch; never HEAP_AUTO */
    enum heap_mode next_mode; /* from the next cut on */
    uint64_t mode_began_ns;
    uint64_t attached_ns; /* when a child's probes came, if they were to stay */
    struct overhead_totals totals;

    /* Each of these is kept by the module that is named. */
    struct process_mappings mappings;   /* processes/mappings.c */
    struct process_plans plans;         /* processes/plans.c */
    struct process_links *links;        /* attach/links.c */
    struct growth_probes growth;        /* attach/heap_probes.c */
    struct page_watcher page_watcher;   /* attach/page_watch.c */
    struct watchpoints watchpoints;     /* attach/watchpoints.c */
    struct trigger_probes triggers;     /* attach/trigger_probes.c */
    struct sweeps sweeps;               /* attach/fork_sweeps.c */
    struct attachment attachment;       /* attach/attachment.c */
    struct overhead overhead;           /* attach/overhead.c; the scheduler steers its budget */
    struct window window;               /* schedule/window.c */
    struct window_length window_length; /* schedule/window_length.c */
    struct effort effort;               /* schedule/effort.c */
    struct aims aims;                   /* schedule/aims.c */
    struct window_scale scale;          /* schedule/window_scale.c */
    struct own_schedule schedule;       /* schedule/per_process.c */
    struct auto_mode auto_mode;         /* schedule/auto_mode.c */
    struct mallctl_limit mallctl_limit; /* schedule/mallctl_limit.c */
    struct bursts bursts;               /* schedule/bursts.c */
};

/* What a process runs from one exec to the next. It is what the recording calls a process. */
struct traced_program {
    uint32_t id;
    uint32_t parent;
    struct traced_process *process;
    struct program_name name;
    char *command_line; /* as last read, since the process may be gone when it is defined again */
    char *cgroup;
    bool from_start;
    bool late; /* it ran before its probes were in place */
    bool has_no_allocator;
    bool has_guessed_size;
    uint64_t began_ns;
    uint32_t first_epoch;
    uint32_t last_epoch;  /* 0 while it runs */
    uint32_t reset_epoch; /* the latest that ended in a prof.reset */

    int64_t live_blocks;
    int64_t live_actual;
    struct survivors *survivors;    /* NULL until there can be any */
    struct overhead_totals drained; /* the part of its process's totals that is past */
    uint32_t active_epoch;          /* the latest with a count */
    struct memory_use memory;
    double growth_rate; /* of its anonymous memory, lately, in bytes a second */
    bool is_being_scanned;
    uint64_t scan_cost_ns; /* that no epoch has stated yet */

    struct program_runtimes runtimes; /* processes/runtimes.c */
    struct program_stacks stacks;     /* events/stacks.c */
    struct sampled_calls calls;       /* events/sampled_calls.c */
    struct mapped_counts *mapped;     /* events/mapped_counts.c; NULL until it has any */
    struct page_samples *pages;       /* events/page_events.c; likewise */
    struct program_watch *watch;      /* schedule/object_watch.c; likewise */
    struct program_part part;         /* drain/parts.c */
};

struct process_table {
    struct trace_context *context;
    /* Handling events can add to this, so a loop that may do so goes by index. */
    ARRAY(struct traced_process *) list;
    struct traced_process *by_slot[MAX_PROCESSES];
    struct table by_pid;   /* struct traced_process *, while it runs */
    struct table programs; /* struct traced_program by id; handling events can move them */
    ARRAY(struct traced_process *) to_update;
    struct modules modules;
    struct unwind_tables *unwind_tables;
    int64_t dead_blocks; /* of forgotten programs, still in the block table */

    /* Each of these is private to the module that defines it. */
    struct shared_mappings *mappings;
    struct trigger_files *trigger_files;
};

void process_table_init(struct process_table *processes, struct trace_context *context);
/* It must be empty. */
void process_table_free(struct process_table *processes);
/* Its exit wakes the capture thread, with the process as the data of the epoll event. */
struct traced_process *process_new(struct process_table *processes, pid_t pid, uint32_t slot);
/* After its exit, since another process can get the pid. */
void process_forget_pid(struct traced_process *process);
/* The caller takes it off the list. */
void process_free(struct traced_process *process);
/* Has its mappings and probes brought up to date when events are next handled. */
void process_request_update(struct traced_process *process);
/* Whether its mode keeps the heap probes in place all the time. */
bool process_probes_stay(const struct traced_process *process);
/* Whether its probes stop trapping within a few milliseconds of a detach. */
bool process_detaches_quickly(const struct traced_process *process);

/* These give NULL for one that has not begun, or has been forgotten. */
struct traced_program *program_by_id(const struct process_table *processes, uint32_t id);
struct traced_program *program_of(const struct traced_process *process);
