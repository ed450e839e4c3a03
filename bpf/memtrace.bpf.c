/* The programs. Their logic is in global functions, which the verifier checks once each; that is
 * why those test pointers that are never NULL. */
#include "bpf/breakpoints/code_changes.h"
#include "bpf/heap/probe.h"
#include "bpf/pages/mappings.h"
#include "bpf/pages/touches.h"
#include "bpf/runtime/object_watch.h"
#include "bpf/sample/cpu.h"
#include "bpf/sample/memory.h"
#include "bpf/trigger/probe.h"

/* The kernel lends the helpers that read user memory only to programs that say this. */
char program_license[] SEC("license") = "Dual MIT/GPL";

SEC("uprobe")
int heap_entry(struct pt_regs *registers)
{
    on_heap_probe(registers);
    return 0;
}

SEC("uprobe.s")
int trigger_hit(struct pt_regs *registers)
{
    on_trigger(registers);
    return 0;
}

SEC("perf_event") int page_fault(struct bpf_perf_event_data *sample)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    struct scratch *scratch = process && process->watches_growth && !process->paused
                                  ? scratch_claim(slot, process)
                                  : NULL;
    if (!scratch)
        return 0;

    __u64 began = start_timing(scratch);
    struct thread *thread = thread_of(scratch, process);
    if (thread)
        on_first_touch(scratch, &thread->run, sample->addr);
    account_overhead(scratch, thread, 0, began);
    scratch_release(scratch);
    return 0;
}

/* Only a runtime's objects have watchpoints. An inherited event has no cookie to tell it by. */
static __always_inline bool is_from_watchpoint(const struct bpf_perf_event_data *sample)
{
    const struct process_state *process = process_at(hinted_slot());
    const struct bpf_perf_event_data_kern *real = (const void *)sample;

    return process && process->runtimes &&
           BPF_CORE_READ(real, event, attr.type) == PERF_TYPE_BREAKPOINT;
}

/* Page faults and watchpoints share it, since each program that walks stacks is slow to load. */
SEC("perf_event")
int memory_access(struct bpf_perf_event_data *sample)
{
    if (is_from_watchpoint(sample))
        on_watched_write(sample->addr);
    else
        on_touch(sample);
    return 0;
}

/* The kernel has found room for a mapping. Only calls that need some pay for this. */
SEC("tp_btf/vm_unmapped_area")
int mapping_search(__u64 *arguments)
{
    if (may_be_known(bpf_get_current_task_btf()))
        watch_search(arguments[0], ((const struct vm_unmapped_area_info *)arguments[1])->length);
    return 0;
}

SEC("perf_event")
int cpu_sample(struct bpf_perf_event_data *sample)
{
    __u64 began = bpf_ktime_get_ns();
    struct scratch *scratch = claim_for_sample();

    if (scratch) {
        if (!scratch->paused)
            on_cpu_sample(scratch, sample);
        if (settings.watches_pages)
            account_slow_copy(scratch->slot, instruction_pointer(&sample->regs));
        account_sample(scratch->slot, began);
        scratch_release(scratch);
    }
    return 0;
}

SEC("perf_event")
int fault_sample(struct bpf_perf_event_data *sample)
{
    struct scratch *scratch = claim_for_sample();

    if (scratch) {
        if (!scratch->paused)
            on_fault(scratch, sample);
        scratch_release(scratch);
    }
    return 0;
}

/* A scratch area for a thread that need not be the running one. */
static __always_inline struct scratch *claim_for_thread(struct task_struct *task)
{
    __u32 slot = slot_of(pid_of(task));
    struct process_state *process = process_at(slot);
    bool is_user = !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING));

    return process && process->id && is_user && READ_ONCE(control.sampling)
               ? scratch_claim(slot, process)
               : NULL;
}

SEC("tp_btf/sched_switch")
int thread_switch(__u64 *arguments)
{
    struct task_struct *next = (struct task_struct *)arguments[2];
    __u32 id = next->pid;
    struct scratch *scratch = claim_for_thread(bpf_get_current_task_btf());

    if (scratch) {
        on_leaving_cpu(scratch);
        scratch_release(scratch);
    }
    scratch = claim_for_thread(next);
    if (scratch) {
        count_time_off(scratch, bpf_map_lookup_elem(&threads, &id), 0);
        scratch_release(scratch);
    }
    return 0;
}

