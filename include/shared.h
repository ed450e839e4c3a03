/* What the BPF programs and user space both know. */
#pragma once

#include "shared/events.h"
#include "shared/guard.h"
#include "shared/object_watch.h"
#include "shared/probes.h"

#define STACK_BUFFER_WORDS 256
#define STACK_BUFFER_BYTES (STACK_BUFFER_WORDS * 8ULL)

/* A program can be preempted, so it claims a scratch area for each run. That makes the claims the
 * list of an epoch's writers, and lets the statistics do without atomic instructions. */
struct scratch {
    __u64 claimed;
    __u64 runs;
    __u64 barrier; /* for `load_barrier` */
    __u64 losses[LOSS_COUNT];

    __u32 index;
    __u32 slot;
    __u32 process;
    __u32 epoch;
    __u32 thread;
    __u16 heap; /* enum heap_state, as it was at the claim */
    __u16 size_rule;
    __u32 paused;
    __u32 has_freed; /* `freed` holds a block that this run saw go, or zeroes for an unknown one */
    /* The thread's innermost open call. While `open_sp` is not 0, the walk checks that it is. */
    __u32 open_depth;
    __u32 scope;
    __u64 call;
    __u64 open_sp;
    __u64 open_return;
    __u64 new_frame_bytes; /* of the function that is being entered, which holds nothing of older
                              calls */
    __u64 site;            /* its number, in a trigger's run */
    __u64 cache_salt;
    __u64 rule_salt;
    __u64 mappings;
    __u64 word;
    __u64 address;
    struct block block;
    struct block freed;
    __u64 buffer_start;
    __u64 buffer_size;
    __u64 stack_buffer[STACK_BUFFER_WORDS];
    __u64 first_position[WALK_POSITION_BYTES / 8];
    struct python_walk python;
    struct hotspot_walk hotspot;
    struct counter_event change;
    struct birth_event birth;
    struct mark_event mark;
    struct call_part_event part;
    struct call_event ended;
    struct stack_event stack;
} __attribute__((aligned(64)));

/* What user space and BPF both read and write. */
struct control {
    __u32 epoch;
    __u32 last_process_id;
    /* memtrace's pid namespace, in which processes are known. */
    __u32 pid_level;
    __u32 scanning; /* user space is reading the block table, and must be told of each free */
    __u64 pid_namespace;
    __u64 sampling; /* from the start of the recording to its end */
    __u64 trap_ns[TRAP_COUNT];
    __u64 interrupt_ns;       /* of the CPU sampler */
    __u64 losses[LOSS_COUNT]; /* of programs that have no scratch area */
    __u32 drained;            /* the latest epoch that user space has taken */
    __u32 table_is_full;      /* of counters, so more epochs would make it worse */
    __u32 scope_values;
    __u32 has_guard;         /* it is there to answer a thread that spins */
    __s32 only_guard_cpu;    /* if it may run on one alone; or -1 */
    __u32 watches_call_ends; /* it has attached `after_protect` */
    __u64 last_ticket;
    __u64 blocks;       /* in a table that grows */
    __u64 blocks_alarm; /* when they reach this, it becomes all ones and user space is woken */
    __u64 answers[GUARD_ANSWERS];
    __u8 has_acted[MAX_TRIGGERS];
    struct trigger_spec triggers[MAX_TRIGGERS];
    struct object_watch object_watches[WATCHED_PROCESSES];
    /* By slot: the latest process in which a size rule had no exact answer. */
    __u32 guessed_size_in[MAX_PROCESSES];
    /* A sample of the heap probes' hits, by their place within a page, which
     * is the same in the file and in memory. */
    __u64 site_hits[MIN_PAGE_SIZE];
    __u16 pid_hints[PID_HINTS];
};

/* Fixed before loading. */
struct settings {
    __u64 page_shift;
    __u64 return_address_mask; /* for RETURN_ADDRESS_BITS */
    __u64 min_size;
    __u64 max_size;
    __u32 scratch_areas;
    __u32 ring_size;
    __u32 sent_sets; /* a power of two */
    __u32 block_table_grows;
    __u64 sample_bytes;
    __u64 cpu_period_ns;
    __u32 follows_children;
    __u32 takes_all; /* trace whatever process a sample falls into */
    __u32 heap_by_thread;
    __u32 fault_period; /* of the faults that are counted by stack */
    __u32 free_stacks;
    __u32 has_scopes;
    __u32 has_event_end;
    __u32 has_open_calls; /* scopes, or events that end at a return */
    __u32 obeys_mallctl;
    __u32 has_multi_links;
    __u32 watches_pages;
    __u32 slice_jiffies;  /* a slice of time, for the sampling of pages */
    __u32 calls_per_site; /* that are all sampled in each */
    __u64 lock_tries;     /* of a lookup in an address space */
    __u64 start_event;
    __u64 stop_event;
    __u64 dump_every;
    __u64 scope_skip;
    __u64 snapshot_above; /* all ones for none, as the next */
    __u64 report_above;
};

/* Quantiles of the exponential distribution with a mean of 1, in units of 2^-16. */
#define SAMPLE_GAPS 1024
