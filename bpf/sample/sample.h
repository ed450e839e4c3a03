/* What all samples share: their process, their place in the program, and their count. */
#pragma once

#include "bpf/counters.h"
#include "bpf/unwind/stack_id.h"

/* A thread on the probes' own page is running a copy of a probed instruction, or is on its way
 * through a return probe. Puts the walk where the program itself stands. */
__noinline int leave_probe_page(struct scratch *scratch)
{
    if (!scratch)
        return 0;

    struct walk *walk = &scratch->stack.walk;
    struct task_struct *task = bpf_get_current_task_btf();
    struct uprobe_task *probing = BPF_CORE_READ(task, utask);
    __u64 sp = walk->registers[REGISTER_SP];
    if (BPF_CORE_READ(probing, active_uprobe)) {
        walk->ip = BPF_CORE_READ(probing, vaddr);
        return 0;
    }

    struct return_instance *pending = BPF_CORE_READ(probing, return_instances);
    __u64 slot = BPF_CORE_READ(pending, stack);
    if (slot + CALL_PUSH_BYTES - sp > TRAMPOLINE_STACK_BYTES) {
        /* The probe has run, and the trampoline is about to return. */
        walk_leave_trampoline(walk);
        return 0;
    }
    walk->ip = RETURN_ADDRESS_BITS(BPF_CORE_READ(pending, orig_ret_vaddr));
    walk->registers[REGISTER_SP] = slot + CALL_PUSH_BYTES;
    walk->interrupted = false;
    return 0;
}

/* Loads the running thread's user registers. Returns the flags for identify_stack. */
__noinline int load_user_position(struct scratch *scratch)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!scratch)
        return 0;

    struct walk *walk = &scratch->stack.walk;
    walk_load_registers(walk, (void *)bpf_task_pt_regs(task));
    if (task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING))
        return STACK_BY_THREAD | STACK_KERNEL_ONLY;
    if (page_start(walk->ip) == current_trampoline())
        leave_probe_page(scratch);
    return STACK_BY_THREAD;
}

__noinline int count_sample(struct scratch *scratch, __u32 metric, __u64 stack, __u64 value)
{
    struct block sample = {.stack = stack, .value = value};

    if (!scratch || scratch->paused)
        return 0;
    sample.born = scratch->epoch;
    return count_by_stack(scratch, &sample, metric, CHANGE_ALLOCATED, 0);
}

/* A scratch area for the running process, if it is traced or is to be. */
static __always_inline struct scratch *claim_for_sample(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = pid_of(task);
    int slot = slot_of(pid);

    if (slot < 0 && settings.takes_all && !(task->flags & PF_EXITING))
        slot = add_process(pid, MAX_PROCESSES);

    /* A command that we launch has no id until its exec. */
    struct process_state *process = process_at(slot);
    return process && process->id && READ_ONCE(control.sampling) ? scratch_claim(slot, process)
                                                                 : NULL;
}
