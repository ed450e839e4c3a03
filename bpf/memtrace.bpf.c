/* The programs. Their logic is in global functions, which the verifier checks once each; that is
 * why those test pointers that are never NULL. */
#include "calls.h"
#include "lives.h"

/* The kernel lends the helpers that read user memory only to programs that say this. */
char program_license[] SEC("license") = "Dual MIT/GPL";

SEC("uprobe")
int heap_entry(struct pt_regs *registers)
{
    on_heap_probe(registers, false);
    return 0;
}

SEC("uretprobe")
int heap_return(struct pt_regs *registers)
{
    on_heap_probe(registers, true);
    return 0;
}

/* Runs at both ends, and a result of 1 at the entry spares the return probe. The kfunc that tells
 * the ends apart changed its signature in Linux 7.0; the instruction pointer tells as much. */
SEC("uprobe")
int heap_session(struct pt_regs *registers)
{
    return on_heap_probe(registers, registers->ip != bpf_get_func_ip(registers)) ? 0 : 1;
}

SEC("perf_event")
int page_fault(struct bpf_perf_event_data *sample)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    struct workspace *space =
        process && process->watches_growth ? workspace_claim(slot, process) : NULL;
    if (!space)
        return 0;

    __u64 began = stopwatch_start(space);
    struct thread *thread = thread_of(space, process);
    if (thread)
        on_first_touch(space, &thread->run, sample->addr);
    bill(space, thread, 0, began);
    workspace_release(space);
    return 0;
}

/* For links that are only timed, or only closed. */
SEC("uprobe")
int idle(struct pt_regs *registers)
{
    return 0;
}

SEC("tp_btf/sched_process_exec")
int process_exec(__u64 *arguments)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    if (!process)
        return 0;

    __u32 old_thread = arguments[1];
    struct workspace *space = workspace_claim(slot, process);
    bpf_map_delete_elem(&threads, &old_thread);
    process->id = new_process_id();
    process->live = 0;
    process->heap = process->heap_after_exec;
    __sync_fetch_and_add(&process->changes, 1);
    process->anchor = pid_of(bpf_get_current_task_btf());
    bool by_leader = old_thread == (__u32)bpf_get_current_pid_tgid();
    send_process_event(by_leader ? EVENT_EXEC : EVENT_EXEC_BY_THREAD, slot, process->anchor,
                       MAX_PROCESSES);
    if (space)
        workspace_release(space);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int process_fork(__u64 *arguments)
{
    struct task_struct *child = (struct task_struct *)arguments[1];
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);

    if (!process || child->pid != child->tgid)
        return 0;
    if (settings.follows_children)
        take_on_process(pid_of(child), slot);
    else
        send_process_event(EVENT_FORK, slot, 0, MAX_PROCESSES);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int thread_exit(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 thread = task->pid;
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);

    /* Another thread may just have taken the process out of its slot. */
    bpf_map_delete_elem(&threads, &thread);
    if (!process)
        return 0;
    /* Before the pid can go to another process. */
    if (!task->signal->live.counter) {
        __u32 pid = pid_of(task);

        bpf_map_delete_elem(&slot_of_pid, &pid);
    } else if (tid_of(task) == process->anchor) {
        send_process_event(EVENT_ANCHOR_GONE, slot, process->anchor, MAX_PROCESSES);
    }
    return 0;
}

/* Run once by memtrace itself. */
SEC("raw_tp")
int learn_namespace(void *context)
{
    struct pid *pid = bpf_get_current_task_btf()->thread_pid;
    struct upid *number = pid_number(pid, pid->level);

    control.pid_level = pid->level;
    control.pid_namespace = (__u64)BPF_CORE_READ(number, ns);
    return 0;
}
