/* What single modules keep for each traced process and program. */
#pragma once

#include "base/descriptors.h"
#include "model/epoch.h"
#include "process/proc.h"
#include "runtime/hotspot/live_jvm.h"
#include "runtime/python/python.h"
#include "trace/estimate/budget.h"
#include "trace/estimate/watched_objects.h"
#include "trace/estimate/work_counters.h"
#include "trace/plan/probe_plans.h"

/* All but the first are about the readings of /proc/PID/maps. */
struct process_mappings {
    struct descriptors log_events;
    bool wanted;
    uint32_t changes_read; /* the kernel's count of changes at the latest */
    uint64_t cost_ns;      /* of the latest */
    uint64_t debt_ns;      /* they are paid off by this time */
};

struct process_plans {
    struct probe_plans heap;
    struct probe_plans growth; /* for the paths by which the heap grows */
    size_t gaps[2];            /* how many have been told, of each of those */
    uint64_t files_key; /* a hash of the files that they were made for, if they can be shared */
};

struct growth_probes {
    struct descriptors samplers; /* of page faults */
    bool samplers_failed;
};

struct cost_reading {
    uint64_t time_ns;
    uint64_t cost_ns;
};

struct page_watcher {
    struct descriptors samplers; /* of page faults */
    size_t step;                 /* of their period */
    struct cost_reading faults;  /* its time is 0 until the watch has begun */
    struct cost_reading mappings;
    double debt_ns;     /* what mappings have cost beyond their part of the budget */
    uint64_t rested_ns; /* when they are to be watched again, or 0 */
    unsigned rests;
    bool has_ended;
};

struct watchpoints {
    uint32_t number;                          /* as `process_state.object_watch` */
    uint64_t group;                           /* the guard's */
    struct descriptors events[WATCHED_WORDS]; /* one for each thread that it had */
};

struct trigger_probes {
    ARRAY(uint32_t) files; /* indexes of those that it has probes in */
    bool ignores_mallctl;
};

struct sweeps {
    uint64_t due_ns;      /* of the next, or 0 */
    uint64_t earliest_ns; /* for one that can wait */
};

struct attachment {
    uint64_t missing_files;    /* as plans_missing_files gave it after the latest planning */
    uint64_t allocator_due_ns; /* after an exec, when it should have an allocator; or 0 */
    uint32_t replanned_for;    /* the latest program for which the older plans were dropped */
};

struct cpu_load {
    /* Lately, as shares of the time: on a CPU, and waiting for one. */
    double running;
    double waiting;
    double own;      /* memtrace's time on a CPU */
    double capacity; /* the work that it could do in a second, in seconds */
};

struct overhead {
    struct budget budget;
    pid_t credit_from; /* the parent whose credit it shares, or 0 */

    /* As of the last measurement. */
    uint64_t measured_ns;
    uint64_t cpu_ns;
    uint64_t own_cpu_ns;
    struct scheduling scheduling;
    struct cpu_load load;
    double switch_rate; /* how often a second its threads come onto a CPU */

    /* As of the last accounting. */
    uint64_t accounted_ns;
    uint64_t spent_ns;
    uint64_t sampler_ns;
    uint64_t stated_ns;  /* the part of its total cost that windows do not pay for */
    double recent_share; /* of the time, that the probes took just before it */

    uint64_t detach_paid_ns; /* up to when a slow detach has been paid for, or 0 */
    double detach_share;     /* of the time, that it costs */
};

/* The slowdown is cost over work. */
struct overhead_totals {
    uint64_t cost_ns;
    uint64_t work_ns;
    uint64_t windows;
};

/* A process's latest window, and what the earlier ones have shown. */
struct window {
    bool is_open;
    bool is_full; /* its cost ends its recording, unless the clock has done so */
    bool failed;  /* it had no probes, or lost them */
    bool owes_fixed_cost;
    uint64_t opened_ns;
    uint64_t due_ns;  /* of its next stage */
    uint64_t ends_ns; /* when its recording does, at the latest */
    uint64_t allowance_ns;
    uint64_t spent_at_open_ns;
    uint64_t descendants_at_open_ns;
    uint64_t cost_at_open_ns;
    uint64_t stall_ns;
    uint64_t covered_until_ns;
    uint64_t checked_ns; /* the survivors */
    uint64_t check_due_ns;
};

/* Lately, of one window. */
struct window_length {
    double stalled_threads; /* on average, while it recorded */
    double overrun_ns;      /* what it cost a thread after its alarm */
    uint64_t fixed_cost_ns; /* beside its stall; the less of the last two */
    uint64_t last_fixed_cost_ns;
    unsigned cuts; /* windows in a row that met a burst too long for a short one */
    unsigned long_windows_left;
    unsigned long_windows; /* so far, of those that were not aimed */
};

