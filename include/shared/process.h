/* What BPF and user space both keep for each traced process. */
#pragma once

#include "arch/arch.h"
#include "guard.h"
#include "pace.h"
#include "pages.h"
#include "windows.h"

#define MAX_PROCESSES 4096

/* A pid's hint spares the lookups of its slot and of its ancestor. It is set before either can
 * succeed, and never returns to 0. Pids share hints, so any other value proves nothing. */
#define PID_HINTS (1U << 15)
#define HINT_OF_SLOT(slot) ((slot) + 1)
#define HINT_OF_DESCENDANT HINT_OF_SLOT(MAX_PROCESSES)

/* Which breakpoints the children that were forked since the last sweep have inherited. */
enum sweep_need {
    SWEEP_NOT_NEEDED,
    SWEEP_SOON, /* only those of rare calls */
    SWEEP_NOW,
};

struct descendant {
    __u32 slot; /* of the traced ancestor */
    __u32 process;
    __u64 born_ns;
    __u64 need; /* enum sweep_need */
};

/* What shows the calls by which an allocator gets memory for a large block. */
enum growth_source {
    GROWTH_UNSEEN, /* the allocator has no such calls */
    GROWTH_BY_PROBES,
    GROWTH_BY_HOOKS, /* those of the watch on pages */
};

#define CHECKED_SITES 6
#define PROBED_RANGES 5
#define PROBED_CODE_UNKNOWN 0xffffffffU

/* Mapped into user space. A slot follows a pid through its execs. */
struct process_state {
    __u32 id;         /* a new one at each exec */
    __u32 heap;       /* enum heap_state */
    __u32 generation; /* changes when probes come or go: older pending calls never end */
    __u32 layout;     /* changes when an address changes its meaning */
    __u64 mappings;   /* list number << 32 | length */
    /* BPF counts a change when executable memory differs from `code_pages` in a way that matters.
     * Until user space has caught up with the count, it finishes every walk itself. */
    __u64 code_pages;
    __u32 changes;
    __u32 changes_seen;
    __u32 heap_after_exec;         /* enum heap_state */
    __u32 reports_untracked_frees; /* send the frees of blocks that are not in the table */
    __u32 watches_growth;
    __u32 taken;           /* BPF and user space both take slots, by an atomic exchange */
    __u32 attached_thread; /* the thread through which user space reaches the process */
    __u32 has_lost_code;

    struct aim_state aim;

    /* On a cache line of their own, as every call writes some of them. */
    __s64 live;     /* actual bytes */
    __u64 spent_ns; /* what the probes have cost the process */
    __u64 alarm_ns; /* when that reaches this, user space is woken */
    __u64 watch_ns; /* and when it reaches this, HEAP_STATE_WINDOW turns into HEAP_STATE_WATCH */
    __u64 watch_began;
    __u64 events_begun;
    __u64 events_ended;
    __u64 mallctl_ns; /* the part of `spent_ns` that its traps took */

    __u32 paused;      /* no new blocks or samples are recorded */
    __u32 reset_epoch; /* blocks born up to this one are forgotten */
    __u32 has_triggers;
    __u32 passed_threshold;
    __u64 resumed_ns;
    __u64 reset_ns;
    __u32 burst_factor;    /* its CPU is sampled for one part in so many of the time, or 0 */
    __u32 threads_at_exit; /* beside the main one, that still ran */
    /* When `spent_ns` reaches this, user space has `grace_ns` to set a new one. Otherwise the guard
     * takes the probes out. */
    __u64 limit_ns;
    __u64 grace_ns;
    __u32 exit_status;  /* as from wait, once its last thread has exited */
    __u32 code_changes; /* how often it has copied or made writable probed code */

    /* A sweep takes the breakpoints out of its descendants. */
    __u64 descendants_ns; /* the part of `spent_ns` that they are taken to have lost */
    __u64 sweep_alarm_ns; /* when that reaches this, user space is woken */
    __u64 swept_ns;
    __u64 heap_probed_ns; /* since when its heap probes are in, or 0 */
    __u32 needs_sweep;    /* enum sweep_need */
    /* All code that can have our breakpoints lies in these, if this is still its `id`. It is 0
     * until the first probe. */
    __u32 probed_code_of;
    struct file_piece probed_code[PROBED_RANGES];

    /* Addresses of heap probes. They must still be breakpoints when it exits. */
    __u64 checked_sites[CHECKED_SITES];
    __u32 lost_sites;        /* a bit for each that was not */
    __u32 is_being_debugged; /* the guard has been told, and clears this at each attach */

    __u32 runtimes;             /* the key of its struct runtime_layout, or 0 */
    __u32 object_watch;         /* the index of its own, plus one; or 0 */
    __u32 has_lost_watchpoints; /* the guard has switched them off */
    __u32 pid;                  /* only while `slot_of_pid` leads from that to this slot; or 0 */
    __u32 growth_source;        /* enum growth_source, while it `watches_growth` */
    __u32 last_cpu;             /* of its latest CPU sample or alarm, plus one */
    __u64 sampler_ns;           /* what the CPU samples have cost it */
    /* While a window is open, what it may cost one thread; otherwise 0. */
    __u64 thread_allowance_ns;
    __u64 spent_at_watch_ns; /* `spent_ns` when `watch_ns` and `alarm_ns` were last reached */
    __u64 spent_at_alarm_ns;
    __u32 unused[2];

    struct page_watch pages;
    struct pace_state pace;
};
_Static_assert(sizeof(struct process_state) == 1024, "whole cache lines");

/* Whether it still traps on the heap probes that it has inherited. */
SHARED_INLINE int descendant_has_heap_probes(const struct descendant *descendant,
                                             const struct process_state *ancestor)
{
    return descendant->need == SWEEP_NOW && ancestor->id == descendant->process &&
           ancestor->swept_ns < descendant->born_ns && ancestor->heap_probed_ns &&
           ancestor->heap_probed_ns <= descendant->born_ns;
}

enum heap_state {
    HEAP_STATE_OFF,
    HEAP_STATE_COUNT,
    HEAP_STATE_SAMPLE, /* sends the allocations that are sampled, and their frees */
    HEAP_STATE_WINDOW, /* sends every allocation and free */
    HEAP_STATE_WATCH,  /* sends every free */
};