/* Run at the start and before each cut, for the threads that sleep through them. */
SEC("iter/task")
int visit_thread(struct bpf_iter__task *visit)
{
    struct task_struct *task = visit->task;
    struct scratch *scratch = task ? claim_for_thread(task) : NULL;
    if (!scratch)
        return 0;

    __u32 id = task->pid;
    struct thread *thread = find_or_insert(&threads, &id, &new_thread);
    if (thread && thread->off_cpu_since)
        count_time_off(scratch, thread, bpf_ktime_get_ns());
    else if (thread && !thread->off_cpu_stack && !BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
        note_sleeper(scratch, task, thread);
    scratch_release(scratch);
    return 0;
}

static __always_inline int on_system_call(const struct pt_regs *registers, __u64 number)
{
    struct scratch *scratch = claim_for_sample();

    if (scratch) {
        on_mapping_call(scratch, registers, number);
        scratch_release(scratch);
    }
    return 0;
}

SEC("tp_btf/sys_enter")
int system_call_entry(__u64 *arguments)
{
    return arguments[1] == __NR_munmap ? on_system_call((void *)arguments[0], __NR_munmap) : 0;
}

SEC("tp_btf/sys_exit")
int system_call_exit(__u64 *arguments)
{
    const struct pt_regs *registers = (void *)arguments[0];
    __u64 number = SYSCALL_NUMBER(registers);

    return number == __NR_mmap || number == __NR_mremap ? on_system_call(registers, number) : 0;
}

/* The next two do the work of the third where the kernel allows them. Until Linux 6.13 its
 * tracepoint takes a lock of the whole machine, and on 6.1 it does so for every page fault. */
SEC("fentry/down_write_killable")
int before_write_lock(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (arguments[0] == (__u64)&task->mm->mmap_lock && may_be_known(task)) {
        before_mapping_change();
        watch_mapping_call();
    }
    return 0;
}

SEC("fentry/do_exit")
int before_exit(__u64 *arguments UNUSED)
{
    check_breakpoints();
    return 0;
}

SEC("tp_btf/mmap_lock_start_locking")
int before_mapping_lock(__u64 *arguments)
{
    const struct trace_event_raw_mmap_lock___with_path *event = NULL;
    __u64 writes = arguments[1];

    barrier_var(writes);
    if (bpf_core_field_exists(event->__data_loc_memcg_path))
        writes = arguments[2];

    struct task_struct *task = bpf_get_current_task_btf();
    if (task->flags & PF_EXITING) {
        check_breakpoints();
    } else if (writes && may_be_known(task)) {
        before_mapping_change();
        watch_mapping_call();
    }
    return 0;
}

/* Every process pays for this, so the guard attaches it only while it is needed. */
SEC("tp_btf/sys_exit")
int after_protect(__u64 *arguments)
{
    __u64 number = SYSCALL_NUMBER((const struct pt_regs *)arguments[0]);

    if (number == __NR_mprotect || number == __NR_pkey_mprotect)
        after_code_is_writable();
    return 0;
}

#define SIGNAL_CHILD 17
#define SIGNAL_STOP 19

/* A debugger attaches by sending SIGSTOP, or else hears by SIGCHLD that its target has stopped. */
SEC("tp_btf/signal_generate")
int signal_sent(__u64 *arguments)
{
    int signal = (int)arguments[0];
    if (signal != SIGNAL_STOP && signal != SIGNAL_CHILD)
        return 0;

    struct task_struct *task =
        signal == SIGNAL_STOP ? (struct task_struct *)arguments[2] : bpf_get_current_task_btf();
    __u32 slot = task && task->ptrace ? slot_of(pid_of(task)) : MAX_PROCESSES;
    struct process_state *process = process_at(slot);
    if (task && process && !__sync_lock_test_and_set(&process->is_being_debugged, true))
        notify_guard(
            &(struct guard_event){.type = GUARD_DEBUGGER, .slot = slot, .thread = tid_of(task)});
    return 0;
}

/* For links that are only timed, or only closed. */
SEC("uprobe")
int idle(struct pt_regs *registers UNUSED)
{
    return 0;
}

/* Its open calls end with it. */
static __always_inline void forget_thread(struct scratch *scratch,
                                          const struct process_state *process, __u32 id)
{
    struct thread *thread = bpf_map_lookup_elem(&threads, &id);

    if (settings.has_open_calls && scratch) {
        scratch->thread = id;
        end_calls(scratch, thread, 0, 0, LEVEL_CHECKED);
    }
    if (thread && process && thread->generation == generation_of(process) &&
        may_have_escaped(thread))
        __sync_fetch_and_add(&control.losses[LOSS_RETURNS], 1);
    bpf_map_delete_elem(&threads, &id);
}

/* Its address space ends, and the breakpoints with it. */
static __always_inline void forget_code(struct task_struct *task)
{
    __u32 pid = pid_of(task);

    end_descendant(task);
    if (bpf_map_lookup_elem(&unmapped_code, &pid))
        bpf_map_delete_elem(&unmapped_code, &pid);
}

SEC("tp_btf/sched_process_exec")
int process_exec(__u64 *arguments)
{
    forget_code(bpf_get_current_task_btf());

    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    if (!process)
        return 0;

    __u32 old_thread = arguments[1];
    struct scratch *scratch = scratch_claim(slot, process);
    forget_thread(scratch, process, old_thread);
    process->id = new_process_id();
    process->live = process->passed_threshold = process->runtimes = 0;
    __builtin_memset(process->checked_sites, 0, sizeof(process->checked_sites));
    process->heap = process->heap_after_exec;
    __sync_fetch_and_add(&process->changes, 1);
    process->attached_thread = pid_of(bpf_get_current_task_btf());
    bool by_leader = old_thread == (__u32)bpf_get_current_pid_tgid();
    send_process_event(by_leader ? EVENT_EXEC : EVENT_EXEC_BY_THREAD, slot,
                       process->attached_thread, MAX_PROCESSES);
    if (scratch)
        scratch_release(scratch);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int process_fork(__u64 *arguments)
{
    struct task_struct *child = (struct task_struct *)arguments[1];
    __u32 slot = slot_of_breakpoints();
    struct process_state *process = process_at(slot);

    if (!process)
        return 0;
    if (child->pid != child->tgid) {
        watch_thread_start(child);
        account_new_thread(slot);
        return 0;
    }

    bool has_probes = process->heap_probed_ns || process->watches_growth || process->has_triggers;
    __u32 need = has_probes ? note_descendant(child, slot, process) : SWEEP_NOT_NEEDED;
    __u32 pid = pid_of(child);
    int parent = current_slot();
    if (!settings.follows_children || parent < 0 || add_process(pid, parent) < 0)
        ask_for_sweep(slot, process, pid, need);
    else if (need == SWEEP_NOW && READ_ONCE(process->grace_ns))
        notify_guard(&(struct guard_event){.type = GUARD_FOLLOWED, .slot = slot, .pid = pid});
    return 0;
}

SEC("tp_btf/sched_process_exit")
int thread_exit(__u64 *arguments UNUSED)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    struct scratch *scratch =
        settings.has_open_calls && process ? scratch_claim(slot, process) : NULL;

    /* Another thread may just have taken the process out of its slot. */
    forget_thread(scratch, process, task->pid);
    if (scratch)
        scratch_release(scratch);
    if (!task->signal->live.counter)
        forget_code(task);
    if (!process)
        return 0;

    bool all_exit = task->signal->flags & SIGNAL_GROUP_EXIT;
    if (task->pid != task->tgid && all_exit)
        __sync_fetch_and_add(&process->threads_at_exit, 1);
    /* Before the pid can go to another process. */
    if (!task->signal->live.counter) {
        __u32 pid = pid_of(task);

        process->exit_status = task->signal->group_exit_code;
        WRITE_ONCE(process->pid, 0);
        bpf_map_delete_elem(&slot_of_pid, &pid);
    } else if (tid_of(task) == process->attached_thread && !all_exit) {
        send_process_event(EVENT_ATTACHED_THREAD_EXIT, slot, process->attached_thread,
                           MAX_PROCESSES);
    }
    return 0;
}

/* Run once by memtrace itself. */
SEC("raw_tp")
int learn_namespace(void *context UNUSED)
{
    struct pid *pid = bpf_get_current_task_btf()->thread_pid;
    struct upid *number = pid_number(pid, pid->level);

    control.pid_level = pid->level;
    control.pid_namespace = (__u64)BPF_CORE_READ(number, ns);
    return 0;
}