struct effort {
    uint32_t program;
    uint64_t needed_ns; /* when windows last had something to find */
    uint64_t memory;    /* at its latest step up */
    bool growth_is_explained;
};

/* What the scans of a program ask of its windows. */
struct aims {
    uint32_t program;
    struct size_range sizes[AIMED_RANGES];
    unsigned turns;                /* that have ended since they began to ask */
    uint64_t turn_ns;              /* what the windows of the present one have cost */
    bool is_in_turn;               /* the open window counts for it */
    uint64_t calls[AIMED_ENTRIES]; /* of each entry point, in windows that were aimed at sizes */
    uint64_t all_calls;
    uint32_t busy_entries;   /* a bit for each that is not rare */
    uint32_t called_entries; /* for each that any aimed window has seen called */
    uint32_t idle_entries; /* for the others, once windows of the rare ones have seen enough work */
    uint64_t rare_cpu_ns;  /* the process's CPU time in those */
    uint64_t cpu_at_open_ns;
    uint64_t rare_until_ns; /* the end of the time that windows of the rare ones stand for */
};

/* What gives a process's windows their weights. */
struct window_scale {
    uint32_t program; /* that all this is of */
    struct pace pace;
    struct work_counters counters;
    bool is_searching; /* for counters */
    uint64_t lent_ns;  /* to its budget, for the first search */
    unsigned search_wait;
    unsigned windows_to_search;

    uint64_t since_ns;           /* when the measuring began; 0 once a window has been weighed */
    uint64_t cpu_ns;             /* as last read */
    double cpu_before_ns;        /* since the latest window that was weighed */
    struct pace_counts counts;   /* before the open window */
    struct pace_work at_reading; /* of the counters, at its start */
    struct pace_work between_readings;

    /* For the time after the last window. The first two are sums in which older windows fade. */
    struct sample_weight weighed_hits;
    double weighed_cpu_ns;
    double kept_hits; /* of the window whose calls are kept, or 0 */
};

/* Windows that follow each other under one budget. */
struct window_series {
    uint64_t due_ns; /* of the next window, unless a pause is owed */
    bool owes_pause; /* since a window was last due */
};

struct own_schedule {
    struct window_series series; /* its `due_ns` is 0 until the first window is scheduled */
    uint64_t work_at_alarm_ns;   /* when the alarm was last set between windows */
    uint64_t rested_ns;          /* until when a lesser effort has put off the next window */
    bool told_of_pause;
};

struct auto_mode {
    uint64_t quiet_since_ns; /* since when every window would have fitted the budget, or 0 */
    unsigned doublings;      /* of how long that must last before exact tracing is tried again */
};

struct mallctl_limit {
    uint64_t checked_ns;
    uint64_t cost_ns; /* as of then */
    uint64_t back_ns; /* when the probes may return, if they were taken out */
};

struct bursts {
    struct descriptors switches; /* none before the first */
    bool refused;
    uint64_t began_ns;   /* of the one that is on, or 0 */
    uint64_t covered_ns; /* the time up to which those so far stand for */
    uint64_t due_ns;
    uint64_t counted_cpu_ns; /* the process's CPU time that samples have been given */
};

struct program_runtimes {
    uint64_t files_key;         /* a hash of the files and their places, as last looked at */
    struct python python;       /* holds its object */
    struct live_jvm *jvm;       /* or NULL */
    const char *missing_frames; /* static, or NULL */
};

struct watched_block {
    uint64_t since_ns;
    uint64_t written_ns; /* when `writes` was last seen to have risen */
    uint32_t writes;
    unsigned size_class;
    enum object_layout layout;
};

struct program_watch {
    struct watch_aims aims;
    struct watched_block blocks[WATCHED_WORDS];
    struct watched_list unscanned; /* until a scan takes them */
    struct table lives;            /* by the recording's id of a stack */
    uint8_t horizon_halvings[POOLED_CLASSES];
    double credit_ns;
    uint64_t accounted_ns;
    uint64_t cost_ns; /* as of then */
    uint64_t due_ns;
    bool has_failed;
};

struct program_stacks {
    struct table heap;    /* the recording's ids by a hash of the definition */
    struct table samples; /* likewise, for the stacks that cannot be the heap's */
    struct table threads; /* a hash of each one's name, as it was last defined */
};

struct sampled_calls {
    ARRAY(struct sampled_call) list; /* until they are drained */
    size_t weighed;                  /* the rest are of the open window */
    ARRAY(struct sampled_call) kept; /* of a recent window, to stand for the end of the run */
};

struct program_part {
    size_t position;     /* in the processes of the epoch in hand, plus one */
    enum heap_mode mode; /* of its previous epoch */
    bool has_ended;      /* in an epoch that has been drained */
    bool late_is_counted;
    uint64_t memory_ns;            /* when its use of memory was last read */
    struct memory_use last_memory; /* for the run's last epoch, if it has been read */
};
