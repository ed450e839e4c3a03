/* Descendants: forked processes that have inherited a traced process's breakpoints. No program runs
 * for their traps, so user space takes the breakpoints out again. */
#pragma once

#include "bpf/overhead.h"

HASH(descendants, __u32, struct descendant, 1 << 14);

static __always_inline const struct descendant *current_descendant(void)
{
    __u32 pid = pid_of(bpf_get_current_task_btf());

    return bpf_map_lookup_elem(&descendants, &pid);
}

/* The slot of the process whose breakpoints the current one can have, or -1. */
__noinline int own_or_ancestor_slot(void)
{
    int slot = current_slot();
    const struct descendant *descendant = slot < 0 ? current_descendant() : NULL;
    const struct process_state *ancestor = descendant ? process_at(descendant->slot) : NULL;

    return descendant && ancestor && ancestor->taken ? (int)descendant->slot : slot;
}

/* The same, but a followed child has its ancestor's until it gets its own. */
__noinline int slot_of_breakpoints(void)
{
    const struct descendant *descendant = current_descendant();
    const struct process_state *ancestor = descendant ? process_at(descendant->slot) : NULL;

    return descendant && ancestor && descendant_has_heap_probes(descendant, ancestor)
               ? (int)descendant->slot
               : own_or_ancestor_slot();
}

/* A child of vfork does nothing but exec. Perf events leave a child at its first hit. */
static __always_inline __u32 note_descendant(struct task_struct *child, __u32 slot,
                                             const struct process_state *ancestor)
{
    bool keeps_trapping = ancestor->heap_probed_ns && settings.has_multi_links &&
                          child->mm != bpf_get_current_task_btf()->mm;
    struct descendant descendant = {slot, ancestor->id, bpf_ktime_get_ns(),
                                    keeps_trapping ? SWEEP_NOW : SWEEP_SOON};
    __u32 pid = pid_of(child);

    if (!READ_ONCE(*hint_of(pid)))
        WRITE_ONCE(*hint_of(pid), HINT_OF_DESCENDANT);
    bpf_map_update_elem(&descendants, &pid, &descendant, BPF_ANY);
    return descendant.need;
}

/* User space hears of one fork between two sweeps, however many there are. */
static __always_inline void ask_for_sweep(__u32 slot, struct process_state *ancestor, __u32 child,
                                          __u32 need)
{
    __u32 before = READ_ONCE(ancestor->needs_sweep);

    if (before >= need)
        return;
    WRITE_ONCE(ancestor->needs_sweep, need);
    if (!send_process_event(EVENT_FORK, slot, child, MAX_PROCESSES))
        ancestor->needs_sweep = before;
    else if (need == SWEEP_NOW && READ_ONCE(ancestor->grace_ns))
        notify_guard(&(struct guard_event){.type = GUARD_FORK, .slot = slot});
}

/* The traced ancestor, while the descendant still has its breakpoints. */
static __always_inline struct process_state *unswept_ancestor(const struct descendant *descendant)
{
    struct process_state *ancestor = descendant ? process_at(descendant->slot) : NULL;

    return ancestor && ancestor->id == descendant->process &&
                   ancestor->swept_ns < descendant->born_ns
               ? ancestor
               : NULL;
}

/* A descendant that makes the system call of a growth path has trapped at its entry and its end. */
static __always_inline void count_descendant_growth(void)
{
    const struct descendant *descendant = current_descendant();
    struct process_state *ancestor = unswept_ancestor(descendant);
    if (!ancestor || !ancestor->watches_growth || ancestor->growth_source != GROWTH_BY_PROBES)
        return;

    __u32 slot = descendant->slot;
    __u64 cost = control.trap_ns[TRAP_EMULATED] + control.trap_ns[TRAP_STEPPED];
    __u64 total = __sync_fetch_and_add(&ancestor->descendants_ns, cost) + cost;
    add_overhead(slot, cost);
    if (reaches(&ancestor->sweep_alarm_ns, total))
        send_process_event(EVENT_DESCENDANTS_TRAP, slot, 0, MAX_PROCESSES);
}

/* Nothing shows how often one traps on heap probes, so all its CPU time counts until they go. */
static __always_inline void end_descendant(struct task_struct *task)
{
    __u32 pid = pid_of(task);
    const struct descendant *descendant = bpf_map_lookup_elem(&descendants, &pid);
    if (!descendant)
        return;

    struct process_state *ancestor = unswept_ancestor(descendant);
    if (ancestor && descendant_has_heap_probes(descendant, ancestor)) {
        __u64 cost = task->se.sum_exec_runtime;

        __sync_fetch_and_add(&ancestor->descendants_ns, cost);
        add_overhead(descendant->slot, cost);
    }
    bpf_map_delete_elem(&descendants, &pid);
}
