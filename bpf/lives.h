/* How processes come to be traced without user space's doing. */
#pragma once

#include "counts.h"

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
        .epoch = FRESH(control.epoch),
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
        process->paused = parent && parent->paused;
        process->probed_code_of = parent && parent->probed_code_of ? PROBED_CODE_UNKNOWN : 0;
        result = insert(&slot_of_pid, &pid, &slot);
        if (!result && send_process_event(EVENT_NEW_PROCESS, slot, pid, parent_slot))
            return (int)slot;
        if (!result)
            bpf_map_delete_elem(&slot_of_pid, &pid);
        process->taken = 0;
    }
    /* Another thread of the process may have been quicker. */
    if (result && result != -EEXIST)
        __sync_fetch_and_add(&control.losses[LOSS_PROCESSES], 1);
    return -1;
}
