/* Finds the slot of a traced process, and gives one to a process that is to be traced. */
#pragma once

#include "bpf/maps.h"

static __always_inline struct upid *pid_number(struct pid *pid, __u64 level)
{
    __u64 address = 0;

    /* The verifier allows a variable offset from a number, but not from a kernel pointer. */
    bpf_probe_read_kernel(&address, sizeof(address), &pid);
    return (struct upid *)(address + bpf_core_field_offset(pid->numbers) +
                           level * bpf_core_type_size(struct upid));
}

/* A thread's id in memtrace's namespace, or 0 when it has none there. */
static __always_inline __u32 visible_id(struct pid *pid)
{
    if (pid->level < control.pid_level)
        return 0;

    struct upid *number = pid_number(pid, control.pid_level);
    return (__u64)BPF_CORE_READ(number, ns) == control.pid_namespace ? BPF_CORE_READ(number, nr)
                                                                     : 0;
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
    return control.pid_level ? visible_id(task->group_leader->thread_pid) : (__u32)task->tgid;
}

static __always_inline __u32 tid_of(struct task_struct *task)
{
    return control.pid_level ? visible_id(task->thread_pid) : (__u32)task->pid;
}

static __always_inline __u16 *hint_of(__u64 pid)
{
    barrier_var(pid);
    return &control.pid_hints[pid % PID_HINTS];
}

/* False for nearly every process that is neither traced nor a descendant. Hooks that the whole
 * machine passes ask this first, since it makes no call. */
static __always_inline bool may_be_known(struct task_struct *task)
{
    return READ_ONCE(*hint_of(pid_of(task)));
}

/* The slot of a process, or -1 when it is not traced. */
__noinline int slot_of(__u32 pid)
{
    __u32 *slot = bpf_map_lookup_elem(&slot_of_pid, &pid);

    return slot ? (int)*slot : -1;
}

__noinline int current_slot(void)
{
    return slot_of(pid_of(bpf_get_current_task_btf()));
}

static __always_inline struct process_state *process_at(__u32 slot)
{
    return bpf_map_lookup_elem(&processes, &slot);
}

/* As `current_slot`, but mostly without a call. */
static __always_inline __u32 hinted_slot(void)
{
    __u32 pid = pid_of(bpf_get_current_task_btf()), slot = READ_ONCE(*hint_of(pid)) - 1U;
    const struct process_state *process = process_at(slot);

    return process && pid && READ_ONCE(process->pid) == pid ? slot : (__u32)slot_of(pid);
}

static __always_inline __u32 new_process_id(void)
{
    return __sync_fetch_and_add(&control.last_process_id, 1) + 1;
}

/* Returns whether it was sent. */
__noinline int send_process_event(__u32 type, __u32 slot, __u32 pid, __u32 parent_slot)
{
    struct process_state *process = process_at(slot);
    if (!process)
        return false;

    struct process_event event = {
        .header = {.type = type, .slot = slot, .process = process->id, .time = bpf_ktime_get_ns()},
        .pid = pid,
        .parent_slot = parent_slot,
        .epoch = READ_ONCE(control.epoch),
    };
    bpf_get_current_comm(event.name, sizeof(event.name));
    if (!bpf_ringbuf_output(&process_events, &event, sizeof(event), BPF_RB_FORCE_WAKEUP))
        return true;
    __sync_fetch_and_add(&control.losses[LOSS_PROCESSES], 1);
    return false;
}

struct slot_search {
    __u32 first;
    __u32 found;
};

static long try_slot(__u32 step, struct slot_search *search)
{
    __u32 slot = (search->first + step) % MAX_PROCESSES;
    struct process_state *process = process_at(slot);

    if (!process || process->taken || __sync_val_compare_and_swap(&process->taken, 0, 1))
        return 0;
    search->found = slot;
    return 1;
}

/* Gives a process a slot, which user space has left blank. Returns the slot, or -1. */
__noinline int add_process(__u32 pid, __u32 parent_slot)
{
    struct slot_search search = {.first = pid, .found = MAX_PROCESSES};

    if (!pid)
        return -1;
    bpf_loop(MAX_PROCESSES, try_slot, &search, 0);

    __u32 slot = search.found;
    struct process_state *process = process_at(slot);
    long result = -ENOSPC;
    if (process) {
        const struct process_state *parent = process_at(parent_slot);

        process->id = new_process_id();
        process->attached_thread = pid;
        process->runtimes = parent ? parent->runtimes : 0;
        process->paused = parent && parent->paused;
        process->probed_code_of = parent && parent->probed_code_of ? PROBED_CODE_UNKNOWN : 0;
        WRITE_ONCE(*hint_of(pid), HINT_OF_SLOT(slot));
        result = insert(&slot_of_pid, &pid, &slot);
        if (!result && send_process_event(EVENT_NEW_PROCESS, slot, pid, parent_slot)) {
            WRITE_ONCE(process->pid, pid);
            return (int)slot;
        }
        if (!result)
            bpf_map_delete_elem(&slot_of_pid, &pid);
        STORE_RELEASE(process->taken, 0);
    }
    /* Another thread of the process may have been quicker. */
    if (result && result != -EEXIST)
        __sync_fetch_and_add(&control.losses[LOSS_PROCESSES], 1);
    return -1;
}
