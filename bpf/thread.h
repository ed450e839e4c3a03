/* What is kept for each thread between probes. */
#pragma once

#include "bpf/processes.h"
#include "bpf/scratch.h"

#define MAX_PENDING 4
/* An allocator that calls its own entry points does so within this much stack. A signal frame is
 * larger, so a handler's calls are not mistaken for the allocator's. */
#define NESTED_CALL_BYTES 1024

/* A call of the allocator that has not ended yet. */
struct pending_call {
    __u64 sp;
    __u64 site; /* the address of its entry's probe */
    __u64 return_address;
    __u64 fp; /* the caller's REGISTER_FP and REGISTER_EXTRA */
    __u64 extra;
    __u64 size;
    __u64 align;
    __u64 pointer;
    __u64 variable; /* at its end: the address of the one that its size rule reads */
    struct probe_cookie cookie;
    __u32 allocations; /* the thread's, at entry */
    __u16 holds_old;
    __u16 wanted;     /* its size passes the filter, and it is sampled if that applies */
    struct block old; /* what `pointer` was, out of the table while the call runs */
};

/* Pages that a thread has touched for the first time, in order and in quick succession. */
struct touch_run {
    __u64 start;
    __u64 start_time;
    __u64 last;
    __u64 last_time;
    __u64 stack; /* 0 until the run is long enough to need one */
};

/* A larger request may well fail, and would outweigh all the others. */
#define LARGEST_PACED_BYTES (1ULL << 30)

/* As of a thread's latest hit in a window. */
struct thread_pace {
    __u64 left_ns; /* when that ended, or 0 if it was in an earlier window */
    __u64 sleeps;
    __u64 preemptions;
    __u64 cpu_ns;
    __u64 waited_ns;
    __u64 bytes; /* that it requested, and that the process's sum lacks yet */
    __u32 burst_hits;
    __u16 was_stepped;
    __u16 missed_start; /* its burst began while the probes were going in */
};

struct thread {
    __u64 last_allocated; /* until it is freed */
    __u64 last_freed;     /* until the next allocation */
    __u64 generation;
    __u32 allocations;
    __u32 depth;
    __u64 open_calls; /* of scopes and events */
    __u64 jumped_to;  /* the stack pointer that a longjmp has set since the last hit, or 0 */
    __u64 event;      /* the one that a USDT probe has begun */
    __u64 unaccounted_ns;
    __u64 window_ns;       /* what the open window has cost it */
    __u64 bytes_to_sample; /* plus one; 0 when no gap has been drawn */
    __u64 sampled_ns;      /* when the CPU sampler last met it */
    __u64 off_cpu_since;   /* 0 while it runs */
    __u64 off_cpu_stack;
    __u64 signal_stack; /* the latest that it has had */
    __u64 signal_stack_size;
    struct thread_pace pace;
    struct touch_run run;
    struct pending_call calls[MAX_PENDING];
};

HASH(threads, __u32, struct thread, 1 << 16);

static const struct thread new_thread;

static __always_inline __u64 generation_of(const struct process_state *process)
{
    return (__u64)process->id << 32 | process->generation;
}

static __always_inline struct thread *thread_of(struct scratch *scratch,
                                                const struct process_state *process)
{
    struct thread *thread = find_or_insert(&threads, &scratch->thread, &new_thread);
    __u64 generation = generation_of(process);

    if (!thread) {
        scratch->losses[LOSS_CALLS]++;
    } else if (thread->generation != generation) {
        thread->generation = generation;
        thread->depth = thread->window_ns = 0;
        thread->pace.left_ns = thread->pace.missed_start = 0;
        thread->last_allocated = 0;
        thread->last_freed = 0;
        thread->run.last = 0;
    }
    return thread;
}

static __always_inline struct pending_call *call_at(struct thread *thread, __u64 index)
{
    barrier_var(index);
    return &thread->calls[index % MAX_PENDING];
}

/* Orders a thread's stack pointers from the innermost call outwards. A handler on the signal stack
 * runs inside the calls that it has interrupted, wherever that stack lies. */
static __always_inline __u64 stack_height(const struct thread *thread, __u64 sp)
{
    __u64 within = sp - thread->signal_stack;

    return within < thread->signal_stack_size ? within : sp;
}

/* With SS_AUTODISARM, the kernel forgets the signal stack while a handler runs on it. */
static __always_inline void note_signal_stack(struct thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (task->sas_ss_size) {
        thread->signal_stack = task->sas_ss_sp;
        thread->signal_stack_size = task->sas_ss_size;
    }
}

/* Where a return probe of another tracer leads. */
static __always_inline __u64 current_trampoline(void)
{
    __u64 address = bpf_get_current_task_btf()->mm->uprobes_state.xol_area->vaddr;

    /* A load that is shared with another kind of pointer is refused. */
    barrier_var(address);
    return address;
}

/* Whether the call's return address is still where it would be, or another tracer's return probe.
 */
static __always_inline bool may_yet_return(struct scratch *scratch, const struct pending_call *call)
{
    return return_is_pending(scratch, call->sp, call->return_address, current_trampoline());
}
